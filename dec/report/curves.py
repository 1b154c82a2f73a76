"""A stage's metrics as charts. Their legends are HTML, so that names stay text."""

import base64
import io
import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from dec.engine.monitors import METRICS_FILE

Series = dict[int, float]  # by step
_SHARE = "pseudo_share/"
# A chart's title, the metrics that it shows, and its scale.
_CHARTS: list[tuple[str, Callable[[str], bool], str]] = [
    ("Losses", lambda name: name.startswith("loss"), "log"),
    ("Share of confident pseudo-labels", lambda name: name == "pseudo_quality", "linear"),
    ("Classes' shares of the pseudo-labels", lambda name: name.startswith(_SHARE), "log"),
    ("mIoU during training", lambda name: name.endswith("/mIoU"), "linear"),
]


@dataclass
class Chart:
    title: str
    image: str  # a data URL; empty if one logged step is all there is
    legend: dict[str, str]  # CSS colours by name
    only_step: int = 0  # without an image
    logged: dict[str, float] = field(default_factory=dict)  # at that step


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def read_metrics(path: Path) -> dict[str, Series]:
    """Each metric's values. After a restart, a step's last value counts."""
    metrics: dict[str, Series] = defaultdict(dict)
    for line in path.read_bytes().splitlines() if path.is_file() else []:
        with suppress(ValueError, KeyError, TypeError, AttributeError):  # a kill cuts a line short
            values = json.loads(line)
            step = int(values.pop("iteration")) + 1
            for name, value in values.items():
                metrics[name][step] = float(value)
    return {name: dict(sorted(series.items())) for name, series in metrics.items()}


def last_pseudo_shares(folder: Path) -> dict[str, float]:
    """Each class's share of the last pseudo-labels that the stage logged, if any."""
    metrics = read_metrics(folder / METRICS_FILE).items()
    return {n.removeprefix(_SHARE): x[max(x)] for n, x in metrics if n.startswith(_SHARE)}


def stage_charts(folder: Path) -> list[Chart]:
    """A chart for each kind of metric that the stage has logged."""
    metrics, charts = read_metrics(folder / METRICS_FILE), []
    for title, shows, scale in _CHARTS:
        lines = {n.removeprefix(_SHARE): x for n, x in metrics.items() if shows(n)}
        if len(steps := set().union(*lines.values())) > 1:
            charts.append(_chart(title, lines, scale))
        elif steps:
            [step] = steps
            charts.append(Chart(title, "", {}, step, {n: x[step] for n, x in lines.items()}))
    return charts


def _chart(title: str, lines: dict[str, Series], scale: str) -> Chart:
    # Imported here: it takes a second, and a run whose report is up to date draws nothing.
    from matplotlib import colormaps
    from matplotlib.colors import to_hex
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter, FormatStrFormatter, MaxNLocator, NullFormatter

    figure = Figure(figsize=(4, 2.3))
    axes = figure.add_axes((0.16, 0.19, 0.8, 0.77), xlabel="step")
    axes.spines[["top", "right"]].set_visible(False)
    axes.xaxis.set(
        major_locator=MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]),
        major_formatter=EngFormatter(sep=""),
    )
    axes.grid(alpha=0.25)
    positive = [value for series in lines.values() for value in series.values() if value > 0]
    if scale == "log" and positive and max(positive) > 30 * min(positive):
        axes.set_yscale("log", nonpositive="mask")
        axes.yaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    legend = {}
    for index, (name, series) in enumerate(lines.items()):
        legend[name] = to_hex(colormaps["tab20"](2 * index % 20 + index // 10 % 2))  # dark first
        marker = "." if len(series) < 10 else ""
        axes.plot(list(series), list(series.values()), marker=marker, color=legend[name], lw=1.3)
    file = io.BytesIO()
    figure.savefig(file, format="svg")
    return Chart(title, data_url("image/svg+xml", file.getvalue()), legend)
