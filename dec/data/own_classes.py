"""The classes of a run whose recipe names none."""

from collections.abc import Sequence

from dec.classes import CITYSCAPES, MAX_CLASSES, Classes, plain_name
from dec.data.catalog import get_all_datasets
from dec.data.dataset import Dataset
from dec.data.encodings import BACKGROUND, BINARY_CLASSES
from dec.data.label_files import count_values
from dec.errors import DecError


def classes_of(names: Sequence[str]) -> Classes:
    """The classes of a run with these sources.

    They are Cityscapes' 19 if the data names no others, and else the data's own in the order of
    their tables. Masks of 0 and 255 are `background` and `foreground`.
    """
    return own_classes(get_all_datasets(names))


def own_classes(datasets: Sequence[Dataset]) -> Classes:
    names = _distinct([name for dataset in datasets for name in _names(dataset)])
    nameless = [d for d in datasets if d.encoding.is_class_indices]
    if any(d.encoding.is_binary for d in datasets):
        if len(names) not in (0, 2) or not all(d.encoding.is_binary for d in nameless):
            raise _needs_names(next(d for d in nameless if d.encoding.is_binary))
        return Classes.named(names or BINARY_CLASSES)
    if all(name in CITYSCAPES for name in names):
        return CITYSCAPES
    if nameless:
        raise _needs_names(nameless[0])
    if not 2 <= len(names) <= MAX_CLASSES:
        raise DecError(
            f"{', '.join(d.name for d in datasets)}: the labels name {len(names):,} class(es), and "
            f"a model has 2 to {MAX_CLASSES}. Change them in dataset.yaml, under 'values' or "
            "'classes'."
        )
    return Classes.named(names)


def _names(dataset: Dataset) -> list[str]:
    encoding = dataset.encoding
    names = _distinct([x for x in encoding.names if x not in encoding.unnamed])
    if encoding.is_standard:  # in their usual order, whatever their ids
        names.sort(key=lambda x: CITYSCAPES.index(x, "") if x in CITYSCAPES else len(CITYSCAPES))
    others = [name for name in names if plain_name(name) != BACKGROUND]
    # Tools list a background whether or not any pixel is left over for it.
    if encoding.is_tools and 2 <= len(others) < len(names) <= MAX_CLASSES:
        return names if _has_background(dataset, Classes.named(names)) else others
    return names


def _has_background(dataset: Dataset, classes: Classes) -> bool:
    decoder, index = dataset.decoder(classes), classes.index(BACKGROUND, "")
    try:
        paths = (record["sem_seg_file_name"] for record in dataset.listing(True).records)
        return any(count_values(decoder.read(path))[index] for path in paths)
    except DecError:  # the survey reports it
        return True


def _distinct(names: list[str]) -> list[str]:
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(plain_name(name), name)
    return list(first.values())


def _needs_names(dataset: Dataset) -> DecError:
    return DecError(
        f"The labels of {dataset.name} name no classes, so they cannot be matched to the others. "
        "Name their values in its dataset.yaml, as in 'values: {0: soil, 1: crop}'."
    )
