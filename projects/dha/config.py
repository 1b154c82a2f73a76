"""DHA's settings. README.md says which defaults are published."""

from detectron2.config import CfgNode as CN

from dec.config import network_role
from dec.config_limits import list_of, number

MAX_DOMAINS = 16


def add_config(cfg: CN) -> None:
    cfg.MODEL.GENERATOR = generator = CN()  # for META_ARCHITECTURE "Generator"
    generator.WIDTH = 64  # of the first layer; the residual blocks have four times as many
    generator.BLOCKS = 4  # residual blocks, in the content encoder and again in the decoder
    generator.RESIDUAL = False  # start as the identity, and learn a change: for short schedules

    cfg.DHA = CN()
    cfg.DHA.DISCOVER = discover = CN()
    discover.DOMAINS = [3]  # K; of several values, the one with the best silhouette score
    discover.WEIGHTS = "timm/vgg16.tv_in1k"  # of the VGG-16 that gives the style codes
    discover.LONG_SIDE = 512  # images are resized to it for their codes

    cfg.DHA.GENERATOR = network_role(cfg)  # the generator and its training
    cfg.DHA.HALLUCINATE = hallucinate = CN()
    hallucinate.GAN_WEIGHT = 1.0
    hallucinate.SEMANTIC_WEIGHT = 10.0
    hallucinate.STYLE_WEIGHT = 10.0
    hallucinate.DISCRIMINATOR_WIDTH = 64  # of the first layer; they train as the generator does
    hallucinate.DISCRIMINATOR_SCALES = 3

    cfg.DHA.ADAPT = adapt = CN()
    adapt.WEIGHT = 0.01  # of the adversarial loss on the segmenter
    adapt.DISCRIMINATOR_WIDTH = 64  # of the first layer
    adapt.DISCRIMINATOR_LR = 0.0001

    cfg.STAGE.DOMAINS = ""  # the stage that discovered the latent domains
    cfg.STAGE.GENERATOR = ""  # the stage that trained the generator
    cfg.STAGE.JUDGE = ""  # the stage whose segmenter gives the semantic loss


LIMITS = {
    "MODEL.GENERATOR.WIDTH": number(1, 512),
    "MODEL.GENERATOR.BLOCKS": number(1, 32),
    "DHA.DISCOVER.DOMAINS": (
        f"a list of whole numbers from 1 to {MAX_DOMAINS}, where 1 stands alone",
        lambda counts: (
            list_of(number(1 if len(counts) == 1 else 2, MAX_DOMAINS))[1](counts)
            and {type(count) for count in counts} == {int}
        ),
    ),
    "DHA.DISCOVER.LONG_SIDE": number(16, 2048),
    "DHA.HALLUCINATE.GAN_WEIGHT": number(0),
    "DHA.HALLUCINATE.SEMANTIC_WEIGHT": number(0),
    "DHA.HALLUCINATE.STYLE_WEIGHT": number(0),
    "DHA.HALLUCINATE.DISCRIMINATOR_WIDTH": number(1, 512),
    "DHA.HALLUCINATE.DISCRIMINATOR_SCALES": number(1, 5),
    "DHA.ADAPT.WEIGHT": number(0),
    "DHA.ADAPT.DISCRIMINATOR_WIDTH": number(1, 512),
    "DHA.ADAPT.DISCRIMINATOR_LR": number(0),
}
