#!/usr/bin/env python
"""Measure speed and memory, each beside its baseline in one run. See docs/performance.md."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent.parent))  # the benchmarks are not installed
    from benchmarks.cli import main

    sys.exit(main())
