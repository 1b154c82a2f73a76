"""How a check ends. One that passes returns a few words on what it found."""


class Failed(Exception):
    """It ran, and gave other values than the CPU."""


class Skipped(Exception):
    """This machine cannot run it."""
