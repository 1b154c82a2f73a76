"""Messages and progress. They go to standard error, so that standard output holds results alone."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

T = TypeVar("T")
_SECONDS_BETWEEN_REDRAWS = 0.2
_SECONDS_BETWEEN_LINES = 30  # when there is no terminal to redraw

console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(message: str, style: str | None = None) -> None:
    console.print(message, style=style, soft_wrap=True)


def warn(message: str) -> None:
    say(f"warning: {message}", "yellow")


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


@dataclass
class Bar:
    """Progress through some work, and the time left at the mean pace so far."""

    description: str
    total: float
    done: float
    # The bar that this one moves as it advances, and by how much in all.
    drives: "tuple[Bar, float] | None" = None

    def __post_init__(self) -> None:
        self._started, self._done_at_start = time.monotonic(), self.done

    def advance(self, amount: float = 1) -> None:
        self.done += amount
        if self.drives:
            outer, share = self.drives
            outer.done += share * amount / self.total
            if _screen.report and share:
                _screen.report(share * amount / self.total)
        _screen.draw()

    def time_left(self) -> str:
        if self.done <= self._done_at_start:
            return ""
        pace = (time.monotonic() - self._started) / (self.done - self._done_at_start)
        return f"{duration(pace * max(self.total - self.done, 0))} left"


class _Screen:
    """The open bars, outermost first. It has no thread, so loader workers can fork safely."""

    def __init__(self) -> None:
        self.bars: list[Bar] = []
        self.drawn = time.monotonic()
        self.report: Callable[[float], None] | None = None
        self.display = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[left]}"),
            console=console,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
        )

    def draw(self) -> None:
        pause = _SECONDS_BETWEEN_REDRAWS if console.is_interactive else _SECONDS_BETWEEN_LINES
        if self.report or time.monotonic() - self.drawn < pause:
            return
        self.drawn = time.monotonic()
        if console.is_interactive:
            for task, bar in zip(self.display.task_ids, self.bars, strict=True):
                self.display.update(task, completed=bar.done, left=bar.time_left())
            self.display.refresh()
        else:
            say(
                " | ".join(
                    f"{bar.description}: {bar.done / bar.total:.0%} {bar.time_left()}".strip()
                    for bar in self.bars
                )
            )


_screen = _Screen()


@contextmanager
def progress(description: str, total: float, done: float = 0, work: float = 0) -> Iterator[Bar]:
    """Show a bar while the block runs. From 0 to `total`, it adds `work` to the outermost bar."""
    bar = Bar(description, total or 1, done, (_screen.bars[0], work) if _screen.bars else None)
    if bar.drives:
        _screen.bars[0].total -= work * done / bar.total
    with ExitStack() as stack:
        if not _screen.bars:
            _screen.drawn = time.monotonic()
            if console.is_interactive and not _screen.report:
                stack.enter_context(_screen.display)
        task = _screen.display.add_task(description, total=bar.total, completed=int(done), left="")
        stack.callback(_screen.display.refresh)
        stack.callback(_screen.display.remove_task, task)
        _screen.bars.append(bar)
        stack.callback(_screen.bars.pop)
        yield bar


@contextmanager
def report_progress(report: Callable[[float], None]) -> Iterator[None]:
    """In a child process: draw no bars, and pass the work that they do to `report`."""
    _screen.report = report
    with progress("", 1):
        yield


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    with progress(description, total) as bar:
        for item in items:
            yield item
            bar.advance()
