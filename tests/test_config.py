import pytest
from detectron2.config import get_cfg

from dec import DecError, add_dec_config, load_config
from dec.config import SHIPPED_CONFIGS, dump_settings, settings_of
from dec.config.values import plain

RECIPE = "CLASSES:\n  NAMES: [café, b]\nSOLVER:\n  BASE_LR: 1e-3\n  MAX_ITER: 7\n"


def load(folder, text, *overrides):
    (folder / "a.yaml").write_text(text, encoding="utf-8")
    return load_config(folder / "a.yaml", overrides)


def test_bases_apply_in_order_and_the_command_line_last(tmp_path):
    (tmp_path / "b.yaml").write_text("SOLVER: {MAX_ITER: 5, WARMUP_ITERS: 3}")
    text = "_BASE_: [streets/dec_r18.yaml, b.yaml]\nSOLVER: {WARMUP_ITERS: 4}\nSEED: 1"
    cfg = load(tmp_path, text, "SEED", "2", "DEC.ENSEMBLE.SOLVER.MAX_ITER", "9")
    assert (cfg.SOLVER.MAX_ITER, cfg.SOLVER.WARMUP_ITERS, cfg.SEED) == (5, 4, 2)
    assert (cfg.MODEL.RESNETS.DEPTH, cfg.DEC.ENSEMBLE.SOLVER.MAX_ITER) == (18, 9)


@pytest.mark.parametrize("text", ['("a", "b c")', "[a, b c]", "['a', 'b c']"])
def test_lists_on_the_command_line_in_either_spelling(text):
    assert load_config(None, ["DATASETS.TRAIN", text]).DATASETS.TRAIN == ["a", "b c"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(tmp_path, encoding):
    (tmp_path / "w.yaml").write_bytes(RECIPE.replace("\n", "\r\n").encode(encoding))
    assert settings_of(load_config(tmp_path / "w.yaml")) == settings_of(load(tmp_path, RECIPE))


def test_a_config_in_a_legacy_code_page_names_the_cause(tmp_path):
    (tmp_path / "w.yaml").write_bytes(RECIPE.encode("cp1252"))
    with pytest.raises(DecError, match=r"w\.yaml.*UTF-8"):
        load_config(tmp_path / "w.yaml")


def test_own_categories_replace_the_bases_and_keep_their_order(tmp_path):
    cfg = load(tmp_path, "_BASE_: starter.yaml\nDEC:\n  CATEGORIES: {z: [a], y: [b]}")
    again = load(tmp_path, dump_settings(settings_of(cfg)))
    assert list(again.DEC.CATEGORIES.items()) == [("z", ["a"]), ("y", ["b"])]
    assert settings_of(again) == settings_of(cfg)


def test_detectron2_reads_a_shipped_config_alike():
    cfg = get_cfg()
    add_dec_config(cfg)
    cfg.merge_from_file(str(SHIPPED_CONFIGS / "paper/cityscapes/dec_mic.yaml"))
    assert plain(cfg) == plain(load_config("paper/cityscapes/dec_mic.yaml"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SOLVER: {MAX_ITERS: 1}", "Did you mean 'SOLVER.MAX_ITER'"),
        ("SOLVER: {MAX_ITER: many}", "must be a whole number"),
        ("SOLVER: {MAX_ITER: 0}", "at least 1"),
        ("DEC: {ENSEMBLE: {SOLVER: {OPTIMIZER: Lion}}}", "AdamW or Adam or SGD"),
        ("INPUT: {CROP: {SIZE: [512]}}", "a list of 2 values"),
        ("SOLVER: {LR_SCHEDULER_NAME: WarmupMultiStepLR}", "must be WarmupPolyLR"),
        ("SOLVER: {MAX_ITER: 1}\nSOLVER: {BASE_LR: 1}", "line 2.*given twice"),
        ("SOLVER:\n\tMAX_ITER: 1", "line 2"),
        ("- 1", "key: value"),
        ("_BASE_: a.yaml", "its own _BASE_"),
        ("SEED: !!python/object/apply:os.getpid []", "not valid YAML"),
    ],
)
def test_a_faulty_config_names_its_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(DecError, match=rf"a\.yaml.*{message}"):
        load(tmp_path, text)


def test_a_misspelt_shipped_config_gets_a_suggestion():
    with pytest.raises(DecError, match=r"Did you mean 'streets/dec_r18\.yaml'"):
        load_config("streets/dec-r18.yaml")
