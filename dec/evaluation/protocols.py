"""Named ways of scoring. With the dataset's subset and mapping, they say what a score means."""

from dataclasses import dataclass

from dec.classes import CITYSCAPES
from dec.errors import one_of
from dec.geometry import Resize

SYNTHIA_16 = tuple(name for name in CITYSCAPES.names if name not in ("terrain", "truck", "train"))
SYNTHIA_13 = tuple(name for name in SYNTHIA_16 if name not in ("wall", "fence", "pole"))


@dataclass(frozen=True)
class Protocol:
    """All protocols compare at the label's resolution, by the official Cityscapes rule."""

    name: str
    resize: Resize | None = None  # of the input; None: as the model's own settings say
    synthia_means: bool = False  # give the 16- and 13-class means whatever the sources hold
    only: tuple[str, ...] = ()  # if any, the truth of all other classes is void


PROTOCOLS = {
    protocol.name: protocol
    for protocol in [
        Protocol("official"),
        Protocol("daformer", Resize((1024, 512))),
        Protocol("hrda", Resize((2048, 1024))),
        Protocol("urbansyn-mapillary", Resize((1632, 1216))),
        Protocol("ocda", Resize((960, 540))),
        Protocol("synthia", synthia_means=True),
        Protocol("synthia-void", synthia_means=True, only=SYNTHIA_16),
    ]
}


def get_protocol(name: str) -> Protocol:
    return PROTOCOLS[one_of(name, PROTOCOLS, "The protocol")]
