"""Draws what inverse_conductivity wrote: the true field, the result, and the convergence."""

import argparse
import csv
from pathlib import Path

import h5py
from matplotlib.figure import Figure


def draw(fields: Path, history: Path) -> Figure:
    """Three panels side by side."""
    with h5py.File(fields) as file:
        images = {name: file[name][...] for name in ("truth", "result")}
    with history.open(newline="", encoding="utf-8-sig") as lines:
        rows = list(csv.DictReader(lines))

    figure = Figure(figsize=(11, 3.2), layout="constrained")
    *panels, curve = figure.subplots(1, 3)
    limits = {"vmin": images["truth"].min(), "vmax": images["truth"].max()}
    for panel, (name, values) in zip(panels, images.items(), strict=True):
        shown = panel.imshow(values, origin="lower", extent=(0, 1, 0, 1), **limits)
        panel.set_title(name)
    figure.colorbar(shown, ax=panels, label="conductivity")
    curve.semilogy([int(row["step"]) for row in rows], [float(row["objective"]) for row in rows])
    curve.set(title="convergence", xlabel="evaluations", ylabel="objective")
    return figure


def main() -> None:
    """Reads the flags, and saves the picture."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--fields", type=Path, default="conductivity.h5", help="to read")
    parser.add_argument(
        "--history", type=Path, default="inverse_conductivity_history.csv", help="to read"
    )
    parser.add_argument("--output", type=Path, default="conductivity.png", help="to write")
    flags = parser.parse_args()
    try:
        draw(flags.fields, flags.history).savefig(flags.output, dpi=90)
    except OSError as error:
        parser.error(str(error))
    except (KeyError, TypeError, ValueError) as error:
        parser.error(f"{flags.fields} or {flags.history} is not from inverse_conductivity: {error}")


if __name__ == "__main__":
    main()
