"""A module for each command: its docstring is the summary, beside `add_arguments` and `main`.

A command imports what it needs inside `main`, so that `dec --help` does not wait for PyTorch.
"""

# In the order of `dec --help`.
COMMANDS = (
    "demo",
    "run",
    "pick",
    "correct",
    "distill",
    "table",
    "report",
    "predict",
    "score",
    "compare",
    "check",
    "divide",
    "fuse",
    "export",
    "import_",
    "submit",
)
