"""Names in sentences."""

from collections.abc import Sequence


def listed(names: Sequence[str], most: int = 8) -> str:
    """As in "a, b and c", or "a, b and 12 more"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
