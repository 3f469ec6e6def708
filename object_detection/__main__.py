"""Runs the command-line interface as `python -m object_detection COMMAND`."""

import sys

from object_detection._src.cli.verbs import main

if __name__ == "__main__":
    sys.exit(main())
