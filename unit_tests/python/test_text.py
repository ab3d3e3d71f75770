"""The command on text: tables, decks, and a folder for each point."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import talweg
from support import COMMAND, ROOT, command, launch, refused, status

TIMES = np.linspace(0, 3, 9)
DATA = 4e-6 * np.exp(-2 * TIMES) * (1 + 0.01 * np.cos(9 * TIMES))
FIT = ("--options", "method=gauss_newton", "--batch", 4)
TABLE = "name,value,lower\ngain,1.5e-6,0\nrate,1.25,\n"


def write(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def values_in(path):
    rows = list(csv.DictReader(Path(path).read_text().splitlines()))
    return {row["name"]: float(row["value"]) for row in rows}


def simulate(point):
    folder = Path(f"run/points/{point}")
    gain, rate = values_in(folder / "p.csv").values()
    np.savetxt(folder / "out.txt", np.column_stack([TIMES, gain * np.exp(-rate * TIMES)]), "%.6e")
    return ["--residuals", f"{folder}/out.txt:2", "--data", "data.txt", "--deviations", "4e-8"]


def hand_in(point, *flags, ranks=1):
    return command("step", "run", "--point", point, *flags, code=(0, 3), ranks=ranks)


@pytest.fixture
def fit():
    np.savetxt("data.txt", DATA)
    command(
        "init", "run", *FIT, "--parameter", "p=" + write("start.csv", TABLE), "--transform", "log"
    )


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        TABLE.replace(",", "\t").encode("utf-16"),
        TABLE.replace(",", ";").replace(".", ","),
        '"Name", "Value",,\n"gain", "1.5E-06",,\n,,,\n"rate", 1.25,,',
        "# the start\ngain = 1.5D-06  # volts\n\nrate = +1.25\n",
        "gain    1.5e-6\nrate\t1.25\n",
        "gain,rate\n1.5e-6,1.25\n",
    ],
)
def test_a_start_is_read_as_people_save_it(text):
    command("init", "run", *FIT, "--parameter", "p=" + write("start.csv", text))
    assert values_in("run/p.csv") == {"gain": 1.5e-6, "rate": 1.25}


@pytest.mark.parametrize(
    ("text", "naming"),
    [
        ("1.0 2.0\n3.0 4.0\n", "2 columns of numbers"),
        ("1,5\n2,25\n", "start decimals"),
        ("gain 1,5\nrate 2,25\n", "start decimals"),
        ("a;1,250\nb;3,500\n", "write a point"),
        ("a,1.0\nb,\n", "line 2"),
        ("1.0\n*****\n", "line 2"),
        ("1.0\n#N/A\n3.0\n", "line 2"),
        ("a 1.0\nb\n", "line 2 has 1 of 2"),
        ("a,1.0\na,2.0\n", '"a" twice'),
        ("My fit,,\n,,\nname,value,lower\na,1.0,0\n", "lines 1 and 3 both come before"),
        ("name,value\n", "no number"),
        ("", "no number"),
    ],
)
def test_an_ambiguous_table_is_refused(text, naming):
    start = "p=" + write("start.csv", text)
    refused("init", "run", *FIT, "--parameter", start, naming=["start.csv", naming])


def test_columns_of_other_files_are_matched_by_name():
    start = "p=" + write("start.txt", "gain 3 7\nrate 4 8\n") + ":2"
    upper = write("limits.csv", "name,lower,upper\nrate,0,2.5\ngain,0,\n")
    command("init", "run", *FIT, "--parameter", start, "--upper", upper)
    assert Path("run/p.txt").read_text() == "gain = 3\nrate = 2.5\n"
    other = write("other.csv", "rate,1.0\ngian,2.0\n")
    refused(
        "init", "two", *FIT, "--parameter", start, "--upper", other, naming='no value for "gain"'
    )


def test_a_template_is_filled_and_stays_text():
    flags = ["--parameter", "p=" + write("start.csv", TABLE), "q=" + write("q.txt", "7\n")]
    deck = write("deck.in.template", b"\xb5 $(x) {{{gain}}} {{ p.rate }} {{q}}\r\n")
    command("init", "run", *FIT, *flags, "--template", deck)
    assert Path("run/points/1/deck.in").read_bytes() == b"\xb5 $(x) {1.5e-06} 1.25 7\r\n"
    for text, naming in [
        ("\n{{gian}}", ["line 2", "{{gain}}"]),
        ("{{gain}", "without"),
        ("", "no pl"),
    ]:
        refused("init", "two", *FIT, *flags, "--template", write("bad.txt", text), naming=naming)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("misfit = 1.5D+02\n", ""),
        ("Total misfit: 150", ""),
        ("n = 3\nmisfit= 150, t=2\n", ":misfit"),
    ],
)
def test_an_objective_may_have_a_label(text, label):
    options = ("--options", "method=lbfgs derivatives=central_differences")
    command("init", "run", *options, "--parameter", "p=" + write("start.csv", TABLE))
    step = ("step", "run", "--evaluation", 1, "--objective")
    refused(
        *step, write("twice.txt", "misfit = 1\nmisfit = 2\n") + ":misfit", naming="again in line 2"
    )
    assert "objective 150" in command(*step, write("out.txt", text) + label).text


@pytest.mark.usefixtures("fit")
def test_points_come_back_in_any_order_and_give_error_bars():
    while points := command("status", "run", "--get", "points").stdout.split():
        for point in reversed(points):
            flags = ["--objective", "nan"] if point == "3" else simulate(point)
            hand_in(point, *flags, ranks=2 if point == "6" else 1)
    expected = talweg.least_squares(
        lambda p: (p[0] * np.exp(-p[1] * TIMES) - DATA) / 4e-8, [1e-6, 1]
    )
    assert status()["status"] == "converged"
    assert list(values_in("run/p.csv").values()) == pytest.approx(expected.x, rel=1e-4)
    errors = values_in("run/standard_errors/p.csv")
    assert list(errors.values()) == pytest.approx(expected.standard_errors, rel=1e-2)
    assert "p.rate = 2.0" in command("status", "run").text
    last = list(csv.DictReader(Path("run/log.csv").read_text().splitlines()))[-1]
    assert float(last["p.rate"]) == values_in("run/p.csv")["rate"]


@pytest.mark.usefixtures("fit")
def test_an_answer_must_belong_to_its_point():
    flags = simulate(2)
    refused("step", "run", "--point", 1, *flags, naming="may belong to another point")
    refused("step", "run", "--point", 9, *flags, naming="no point 9")
    refused("step", "run", "--evaluation", 1, *flags, naming="give --point")
    os.utime("run/points/2/out.txt", (0, 0))
    refused("step", "run", "--point", 2, *flags, naming="stale")
    hand_in(2, *simulate(2))
    assert "nothing has changed" in hand_in(2, *flags).text
    assert status()["points"] == [1, 3]
    write("run/points/3/p.csv", "name,value\ngain,1\nrate,1\n")
    refused("step", "run", "--point", 3, *simulate(3), naming="no longer holds")
    shutil.rmtree("run/points/3")
    command("init", "run", *FIT, "--parameter", "p=start.csv", "--transform", "log")
    hand_in(3, *simulate(3))
    assert status()["points"] == [1]


@pytest.mark.skipif(not shutil.which("ngspice"), reason="it needs ngspice")
def test_the_circuit_is_calibrated(monkeypatch):
    monkeypatch.setenv("TALWEG", str(COMMAND))
    assert "cell.RS = 0.01" in launch(ROOT / "examples/coupled/circuit/calibrate.sh").text
    truth = {"I01": 3e-12, "N1": 1.05, "I02": 8e-8, "RSH": 420, "RS": 0.017}
    found, errors = values_in("run/cell.csv"), values_in("run/standard_errors/cell.csv")
    for name, value in truth.items():
        assert abs(found[name] - value) < 3 * errors[name] < value
