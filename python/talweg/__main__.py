"""Runs the talweg command that a wheel carries."""

import os
import sys
from pathlib import Path

from talweg import _core


def main() -> None:
    """Replaces this process, so that signals and MPI's launcher reach the command itself."""
    program = Path(_core.__file__).with_name("talweg")
    if not program.is_file():
        sys.exit("talweg: this package was built without the command; see docs/installing.md")
    os.execv(program, ["talweg", *sys.argv[1:]])


if __name__ == "__main__":
    main()
