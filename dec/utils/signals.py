"""The signals that end a job, and outliving the terminal for long enough to save."""

import errno
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO


def stop_signals() -> list[signal.Signals]:
    """Those besides Ctrl-C: SIGTERM, and SIGHUP unless it is ignored, as under nohup."""
    if sys.platform == "win32" or signal.getsignal(signal.SIGHUP) in (signal.SIG_IGN, None):
        return [signal.SIGTERM]
    return [signal.SIGTERM, signal.SIGHUP]


@contextmanager
def outliving_the_terminal() -> Iterator[None]:
    """Drop the output for a terminal that has closed. A write may fail before SIGHUP arrives."""
    with ExitStack() as stack:
        for stream, redirect in [(sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr)]:
            if stream and stream.isatty():
                terminal: Any = _Terminal(stream)
                stack.enter_context(redirect(terminal))
                stack.callback(terminal.flush)
        yield


def discard_output(stream: TextIO) -> None:
    """Also what is in its buffer, which would fail again at exit and change the status to 120."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


class _Terminal:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._unless_closed():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._unless_closed():
            self._stream.flush()

    @contextmanager
    def _unless_closed(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            discard_output(self._stream)
