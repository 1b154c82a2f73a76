"""Turns what users can cause into a message and an exit status."""

import os
import signal
import sys
import threading
from collections.abc import Callable

from dec.errors import DecError, how_to_install
from dec.utils.signals import discard_output, outliving_the_terminal, stop_signals


class _Terminated(BaseException):
    """A stop signal. Like Ctrl-C, it unwinds the stack, to clean up files and processes."""


def _terminate(number: int, frame: object) -> None:
    if number != signal.SIGTERM:  # a hang-up comes twice: from the shell, and from the kernel
        signal.signal(number, signal.SIG_IGN)
    raise _Terminated(number)


def _quiet_on_a_full_disk(failure: threading.ExceptHookArgs) -> None:
    """TensorBoard's thread would print a traceback. The work itself reports the cause."""
    if not isinstance(failure.exc_value, OSError):
        threading.__excepthook__(failure)


def guarded(command: Callable[[], int], resumes: bool = False) -> int:
    # PyTorch reads it on import. Apple's GPUs lack some operators, which then run on the CPU.
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")
    threading.excepthook = _quiet_on_a_full_disk
    before = {number: signal.signal(number, _terminate) for number in stop_signals()}
    try:
        with outliving_the_terminal():
            return command()
    except DecError as error:
        message = str(error)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        is_file = isinstance(error, FileExistsError | NotADirectoryError)
        cause = "a file is there, and a folder is needed" if is_file else error.strerror or error
        message = f"{place}{cause}."
    except ModuleNotFoundError as error:
        message = how_to_install(error)
    except (KeyboardInterrupt, _Terminated) as stop:
        advice = " The same command continues from what was saved." if resumes else ""
        _tell(f"Interrupted.{advice}")
        return 128 + (stop.args[0] if isinstance(stop, _Terminated) else signal.SIGINT)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    _tell(f"error: {message}")
    return 1


def _tell(message: str) -> None:
    try:
        print(message, file=sys.stderr, flush=True)
    except OSError:  # the terminal is gone, or the `tee` that the same signal ended
        discard_output(sys.stderr)
