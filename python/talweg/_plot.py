"""Draws the log of a run."""

from __future__ import annotations

import csv
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from talweg._errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Location = str | os.PathLike[str]
Run = dict[str, list[float]]

COLUMNS = ("step", "objective", "projected_gradient", "gradient_norm", "lr")
LARGEST_LOG = 1 << 30


def read_log(path: Path) -> list[Run]:
    """The columns of each run in a log, which a spreadsheet may have saved. A gap is NaN."""
    if path.stat().st_size > LARGEST_LOG:
        raise InputError(f"talweg: {path} is larger than the limit of 1 GiB for a log")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"talweg: {path} is not UTF-8 text; save it as CSV in UTF-8")
    lines = text.splitlines()
    start = next((k for k, line in enumerate(lines) if "gradient_norm" in line.lower()), 0)
    try:
        delimiter = csv.Sniffer().sniff("".join(lines[start : start + 1]), ",;\t|").delimiter
    except csv.Error:
        raise InputError(
            f"talweg: {path} has no column step, so it is no log of Talweg's"
        ) from None
    rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    header = [name.strip().lower() for name in next(rows, [])]
    if missing := [name for name in COLUMNS if name not in header]:
        raise InputError(f"talweg: {path} has no column {missing[0]}, so it is no log of Talweg's")
    runs: list[Run] = []
    for cells in rows:
        row = {name: cell.strip() for name, cell in zip(header, cells, strict=False)}
        is_cut = start + rows.line_num == len(lines) and len(cells) < len(header)
        if not any(row.values()) or row.get("step", "").lower() == "step":
            continue
        if is_cut and not text.endswith("\n"):  # the run is still writing it
            break
        try:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise ValueError("it has more cells than the header")
            numbers = [float(row.get(name, "").replace(",", ".") or "nan") for name in COLUMNS]
        except ValueError as error:
            raise InputError(f"talweg: {path}, line {start + rows.line_num}: {error}") from None
        if not runs or numbers[0] <= runs[-1]["step"][-1]:
            runs.append({name: [] for name in COLUMNS})
        for name, number in zip(COLUMNS, numbers, strict=True):
            runs[-1][name].append(number)
    if not runs:
        raise InputError(f"talweg: {path} has no rows yet")
    return runs


def plot(log: Location | Sequence[Location], output: Location | None = None) -> Figure:
    """Draws the objective, the gradient and the learning rate against the steps, with Matplotlib.

    `log` is a file that the option `log` has written, the folder of a run of the talweg command,
    or several of them. With `output`, the figure is saved there. Otherwise `pyplot.show` shows it.
    """
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("talweg.plot needs Matplotlib: pip install matplotlib") from error

    runs: dict[str, Run] = {}
    for path in map(Path, [log] if isinstance(log, str | os.PathLike) else log):
        found = read_log(path / "log.csv" if path.is_dir() else path)
        for number, run in enumerate(found, start=1):
            runs[f"{path}, run {number}" if len(found) > 1 else str(path)] = run
    filled = {
        name: values
        for name in COLUMNS[1:]
        if (values := [v for run in runs.values() for v in run[name] if math.isfinite(v)])
    }
    if not filled:
        raise InputError("talweg: the log has nothing to draw; pass the objective to step")
    figure, panels = pyplot.subplots(
        len(filled), sharex=True, squeeze=False, figsize=(7, 1 + 2 * len(filled)), layout="tight"
    )
    for panel, (name, values) in zip(panels[:, 0], filled.items(), strict=True):
        for run in runs.values():
            panel.plot(run["step"], run[name], marker="." if len(run["step"]) <= 100 else "")
        if min(values) >= 0 and max(values) > 10 * min(
            (v for v in values if v > 0), default=math.inf
        ):
            panel.set_yscale("log", nonpositive="mask")
        panel.set_ylabel(name.replace("_", " "))
        panel.grid(alpha=0.3)
    panels[-1, 0].set_xlabel("step")
    for text in panels[0, 0].legend(panels[0, 0].lines, list(runs)).get_texts():
        text.set_parse_math(False)
    if output is not None:
        figure.savefig(output)
        pyplot.close(figure)
    return figure
