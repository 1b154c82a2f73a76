"""`dec distill`: one network learns from a trained model's labels for the target."""

from detectron2.config import CfgNode

from dec.classes import Classes
from dec.config import settings_of
from dec.errors import DecError
from dec.modeling.inheritance import load_whole
from dec.modeling.model_file import model_path
from dec.pipeline.recipe import Recipe, StageSpec
from dec.registries import RECIPE_REGISTRY


@RECIPE_REGISTRY.register()
class Distillation(Recipe):
    """The student is the config's undivided network. Its methods use the stored labels."""

    @classmethod
    def applies_to(cls, cfg: CfgNode) -> bool:
        return bool(cfg.DEC.TEACHER)

    def add_stages(self) -> str:
        cfg, path = self.cfg, model_path(self.cfg.DEC.TEACHER).absolute()
        teacher = load_whole(path)
        if (taught := teacher.category.labels.names) != Classes.from_config(cfg).names:
            raise DecError(
                f"{path} predicts other classes than the student's config has. Set CLASSES.NAMES "
                f"to: {', '.join(taught)}."
            )
        own = {"STAGE.KIND": "labels", "STAGE.MODELS": [str(path)]}
        self.specs["labels"] = StageSpec(self.shared(target=True) | own)
        self.add_undivided()
        student = self.target_model(self.undivided, "warm-start")
        student.settings |= settings_of(cfg, "DATASETS.TARGET")
        if not {"DACS", "MIC"} & set(cfg.ADAPTATION.METHODS):  # nothing would read the labels
            student.settings["ADAPTATION.METHODS"] = ["DACS", *cfg.ADAPTATION.METHODS]
        student.reads["STAGE.LABELS"], student.is_row = "labels", True
        self.specs["distilled"] = student
        return "distilled"
