"""Co-training as stages: a baseline, cycles of self- and of co-training, and a last training."""

from detectron2.config import CfgNode

from dec import DecError
from dec.config import Settings, settings_of
from dec.pipeline import RECIPE_REGISTRY, Recipe, StageSpec

_PORTION_STEP = 0.05  # per cycle


@RECIPE_REGISTRY.register()
class CoTrainingRecipe(Recipe):
    @classmethod
    def applies_to(cls, cfg: CfgNode) -> bool:
        return "CoTraining" in cfg.ADAPTATION.METHODS

    def add_stages(self) -> str:
        if self.division:
            raise DecError("Co-training takes one undivided network. Remove the DEC division.")
        if settings_of(self.cfg, "LABELLING"):
            raise DecError("The recipe sets LABELLING for each stage. Set COTRAINING instead.")
        self.add_source_only()
        baseline = self.target_model({"ADAPTATION.METHODS": []}, "warm-start")
        self.specs["baseline"], baseline.is_row = baseline, True
        models = self._co_train(self._self_train())
        settings = self.cfg.COTRAINING
        self._label("final-labels", "finallabels", settings.CO, settings.CO.CYCLES + 1, models)
        final = {"SOLVER.MAX_ITER": settings.FINAL_STEPS, "COTRAINING.COLLAGE": False}
        self._train("cotraining", "baseline", "final-labels", final, is_row=True)
        return "cotraining"

    def _self_train(self) -> list[str]:
        """Returns the first cycle's model and the last's."""
        phase, model, labels = self.cfg.COTRAINING.SELF, "baseline", ""
        for cycle in range(1, phase.CYCLES + 1):
            labels = self._label(
                f"self-{cycle}-labels", "selflabels", phase, cycle, [model], labels
            )
            is_last = cycle == phase.CYCLES
            model = "self-training" if is_last else f"self-{cycle}"
            self._train(model, "baseline", labels, {"SOLVER.MAX_ITER": phase.STEPS}, is_last)
        return ["self-1", model]

    def _co_train(self, initial: list[str]) -> list[str]:
        phase, models, labels = self.cfg.COTRAINING.CO, initial, ["", ""]
        for cycle in range(1, phase.CYCLES + 1):
            names = [f"co-{cycle}-{letter}" for letter in "ab"]
            for own, name in enumerate(names):
                pair = [models[1 - own], models[own]]  # each trains on the other's labels
                labels[own] = self._label(
                    f"{name}-labels", "colabels", phase, cycle, pair, labels[own]
                )
                self._train(name, initial[own], labels[own], {"SOLVER.MAX_ITER": phase.STEPS})
            models = names
        return models

    def _label(
        self, name: str, kind: str, phase: CfgNode, cycle: int, models: list[str], earlier: str = ""
    ) -> str:
        first, most = phase.PORTIONS
        settings = self.shared("COTRAINING.POOL", "COTRAINING.KEEP", target=True) | {
            "STAGE.KIND": kind,
            "LABELLING.CYCLE": cycle,
            "LABELLING.PORTION": round(min(first + _PORTION_STEP * (cycle - 1), most), 6),
            "LABELLING.THRESHOLDS": list(phase.THRESHOLDS),
        }
        self.specs[name] = StageSpec(settings, {"STAGE.MODELS": models})
        if earlier:
            self.specs[name].reads["STAGE.LABELS"] = earlier
        return name

    def _train(
        self, name: str, start: str, labels: str, changes: Settings, is_row: bool = False
    ) -> None:
        settings = self.target_model(changes, "").settings
        settings.pop("MODEL.WEIGHTS", None)  # those start the baseline
        if not is_row:  # scoring every cycle would take longer than some train
            settings.pop("DATASETS.TEST", None)
        reads: dict[str, str | list[str]] = {"STAGE.START_FROM": start, "STAGE.LABELS": labels}
        self.specs[name] = StageSpec(settings, reads, is_row)
