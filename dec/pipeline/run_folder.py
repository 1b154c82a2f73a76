"""A run's own files: its recipe, its model, its results and its report.

They describe one model at all times. The old ones stay until the model that replaces them exists.
"""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

from detectron2.utils import comm

from dec.config import dump_settings
from dec.config.relocation import place_of
from dec.data.media.provenance import writer_of
from dec.data.survey import Survey
from dec.modeling import save_model
from dec.modeling.model_file import (
    MODEL_FILE,
    have_equal_weights,
    model_settings,
    read_model_config,
)
from dec.pipeline import folders
from dec.pipeline.folders import (
    CONFIG_FILE,
    REPORT_FILE,
    RESULTS_FILE,
    RUN_FILE,
    read_record,
    write_record,
)
from dec.pipeline.plan import Plan
from dec.pipeline.stage import Stage
from dec.pipeline.stage_settings import with_full_paths
from dec.utils.files import write_text
from dec.utils.hashing import file_digest

SEEDS_FILE = "seeds.json"  # each row's means and spreads, with `dec run --seeds`


class RunFolder:
    def __init__(self, plan: Plan, minutes: float | None = None) -> None:
        self.budget = {"minutes": minutes, "scale": plan.cfg.DEC.STEP_SCALE}
        self.plan, self.path, self.final = plan, plan.output, plan.stages[plan.recipe.final]
        self.model = self.path / MODEL_FILE

    def holds_other_model(self) -> bool:
        """Whether its model file is not known to be what the recipe makes."""
        if not self.model.exists() or self._is_only_copy():
            return False
        return not (self.final.is_finished() and have_equal_weights(self.model, self.final.folder))

    @contextmanager
    def opened(self) -> Iterator[Self]:
        """Own the folder while the stages run. With several processes, the main one writes."""
        comm.synchronize()  # all have read the folder by now
        with folders.owning(self.path) if comm.is_main_process() else nullcontext():
            if comm.is_main_process():
                self._prepare()
            comm.synchronize()
            yield self

    def add(self, stage: Stage) -> None:
        """Take a finished stage in."""
        if comm.is_main_process():
            self.plan.link(stage)
            if stage is self.final:
                self._publish_model()

    def _prepare(self) -> None:
        if self.budget["minutes"]:
            self._note(budget=self.budget)
        for stage in self.plan.stages.values():
            self.plan.link(stage)
        if self._is_only_copy():
            seconds = read_record(self.path / RESULTS_FILE).get("seconds", {})
            self.final.adopt(self.model, seconds.get(self.final.name, 0))
        if not self.holds_other_model():
            self._describe(is_new=not self.final.is_finished())

    def _publish_model(self) -> None:
        model, is_new = self.final.load_model(), self.holds_other_model()
        # An equal file stays as it is: other runs know it by its checksum.
        is_same = (
            self.model.exists()
            and not is_new
            and model_settings(model.cfg) == model_settings(read_model_config(self.model))
        )
        self._describe(is_new=self.model.exists() and not is_same)
        if not is_same:
            save_model(model, self.model)
        self._note(model=file_digest(self.model), final=self.final.key)

    def write_results(self, validation: list[Survey]) -> dict[str, Any]:
        results = {
            "rows": {stage.name: stage.scores(validation) for stage in self.plan.rows()},
            "seconds": {name: stage.record["seconds"] for name, stage in self.plan.stages.items()},
        }
        if comm.is_main_process():
            self._set_results(results, validation)
        return results

    def _is_only_copy(self) -> bool:
        """Whether the final stage made the model file, and has since lost its own."""
        record = read_record(self.path / RUN_FILE)
        if record.get("final") != self.final.key or not self.model.exists():
            return False
        is_lost = not self.final.is_finished() and not self.final.conflict()
        return is_lost and record["model"] == file_digest(self.model)

    def _describe(self, is_new: bool) -> None:
        if is_new or not (self.path / RESULTS_FILE).exists():
            self._set_results({"rows": {}, "seconds": {}}, [])
        recipe = with_full_paths(self.plan.recipe.read_settings()) | {"OUTPUT_DIR": str(self.path)}
        self._note(place=place_of(self.path))
        write_text(self.path / CONFIG_FILE, dump_settings(recipe))

    def _set_results(self, results: dict[str, Any], validation: list[Survey]) -> None:
        earlier, report = read_record(self.path / RESULTS_FILE), self.path / REPORT_FILE
        if earlier | results != earlier:
            if writer_of(report) == "dec report":
                report.unlink()
            if read_record(self.path / SEEDS_FILE):
                (self.path / SEEDS_FILE).unlink()
            self._note(command=_command_line())
        write_record(self.path / RESULTS_FILE, results)
        self._note(
            stages={name: stage.key for name, stage in self.plan.stages.items()},
            validation={found.dataset.name: found.fingerprint for found in validation},
        )

    def _note(self, **facts: Any) -> None:
        write_record(self.path / RUN_FILE, read_record(self.path / RUN_FILE) | facts)


def _command_line() -> str:
    """Empty under a user's own script, whose arguments are not ours to publish in a report."""
    program = Path(sys.argv[0])
    if program.name == "dec" or program.parts[-2:] == ("dec", "__main__.py"):
        return shlex.join(["dec", *sys.argv[1:]])
    return shlex.join(["python", *sys.argv]) if program.name == "train_net.py" else ""
