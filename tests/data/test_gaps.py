import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dec.data.crops import SourceCrops
from dec.data.gaps import GapFiller
from dec.data.pool import source_pool
from helpers import inherited, write_dataset


def test_the_sky_in_a_fence_becomes_fence_and_a_pole_stays(tmp_path):
    row = [0] * 8 + [1, 0, 0, 1, 2, 1, 1] + [0] * 6 + [1, 0]
    source = write_dataset(tmp_path, {"a": [row] * 16}, "values: {0: sky, 1: fence, 2: pole}")
    cfg = inherited(
        {
            "DATASETS.TRAIN": [source],
            "CLASSES.NAMES": ["sky", "fence", "pole"],
            "INPUT.CROP.SIZE": [16, len(row)],
            "INPUT.RANDOM_FLIP": "none",
            "INPUT.SOURCE.SOLID_CLASSES": ["fence"],
            "INPUT.SOURCE.GAP_RADIUS": 2,
        }
    )
    label = SourceCrops(cfg, source_pool(cfg))(np.random.default_rng(0)).label
    assert label[7].tolist() == [0] * 8 + [1, 1, 1, 1, 2, 1, 1] + [0] * 6 + [1, 0]


@given(arrays(np.uint8, (9, 9), elements=st.sampled_from([0, 1, 2, 3, 255])), st.integers(1, 4))
def test_only_commoner_labels_change_and_only_to_solid_ones(label, radius):
    filled = GapFiller([1, 2], radius, np.array([40, 30, 20, 10]))(label)
    changes = set(zip(label[filled != label], filled[filled != label], strict=True))
    assert changes <= {(0, 1), (0, 2), (1, 2)}
