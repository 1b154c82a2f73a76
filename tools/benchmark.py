#!/usr/bin/env python
"""Measure speed and memory, each beside its baseline in one run. See docs/performance.md."""

import sys

from dec.cli.benchmark import main

if __name__ == "__main__":
    sys.exit(main())
