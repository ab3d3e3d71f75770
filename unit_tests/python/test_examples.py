import sys
from pathlib import Path

import numpy as np
import pytest

import talweg
from support import ROOT, Speeds, in_process, launch


def last_line(name, ranks=1):
    line = launch(sys.executable, ROOT / "examples/python" / name, ranks=ranks).stdout.splitlines()[
        -1
    ]
    return dict(word.split("=") for word in line.split())


def test_loop():
    assert (
        last_line("loop.py", ranks=3)
        == last_line("loop.py")
        == {"height": "3.0000", "rate": "1.5000"}
    )


def test_minimize():
    assert last_line("minimize.py") == {"radius": "0.05419", "height": "0.10839", "success": "True"}


def test_fit():
    found = last_line("fit.py")
    assert abs(float(found["energy"]) - 6e4) < 3 * float(found["standard_error"]) < 600
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")


def test_the_manuals_programs():
    pages = (ROOT / "docs" / name for name in ("python.md", "networks.md", "calibration.md"))
    blocks = [block for page in pages for block in page.read_text().split("```python\n")[1:]]
    assert blocks
    for block in blocks:
        if "import torch" not in block or pytest.importorskip("torch"):
            launch(sys.executable, "-c", block.partition("```")[0])


def test_the_readme_shows_the_demos_program():
    assert (ROOT / "examples/surrogate.cpp").read_text() in (ROOT / "README.md").read_text()


def test_the_wheel_has_the_command():
    assert (
        talweg.__version__ in launch(Path(sys.executable).with_name("talweg"), "--version").stdout
    )


def drawn(log):
    return [line.get_xydata() for line in talweg.plot(log, "plot.svg").axes[0].lines]


def test_plot_draws_each_run_of_a_log_as_spreadsheets_save_it():
    problem = Speeds()
    for _ in range(2):
        in_process(problem, "method=lbfgs log=run.csv")
    first, second = drawn("run.csv")
    assert (first == second).all() and tuple(first[0]) == (1, problem(problem.start)[0])
    text = Path("run.csv").read_text()
    german = "\ufeffMy runs\n\n" + text.replace(",", ";").replace(".", ",") + ";;;\n99;3"
    Path("$_$.csv").write_text(german, newline="\r\n")
    assert np.array_equal(drawn("$_$.csv"), [first, second])
    Path("bad.csv").write_text(text + "1,2,three,,,,,\n")
    with pytest.raises(talweg.InputError, match="bad.csv, line .*three"):
        talweg.plot("bad.csv")
