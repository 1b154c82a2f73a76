"""`dec demo`: the whole method on generated scenes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from detectron2.config import CfgNode

from dec.config import load_config
from dec.data import get_datasets, read_label, read_picture
from dec.data.media.drawing import tile
from dec.data.media.provenance import write_image
from dec.data.scenes import SOURCE_STYLES, TARGET_STYLE, write_scenes
from dec.inference import Predictor
from dec.pipeline.run import announce, run_recipe
from dec.utils.console import say

_IMAGES_PER_SET = 60
_IMAGE_ROWS = 4


def run_demo(
    output: Path, overrides: list[str], overwrite: bool = False, devices: Sequence[str] = ()
) -> CfgNode:
    """Draw the datasets into `output`, run the recipe there and leave `demo.png`.

    Returns the recipe as it ran.
    """
    cfg = load_config("demo.yaml", overrides)
    data = output.expanduser().absolute() / "data"
    styles = {**SOURCE_STYLES, "dusk-train": TARGET_STYLE, "dusk-val": TARGET_STYLE}
    for name, style in styles.items():
        write_scenes(data / name, style, _IMAGES_PER_SET, labelled=name != "dusk-train")
    cfg.DATASETS.TRAIN = [str(data / name) for name in SOURCE_STYLES]
    cfg.DATASETS.TARGET, cfg.DATASETS.TEST = [str(data / "dusk-train")], [str(data / "dusk-val")]
    cfg.OUTPUT_DIR = str(data.parent)
    announce(cfg, run_recipe(cfg, baselines=True, overwrite=overwrite, devices=devices))
    predictor = Predictor.load(data.parent, cfg.MODEL.DEVICE)
    write_image(data.parent / "demo.png", _image(predictor, data / "dusk-val"))
    say(f"The image is {data.parent / 'demo.png'}")
    return cfg


def _image(predictor: Predictor, folder: Path) -> np.ndarray:
    """Per row: an image, its category masks, the fused mask and the truth."""
    [dataset] = get_datasets(folder)
    rows = []
    for record in dataset.listing(labelled=True).records[:_IMAGE_ROWS]:
        image = read_picture(record["file_name"])
        prediction = predictor.predict(image, category_masks=True)
        masks = prediction.category_masks
        painted = [predictor.categories[name].labels.paint(mask) for name, mask in masks.items()]
        final = [prediction.mask, read_label(record, predictor.classes)]
        rows.append([image, *painted, *map(predictor.classes.paint, final)])
    return tile(rows, ["image", *predictor.categories, "fused", "truth"], width=image.shape[1])
