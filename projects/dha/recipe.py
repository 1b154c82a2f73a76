"""DHA as stages: discover and hallucinate once, then adapt each target model."""

from detectron2.config import CfgNode

from dec.config import Settings
from dec.pipeline import RECIPE_REGISTRY, Recipe, StageSpec


@RECIPE_REGISTRY.register()
class DHARecipe(Recipe):
    adapted_row = "dha"

    @classmethod
    def applies_to(cls, cfg: CfgNode) -> bool:
        return "DHA" in cfg.ADAPTATION.METHODS

    def add_stages(self) -> str:
        self.specs["discover"] = self._discover()
        judge = self.add_source_only()[0]
        self.specs["hallucinate"] = self._hallucinate(judge)
        methods = ["AdaptSeg" if name == "DHA" else name for name in self.cfg.ADAPTATION.METHODS]
        baseline = self.target_model(self.undivided | {"ADAPTATION.METHODS": methods}, "warm-start")
        self.specs["adaptseg"], baseline.is_row = baseline, True
        return super().add_stages()

    def target_model(self, changes: Settings, warm_start: str, adapt: bool = True) -> StageSpec:
        spec = super().target_model(changes, warm_start, adapt)
        if "DHA" in spec.settings.get("ADAPTATION.METHODS", []):
            spec.reads |= {"STAGE.DOMAINS": "discover", "STAGE.GENERATOR": "hallucinate"}
        return spec

    def _discover(self) -> StageSpec:
        own = ("DHA.DISCOVER.DOMAINS", "DHA.DISCOVER.LONG_SIDE")
        weights = {"MODEL.BACKBONE.WEIGHTS": self.cfg.DHA.DISCOVER.WEIGHTS}
        return StageSpec(self.shared(*own, target=True) | weights | {"STAGE.KIND": "discover"})

    def _hallucinate(self, judge: str) -> StageSpec:
        settings = self.shared("DHA.HALLUCINATE", target=True) | self.role("DHA.GENERATOR")
        settings |= {
            "MODEL.META_ARCHITECTURE": "Generator",
            "ADAPTATION.METHODS": ["Hallucination"],
        }
        reads: dict[str, str | list[str]] = {"STAGE.DOMAINS": "discover", "STAGE.JUDGE": judge}
        return StageSpec(self.scaled(settings), reads, role="DHA.GENERATOR")
