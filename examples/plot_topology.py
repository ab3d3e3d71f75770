"""Draws the densities that runs of topology wrote, each mirrored into a whole beam."""

import argparse
from pathlib import Path

import h5py
import numpy as np
from matplotlib.figure import Figure


def draw(paths: list[Path]) -> Figure:
    """One panel for each file, under the file's name."""
    figure = Figure(figsize=(8, 1.7 * len(paths)), layout="constrained")
    for row, path in enumerate(paths, 1):
        with h5py.File(path) as file:
            half = file["density"][...]
        panel = figure.add_subplot(len(paths), 1, row)
        panel.imshow(np.hstack([half[:, ::-1], half]), origin="lower", cmap="Greys", vmin=0, vmax=1)
        panel.set(xticks=[], yticks=[])
        panel.set_title(path.stem, parse_math=False)
    return figure


def main() -> None:
    """Reads the flags, and saves the picture."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("fields", type=Path, nargs="*", default=[Path("topology.h5")])
    parser.add_argument("--output", type=Path, default="topology.png", help="to write")
    flags = parser.parse_args()
    try:
        draw(flags.fields).savefig(flags.output, dpi=90)
    except OSError as error:
        parser.error(str(error))
    except KeyError as error:
        parser.error(f"a file is not from topology: {error}")


if __name__ == "__main__":
    main()
