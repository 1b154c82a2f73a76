import pytest
import torch

from dec.config import config_from
from dec.errors import DecError
from dec.modeling import DEC, build_model
from helpers import TINY_NETWORK

FARM = {
    "CLASSES.NAMES": ["soil", "path", "crop"],
    "DEC.CATEGORIES": {"ground": ["soil", "path"], "plants": ["crop"]},
}


def fuser(architecture, settings):
    return build_model(
        config_from(TINY_NETWORK | settings | {"MODEL.META_ARCHITECTURE": architecture})
    )


def masks(*pixels):
    """G x 1 x N masks from N tuples of labels."""
    return torch.tensor(pixels, dtype=torch.uint8).T[:, None]


def test_the_papers_ensemble_stacks_the_masks_and_divides_by_eight():
    model = fuser("EnsembleModel", {"DEC.DIVISION": "B+V+H+T"})
    stacked = masks((8, 0, 4, 3), (0, 4, 4, 3))[None]
    assert torch.equal(model.normalize(stacked), stacked / 8)
    assert model.eval().predict(stacked[0].repeat(1, 8, 8)).shape == (8, 16)


def test_one_hot_masks():
    model = fuser("EnsembleModel", FARM | {"MODEL.MASK_ENCODING": "one-hot"})
    planes = model.normalize(masks((2, 0), (0, 1))[None])
    assert planes[0, :, 0].T.tolist() == [[0, 0, 1, 1, 0], [1, 0, 0, 0, 1]]


def test_the_full_size_path_starts_by_following_claims_one_pixel_wide():
    settings = {"MODEL.MASK_ENCODING": "one-hot", "MODEL.SEM_SEG_HEAD.CLASSIFIER_STD": 0.001}
    model = fuser("EnsembleModel", FARM | settings | {"MODEL.FULL_SIZE_PATH": True}).eval()
    stripes = masks((0, 1), (2, 0), (1, 1)).repeat(1, 16, 8)
    assert model.predict(stripes).tolist() == [[0, 2, 1] * 8] * 16


def test_the_table_takes_the_class_most_often_right_or_else_the_most_precise_claim():
    table = fuser("TableFuser", FARM)
    seen = {((0, 1), 0): 50, ((0, 1), 1): 10, ((1, 1), 0): 6, ((1, 1), 1): 4, ((2, 0), 2): 7}
    seen[(2, 0), 0] = 3
    table.fit({(table.combinations(masks(c)).item(), true): n for (c, true), n in seen.items()})
    assert table.predict(masks((0, 1), (1, 1), (2, 0))).tolist() == [[0, 0, 2]]
    # Unseen. Claims of soil are right 83 % of the time, of crop 70 % and of path 40 %.
    assert table.predict(masks((0, 0), (1, 0), (2, 1))).tolist() == [[0, 2, 0]]


@torch.no_grad()
def test_dec_is_the_fuser_on_the_category_masks():
    models = [
        build_model(config_from(TINY_NETWORK | FARM | {"MODEL.CATEGORY": names}))
        for names in FARM["DEC.CATEGORIES"].values()
    ]
    ensemble, image = fuser("EnsembleModel", FARM), torch.randint(256, (3, 21, 30)).byte()
    model = DEC.assemble(models, ensemble).eval()
    expected = ensemble.predict(torch.stack([part.predict(image) for part in models]))
    assert torch.equal(model.predict(image), expected)
    assert torch.equal(model([{"image": image}])[0]["sem_seg"].argmax(0).byte(), expected)
    with pytest.raises(DecError, match="another division"):
        DEC.assemble(models[::-1], ensemble)
