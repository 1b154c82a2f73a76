"""`dec table`: the runs behind a table, over several seeds, with their equal stages shared."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from detectron2.config import CfgNode

from dec.config import SHIPPED_CONFIGS, Settings, is_under, load_config
from dec.config.declaration import setting_of
from dec.config.files import locate, parse_overrides
from dec.config.nodes import changed, defaults
from dec.errors import DecError, one_of
from dec.evaluation.summary import Summary, SummaryRow
from dec.pipeline.folders import CONFIG_FILE, RESULTS_FILE, read_record
from dec.pipeline.pools import PoolCache
from dec.pipeline.preview import preview
from dec.pipeline.recipe import build_recipe
from dec.pipeline.run import run_recipe
from dec.pipeline.stage_settings import with_full_paths
from dec.pipeline.unread import refuse_unread
from dec.utils.console import say
from dec.utils.yaml_files import read_yaml


@dataclass
class _Row:
    name: str
    runs: list[CfgNode]  # one per seed; none for a row that is only quoted
    score: str
    published: float | None


class Experiments:
    """A table file's rows. A run lies in `<output>/<table>/<row>/seed-<n>`."""

    def __init__(
        self,
        table: str,
        output: Path,
        store: Path | None = None,
        seeds: int = 3,
        only: Sequence[str] = (),
        overrides: Sequence[str] = (),
    ) -> None:
        if seeds < 1:
            raise DecError("--seeds must be at least 1.")
        self.path = _table_file(table)
        self.folder, self.store = output / self.path.stem, store or output / "store"
        self.seeds, self.overrides = seeds, parse_overrides(overrides)
        content = read_yaml(self.path)
        self.title, rows = str(content.get("title", self.path.stem)), content.get("rows")
        if not isinstance(rows, dict) or not all(isinstance(row, dict) for row in rows.values()):
            raise DecError(f"{self.path} needs 'rows', with lines like 'name: {{config: a.yaml}}'.")
        names = {_slug(name): name for name in rows}
        if len(names) < len(rows):
            raise DecError(f"{self.path}: the rows' names must differ in their letters or digits.")
        chosen = [n for n in rows if not only or any(x.lower() in str(n).lower() for x in only)]
        if not chosen:
            raise DecError(f"No row matches --row. The rows are: {'; '.join(map(str, rows))}.")
        self.rows = [self._row(str(name), rows[name]) for name in chosen]
        firsts = (build_recipe(cfg) for row in self.rows for cfg in row.runs[:1])
        read = {key for recipe in firsts for key in recipe.read_settings()}
        refuse_unread(load_config(None, self.overrides), lambda _: read)  # one row is enough

    def preview(self) -> None:
        preview([cfg for row in self.rows for cfg in row.runs], self.store)

    def run(self, overwrite: bool = False, devices: Sequence[str] = ()) -> None:
        """Finish every row for one seed before the next, so that a whole table exists early."""
        data = PoolCache()
        for seed in range(self.seeds):
            for row in (row for row in self.rows if row.runs):
                say(f"{row.name}, seed {seed}", "bold")
                run_recipe(
                    row.runs[seed],
                    store=self.store,
                    overwrite=overwrite,
                    devices=devices,
                    data=data,
                )

    def summary(self) -> Summary:
        """The scores of the runs that have finished with the rows' present settings."""
        rows = []
        for row in self.rows:
            scores = [_score(cfg, row.score) for cfg in row.runs]
            rows.append(SummaryRow(row.name, [x for x in scores if x is not None], row.published))
        return Summary(self.title, rows)

    def _row(self, name: str, described: dict) -> _Row:
        where = f"{self.path}, row '{name}'"
        for key in described:
            one_of(key, ["config", "set", "score", "published"], f"{where}: a key")
        published, changes = described.get("published"), described.get("set", {})
        if not isinstance(published, int | float | None) or not isinstance(changes, dict):
            raise DecError(f"{where}: 'published' must be a number, and 'set' a mapping.")
        runs = []
        if "config" in described:
            base = load_config(locate(described["config"], self.path.parent), changes, where)
            for seed in range(self.seeds):
                own = {"SEED": seed, "OUTPUT_DIR": str(self.folder / _slug(name) / f"seed-{seed}")}
                runs.append(changed(base, self.overrides | own))
        return _Row(name, runs, described.get("score", "mIoU"), published)


def _table_file(name: str) -> Path:
    shipped = {path.stem.lower(): path for path in sorted((SHIPPED_CONFIGS / "tables").glob("*"))}
    shipped["ix"] = shipped["viii"]  # the paper prints one table twice
    if Path(name).is_file():
        return Path(name)
    return shipped[one_of(name.lower(), shipped, "The table, unless it is a file,")]


def _slug(name: object) -> str:
    return re.sub(r"[^\w+.]+", "-", str(name).lower()).strip("-.")


def _score(cfg: CfgNode, kind: str) -> float | None:
    """The run's score on its first validation set."""
    folder = Path(cfg.OUTPUT_DIR)
    scores = read_record(folder / RESULTS_FILE).get("rows", {}).get(build_recipe(cfg).final)
    if not scores:
        return None
    ran = load_config(folder / CONFIG_FILE)
    wanted = changed(cfg, {"CLASSES.NAMES": cfg.CLASSES.NAMES or ran.CLASSES.NAMES})  # the data's
    return next(iter(scores.values())).get(kind) if _decisive(ran) == _decisive(wanted) else None


def _decisive(cfg: CfgNode) -> Settings:
    """What a run's score depends on, where it is not the default."""
    settings = with_full_paths(build_recipe(cfg).read_settings())
    return {
        key: value
        for key, value in settings.items()
        if value != defaults()[key]
        and (
            setting_of(key).keyed
            or setting_of(key).predicts
            or is_under(key, "DATASETS", "TEST.PROTOCOL", "TEST.AMP")
        )
    }
