import numpy as np

from dec.config import config_from
from dec.pipeline.chosen_division import with_division
from dec.pipeline.pools import PoolCache
from helpers import write_dataset


def divided(folder, label, names):
    source = write_dataset(folder, {"a": label}, f"values: {dict(enumerate(names))}")
    settings = {"DATASETS.TRAIN": [source], "CLASSES.NAMES": names, "DEC.DIVISION": "auto"}
    return dict(with_division(config_from(settings), PoolCache()).DEC.CATEGORIES)


def test_classes_are_grouped_by_size_and_shape(tmp_path):
    label = np.zeros((100, 100))
    label[60:] = 1
    label[10:18, 10:18] = label[30:40, 70:76] = 2
    label[50:52, 5:95] = 3
    label[np.arange(65, 95), np.arange(20, 50)] = 4
    assert divided(tmp_path, label, ["soil", "path", "stone", "hose", "twig"]) == {
        "large": ["soil", "path"],
        "small": ["stone"],
        "thin": ["hose", "twig"],
    }


def test_classes_of_one_kind_are_split_by_size(tmp_path):
    label = np.repeat([0, 1, 2], [10, 60, 30]) * np.ones((50, 1))
    assert divided(tmp_path, label, ["a", "b", "c"]) == {"large": ["b", "c"], "small": ["a"]}
