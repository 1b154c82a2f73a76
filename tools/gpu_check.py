#!/usr/bin/env python
"""Try DEC on this machine's GPU, and print a table for a bug report. See docs/gpus.md."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent.parent))  # the benchmarks are not installed
    from benchmarks.gpu_check.cli import main

    sys.exit(main())
