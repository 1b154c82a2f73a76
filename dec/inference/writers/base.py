"""What every kind of output provides."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from dec.classes import Classes
from dec.data.media.provenance import refuse_to_replace, would_replace
from dec.division import Category
from dec.inference.inputs import Frame, Inputs, frame_name
from dec.inference.prediction import Prediction

Claim = tuple[Path, str]  # a file that will be written, and what for


@dataclass(frozen=True)
class Destination:
    """Where a command's outputs go, and what they describe."""

    folder: Path
    command: str  # whose mark the files bear
    classes: Classes
    categories: dict[str, Category]
    facts: dict[str, Any] = field(default_factory=dict)  # that masks of class indices carry


class Writer:
    """One kind of output. It is written within `with writer.opened()`."""

    is_ordered: ClassVar[bool] = True  # it takes the frames one at a time, in order

    def __init__(self, to: Destination) -> None:
        self.to = to

    def claims(self, inputs: Inputs) -> Iterator[Claim]:
        """The files that it will write. Those of a video's frames stand as `<folder>/*.png`."""
        raise NotImplementedError

    def check(self, inputs: Inputs) -> None:
        """Fail now if it would replace a file that is not its own, or that was edited."""
        for path, _ in self.claims(inputs):
            paths = filter(is_frame, path.parent.glob(path.name)) if path.stem == "*" else [path]
            refuse_to_replace(paths, self.to.command)

    @contextmanager
    def opened(self) -> Iterator[None]:
        yield

    def write(self, frame: Frame, prediction: Prediction) -> None:
        raise NotImplementedError


class OneFile(Writer):
    """A file for all images. It keeps the entries of earlier calls that this one does not renew."""

    file_name: ClassVar[str]

    @property
    def path(self) -> Path:
        return self.to.folder / self.file_name

    def claims(self, inputs: Inputs) -> Iterator[Claim]:
        yield self.path, self.file_name

    def check(self, inputs: Inputs) -> None:
        super().check(inputs)
        for name in self.earlier_names() if self.path.exists() and not self.continues else ():
            if not inputs.has(name):
                raise would_replace(self.path, f"it holds '{name}', labelled with other classes")

    @property
    def continues(self) -> bool:
        """Whether there is an earlier file whose entries can be kept."""
        return self.path.exists() and self.has_same_classes()

    def has_same_classes(self) -> bool:
        raise NotImplementedError

    def earlier_names(self) -> Iterable[str]:
        raise NotImplementedError


def is_frame(path: Path) -> bool:
    """Whether a file is named as the output of a video's frame would be."""
    return path.stem.isdecimal() and path.stem == frame_name(int(path.stem))
