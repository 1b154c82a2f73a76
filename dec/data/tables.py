"""One encoding from a tool's own table and from dataset.yaml."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from dec.classes import IGNORE, plain_name
from dec.data.carla import CARLA_ADVICE
from dec.data.description import Description
from dec.data.encodings import BACKGROUND, CHANNELS, TRAIN_IDS, Encoding, Meaning, Value, spell
from dec.errors import DecError, suggest

Table = Mapping[Value, str]  # a tool's name for each value


def meaning_of(name: str) -> Meaning:
    return () if plain_name(name) in ("ignore", "ignored") else (name,)


def reconcile(
    table: Table, origin: str, description: Description, unnamed: Collection[str] = ()
) -> dict[Value, Meaning]:
    """A tool's table with the values that dataset.yaml adds. It may name those in `unnamed`."""
    named = description.encoding
    if "first_id" in description.keys or (named and named.is_class_indices):
        raise contradiction(description, origin, "gives each value a class by name")
    given = (named.values if named else {}) | description.values
    meanings = {value: meaning_of(name) for value, name in table.items()}
    for value, name in table.items() if given else ():
        meaning = given.get(value, given.get(value[:3]) if isinstance(value, tuple) else None)
        if meaning is None:
            continue
        agreeing = [meanings[value], *((part,) for part in name.split(","))]
        if name not in unnamed and _plain(meaning) not in map(_plain, agreeing):
            claim = f"says that {spell(value)} is '{name}', not '{', '.join(meaning) or 'ignore'}'"
            raise contradiction(description, origin, claim)
        meanings[value] = meaning
    return meanings | {value: meaning for value, meaning in given.items() if value not in meanings}


def contradiction(description: Description, origin: str, claim: str) -> DecError:
    keys = " and ".join(
        f"'{x}'" for x in ("encoding", "values", "first_id") if x in description.keys
    )
    return DecError(
        f"{description.file} contradicts {origin}, which {claim}. Remove {keys} from it. To "
        "rename a class, write 'classes: {old name: new name}' there."
    )


def tool_encoding(
    name: str, origin: str, meanings: Mapping[Value, Meaning], unnamed: Mapping[str, Meaning]
) -> Encoding:
    """`unnamed` has the names of what nobody labelled, each with the classes that may take it."""
    names = dict.fromkeys(x for meaning in meanings.values() for x in meaning)
    if sum(x not in unnamed for x in names) == 1:  # one class needs another to be told from
        meanings = {v: (BACKGROUND,) if set(m) & set(unnamed) else m for v, m in meanings.items()}
    backgrounds = {x: () for x in [*names, BACKGROUND] if plain_name(x) == BACKGROUND}
    fallbacks = {**backgrounds, **unnamed}
    encoding = Encoding(
        name, origin, is_tools=True, fallbacks=fallbacks, unnamed=frozenset(unnamed)
    )
    return encoding.adding(meanings)


def with_void(meanings: dict[Value, Meaning], description: Description) -> dict[Value, Meaning]:
    """In a tool's masks of ids, 255 is ignore unless a table says otherwise."""
    is_spelt_out = meanings.keys() <= description.values.keys()
    has_ids = any(isinstance(value, int) for value in meanings)
    return (
        meanings if is_spelt_out or not has_ids else meanings | {IGNORE: meanings.get(IGNORE, ())}
    )


def described_encoding(description: Description) -> Encoding:
    """Of labels that have no table of their own."""
    file, values, named = description.file, description.values, description.encoding
    first_id = int(description.choice("first_id", "0", "1") or 0)
    if not description.explains_values and description.choice("channel", *CHANNELS) == "red":
        raise DecError(
            f"{file} does not say what the red channel's values mean. {CARLA_ADVICE} For indices "
            "of the recipe's classes, write 'encoding: train-ids'."
        )
    if values and not named and not first_id:
        return Encoding(file.name, str(file)).adding(values)
    if first_id and named not in (None, TRAIN_IDS):
        raise DecError(f"{file}: 'first_id' is for class indices. Remove it or 'encoding'.")
    return replace(named or TRAIN_IDS, first_id=first_id).adding(values, by_user=True)


def with_options(encoding: Encoding, description: Description) -> Encoding:
    """With dataset.yaml's class names, and its word on how the files are read."""
    known = {plain_name(name): name for name in encoding.names}
    renamed = {plain_name(name): meaning for name, meaning in description.classes.items()}
    for name in description.classes:
        if plain_name(name) not in known:
            hint = suggest(name, known.values()) or f" It has: {', '.join(known.values())}."
            hint = hint if known else " Name the values under 'values' instead."
            raise DecError(f"{description.file}: {encoding.origin} has no class '{name}'.{hint}")
    changed = {
        value: tuple(new for name in meaning for new in renamed.get(plain_name(name), (name,)))
        for value, meaning in encoding.values.items()
        if renamed.keys() & _plain(meaning)
    }
    return replace(
        encoding.adding(changed, by_user=True),
        channel=description.choice("channel", *CHANNELS) or encoding.channel,
        drawn_on=description.choice("labels_drawn_on", "upright", "stored") or encoding.drawn_on,
        trusts_indices=bool(description.choice("palette", "indices")),
    )


def _plain(meaning: Meaning) -> list[str]:
    return list(map(plain_name, meaning))
