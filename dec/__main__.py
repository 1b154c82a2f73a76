import sys

from dec.cli import main

sys.exit(main())
