"""DHA's settings. README.md says which defaults are published."""

from dec.config import declare, declare_role, uses
from dec.config.conditions import ARCHITECTURE, METHODS, NEVER, TRAINS
from dec.config.limits import list_of, number

MAX_DOMAINS = 16
_WIDTH = number(1, 512)
_COUNTS = (
    f"a list of whole numbers from 1 to {MAX_DOMAINS}, where 1 stands alone",
    lambda counts: (
        list_of(number(1 if len(counts) == 1 else 2, MAX_DOMAINS))[1](counts)
        and {type(count) for count in counts} == {int}
    ),
)

key = declare("MODEL.GENERATOR", stored=True, read=TRAINS & uses(ARCHITECTURE, "Generator"))
key("WIDTH", 64, "Of the first layer; the residual blocks have four times as many.", _WIDTH)
key("BLOCKS", 4, "Residual blocks, in the content encoder and in the decoder.", number(1, 32))
key("RESIDUAL", False, "Start as the identity, and learn a change: for short schedules.")
declare_role("DHA.GENERATOR")

key = declare("DHA.DISCOVER", read=uses("STAGE.KIND", "discover"))
key("DOMAINS", [3], "K; of several values, the one with the best silhouette score.", _COUNTS)
key("LONG_SIDE", 512, "Images are resized to it for their style codes.", number(16, 2048))
key(
    "WEIGHTS",
    "timm/vgg16.tv_in1k",
    "Of the VGG-16 that gives the codes.",
    read=NEVER,
    recipe=uses(METHODS, "DHA"),
    path="weights",
)

key = declare("DHA.HALLUCINATE", read=TRAINS & uses(METHODS, "Hallucination"))
key("GAN_WEIGHT", 1.0, "Of the loss that makes a translation look real.", number(0))
key("SEMANTIC_WEIGHT", 10.0, "Of the loss that keeps its classes.", number(0))
key("STYLE_WEIGHT", 10.0, "Of the loss that gives it the exemplar's style.", number(0))
key("DISCRIMINATOR_WIDTH", 64, "Of the first layer; they train as the generator does.", _WIDTH)
key("DISCRIMINATOR_SCALES", 3, "The sizes at which they judge.", number(1, 5))

key = declare("DHA.ADAPT", read=TRAINS & uses(METHODS, "AdaptSeg", "DHA"))
key("WEIGHT", 0.01, "Of the adversarial loss on the segmenter.", number(0))
key("DISCRIMINATOR_WIDTH", 64, "Of the first layer.", _WIDTH)
key("DISCRIMINATOR_LR", 0.0001, "The discriminators' learning rate.", number(0))

key = declare("STAGE", read=NEVER, path="stage")
key("DOMAINS", "", "The stage that discovered the latent domains.")
key("GENERATOR", "", "The stage that trained the generator.")
key("JUDGE", "", "The stage whose segmenter gives the semantic loss.")
