"""Turns what users can cause into a message and an exit status."""

import signal
import sys
from collections.abc import Callable

from dec.errors import DecError, how_to_install


class _Terminated(BaseException):
    """SIGTERM. Like Ctrl-C, it unwinds the stack, so that files and processes are cleaned up."""


def _terminate(number: int, frame: object) -> None:
    raise _Terminated


def guarded(command: Callable[[], int], resumes: bool = False) -> int:
    before = signal.signal(signal.SIGTERM, _terminate)
    try:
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
        print(f"Interrupted.{advice}", file=sys.stderr)
        return 128 + (signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, before)
    print(f"error: {message}", file=sys.stderr)
    return 1
