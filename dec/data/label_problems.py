"""What can be wrong with a dataset's labels as a whole, though each file decodes."""

from dec.classes import IGNORE, Classes, plain_name
from dec.data.dataset import Dataset
from dec.data.inspection import Facts
from dec.data.labels import LabelDecoder
from dec.data.records import Record, label_origin


def palette_problems(kept: list[tuple[Record, Facts]], decoder: LabelDecoder) -> list[str]:
    """Some tools give each colour label a palette of its own, whose indices then mean nothing."""
    cure = (
        "If the colours are the classes, list them under 'values' in dataset.yaml. If the indices "
        "are, write 'palette: indices' there."
    )
    classes, seen = decoder.classes, dict[int, tuple[list[int], str]]()
    for record, known in kept:
        path = record["sem_seg_file_name"]
        for index, color in known.get("palette", []):
            first, origin = seen.setdefault(index, (color, path))
            if first != color:
                return [
                    f"Palette index {index} is {first} in {origin} and {color} in {path}. {cure}"
                ]
    # One palette for all files is as wrong if it has the classes' own colours in another order.
    owners = {color: owner for owner, color in enumerate(classes.colors)}
    named = {i: owners[tuple(x)] for i, (x, _) in seen.items() if tuple(x) in owners}  # type: ignore[index]
    if len(named) >= max(len(seen) - 1, 2):
        for index, owner in named.items():
            if decoder.ids[index] not in (owner, IGNORE):
                return [
                    f"In {seen[index][1]}, palette index {index} has the colour of "
                    f"'{classes.names[owner]}', but stands for another class. {cure}"
                ]
    return []


def prediction_problems(
    kept: list[tuple[Record, Facts]], dataset: Dataset, classes: Classes
) -> list[str]:
    problems, names = [], list(map(plain_name, classes.names))
    for record, known in kept:
        path, own = label_origin(record), list(map(plain_name, known.get("classes") or []))
        if known.get("is_prediction") and not (
            dataset.accepts_predictions or dataset.is_correction
        ):
            problems.append(
                f"{path} is a model's prediction that nobody has changed, and not a label. Correct "
                "or remove it. If it is right, write 'predictions: checked' in dataset.yaml."
            )
        elif dataset.encoding.is_class_indices and own != names[: len(own)]:
            problems.append(
                f"{path} counts other classes than the recipe: {', '.join(own)}. List them under "
                "'values' in dataset.yaml."
            )
    return problems
