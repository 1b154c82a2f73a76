#!/usr/bin/env python
"""Run one stage, or score a model file with --eval-only. Takes Detectron2's usual flags."""

import sys

from dec.cli.train_net import main

if __name__ == "__main__":
    sys.exit(main())
