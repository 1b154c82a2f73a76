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
key(
    "WIDTH", 64, "The width of the first layer. The residual blocks are four times as wide.", _WIDTH
)
key("BLOCKS", 4, "The residual blocks in the content encoder, and in the decoder.", number(1, 32))
key(
    "RESIDUAL",
    False,
    "Start as the identity and learn a change to the image. It suits short schedules.",
)
declare_role("DHA.GENERATOR")

key = declare("DHA.DISCOVER", read=uses("STAGE.KIND", "discover"))
key(
    "DOMAINS",
    [3],
    "The number of latent domains, K. Of several values, the one with the best silhouette "
    "score is used.",
    _COUNTS,
)
key(
    "LONG_SIDE",
    512,
    "The long side that images are resized to for their style codes.",
    number(16, 2048),
)
key(
    "WEIGHTS",
    "timm/vgg16.tv_in1k",
    "The weights of the VGG-16 that computes the style codes.",
    read=NEVER,
    recipe=uses(METHODS, "DHA"),
    path="weights",
)

key = declare("DHA.HALLUCINATE", read=TRAINS & uses(METHODS, "Hallucination"))
key("GAN_WEIGHT", 1.0, "The weight of the loss that makes a translated image look real.", number(0))
key(
    "SEMANTIC_WEIGHT",
    10.0,
    "The weight of the loss that keeps a translated image's classes.",
    number(0),
)
key(
    "STYLE_WEIGHT",
    10.0,
    "The weight of the loss that gives a translated image its exemplar's style.",
    number(0),
)
key(
    "DISCRIMINATOR_WIDTH",
    64,
    "The width of the discriminators' first layer. They train with the generator's solver "
    "settings.",
    _WIDTH,
)
key(
    "DISCRIMINATOR_SCALES",
    3,
    "The number of image scales that the discriminators see.",
    number(1, 5),
)

key = declare("DHA.ADAPT", read=TRAINS & uses(METHODS, "AdaptSeg", "DHA"))
key("WEIGHT", 0.01, "The weight of the adversarial loss on the segmenter.", number(0))
key("DISCRIMINATOR_WIDTH", 64, "The width of the discriminators' first layer.", _WIDTH)
key("DISCRIMINATOR_LR", 0.0001, "The discriminators' learning rate.", number(0))

key = declare("STAGE", read=NEVER, path="stage")
key("DOMAINS", "", "The stage that discovered the latent domains.")
key("GENERATOR", "", "The stage that trained the generator.")
key("JUDGE", "", "The stage whose segmenter gives the semantic loss.")
