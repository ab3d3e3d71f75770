"""The command loses no file of its user's, and takes no mask, text or old answer for data."""

import os
import shutil
import time
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import safetensors.numpy
from scipy.io import FortranFile

import talweg
from support import command, refused, status

START = np.arange(9.0).reshape(3, 3) + 100
GRADIENT = np.arange(9.0).reshape(3, 3) ** 2 + 1
LAND = np.eye(3, dtype=bool)[::-1] & (START > 103)


def init(source, *more, options="method=sgd lr=1", run="run", ranks=1):
    words = ["--options", options, "--parameter", f"x={source}", *more]
    return command("init", run, *words, ranks=ranks)


def step(*sources, number=1, run="run"):
    return ["step", run, "--evaluation", number, "--gradient", *sources]


def write_netcdf(path, array, axes=("y", "x"), fill=None, coordinates=None, **attributes):
    with netCDF4.Dataset(path, "w") as file:
        for axis, extent in zip(axes, np.shape(array), strict=True):
            file.createDimension(axis, None if axis == "time" else extent)
        for axis, values in (coordinates or {}).items():
            file.createVariable(axis, "f8", axis)[:] = values
        variable = file.createVariable("v", array.dtype, axes, fill_value=fill)
        variable.setncatts(attributes)
        variable[...] = array


def read_netcdf(path):
    with netCDF4.Dataset(path) as file:
        return file["v"][...]


def write_virtual(path, sources, **settings):
    layout = h5py.VirtualLayout((3, 3), "f8")
    for row, source in enumerate(sources):
        layout[row] = h5py.VirtualSource(source, "v", (3, 3))[row]
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("v", layout, **settings).attrs["units"] = "m/s"


@pytest.mark.parametrize("kind", ["link", "group", "soft", "virtual", "external"])
def test_the_runs_file_is_a_real_copy(kind):
    os.mkdir("data")
    with h5py.File("data/original.h5", "w") as file:
        file["v"], file["mesh"] = START, np.arange(4)
    START.tofile("data/original.bin")
    if kind == "virtual":
        write_virtual("data/start.h5", ["original.h5"] * 3)
    with h5py.File("data/start.h5", "a") as file:
        file["mesh"] = h5py.ExternalLink("original.h5", "mesh")
        file["dangling"] = h5py.ExternalLink("absent.h5", "mesh")
        if kind == "link":
            file["v"] = h5py.ExternalLink(os.path.abspath("data/original.h5"), "v")
        if kind in ("group", "soft"):
            file["all"], file["v"] = h5py.ExternalLink("original.h5", "/"), h5py.SoftLink("/all/v")
        if kind == "external":
            file.create_dataset("v", (3, 3), "f8", external=[("data/original.bin", 0, 72)])
    originals = {path: path.read_bytes() for path in Path("data").iterdir()}
    init("data/start.h5:" + ("all/v" if kind == "group" else "v"))
    np.save("g.npy", GRADIENT)
    command(*step("g.npy"))
    assert {path: path.read_bytes() for path in originals} == originals
    shutil.rmtree("data")
    with h5py.File("run/start.h5") as file:
        assert (file["v"][...] == START - GRADIENT).all() and list(file["mesh"]) == [0, 1, 2, 3]
        assert kind != "virtual" or file["v"].attrs["units"] == "m/s"


@pytest.mark.parametrize("name", ["model.h5", "model.npz", "model.safetensors"])
def test_nothing_is_replaced_without_force(name):
    np.save("start.npy", START)
    init("start.npy")
    with h5py.File(name, "w") as file:
        file["mesh"] = START
    before = Path(name).read_bytes()
    refused("export", "run", name, naming=[name, "--force"])
    optimizer = talweg.Optimizer()
    optimizer.add("x", START.copy())
    with pytest.raises(talweg.Error, match='"mesh" would be lost'):
        optimizer.save(name)
    assert Path(name).read_bytes() == before
    command("export", "run", name, "--force")
    command("import", name, name, "--force")
    assert list(talweg.read_checkpoint(name)["parameters"]) == ["x"]


@pytest.mark.parametrize("name", ["log.csv", "direction/x.npy", "standard_errors/a", "state/lock"])
def test_a_run_takes_no_name_that_is_in_use(name):
    np.save("start.npy", START)
    (mine := Path("run", name)).parent.mkdir(parents=True)
    mine.write_text("mine")
    refused("init", "run", "--parameter", "x=start.npy", naming=name.partition("/")[0])
    assert mine.read_text() == "mine"


def test_export_can_include_the_extras():
    optimizer = talweg.Optimizer()
    optimizer.add("x", START.copy())
    extras = {"u": GRADIENT.astype("f4"), "cursor": np.array([7, -(2**60)]), "x": np.ones(2, "i4")}
    for name, array in extras.items():
        optimizer.add_extra(name, array)
    optimizer.save("state.h5")
    refused("export", "state.h5", "a.npz", "--extras", naming="--extra NEW=x")
    command("export", "state.h5", "a.npz", "--extras", "--parameter", "weights=x")
    command("export", "state.h5", "a.safetensors", "--extra", "cursor", "--extra", "y=x")
    command("export", "state.h5", "a.h5", "--extra", "cursor")
    tensors = safetensors.numpy.load_file("a.safetensors")
    for name, array in extras.items():
        np.testing.assert_array_equal(np.load("a.npz")[name], array, strict=True)
    np.testing.assert_array_equal(tensors["y"], extras["x"], strict=True)
    with h5py.File("a.h5") as file:
        assert list(file["cursor"]) == list(tensors["cursor"]) == [7, -(2**60)]


def write_masked(kind, path, array, mask):
    masked = np.ma.masked_array(array, mask)
    if kind in ("default", "no_fill", "fill", "nan"):
        fills = {"default": None, "no_fill": False, "fill": -9999, "nan": np.nan}
        return write_netcdf(path, masked, fill=fills[kind])
    if kind == "missing_value":
        return write_netcdf(path, masked, missing_value=array.dtype.type(1e20))
    with h5py.File(path, "w") as file:
        file["v"] = masked.filled(-9999.9)
        file["v"].attrs[kind] = -9999.9 if kind == "_FillValue" else [0.0, 1e4]


MASKS = ["default", "no_fill", "fill", "missing_value", "_FillValue", "valid_range"]


@pytest.mark.parametrize("kind", MASKS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_masked_gradient_is_refused(kind, dtype):
    np.save("start.npy", START.astype("f4"))
    init("start.npy")
    write_masked(kind, "g.nc", GRADIENT.astype(dtype), LAND)
    refused(*step("g.nc"), naming=["g.nc", "missing elements"])
    refused("import", "g.nc", "state.h5", naming="missing elements")
    optimizer = talweg.Optimizer()
    optimizer.add("v", x := START.copy())
    with pytest.raises(talweg.Error, match="missing elements"):
        optimizer.load_parameters("g.nc")
    assert (x == START).all()


def test_so_is_one_whose_elements_are_not_all_there():
    np.save("start.npy", START)
    init("start.npy")
    with h5py.File("a.h5", "w") as file:
        file["v"] = GRADIENT
        file.create_dataset("partly", (3, 3), "f8", fillvalue=-9999)[0] = 1
        file.create_dataset("outside", (3, 3), "f8", external=[("short.bin", 0, 72)])
    GRADIENT[:2].tofile("short.bin")
    write_masked("fill", "masked.nc", GRADIENT, LAND)
    for name, sources in {"lost": "a b a", "gap": "a a", "marked": "masked.nc " * 3}.items():
        write_virtual(f"{name}.h5", [s if "." in s else f"{s}.h5" for s in sources.split()])
    for source, naming in [
        ("a.h5:partly", "fill value -9999"),
        ("a.h5:outside", "short.bin"),
        ("lost.h5", "b.h5"),
        ("gap.h5", "not been written"),
        ("marked.h5", "missing elements"),
    ]:
        refused(*step(source), naming=[source.partition(":")[0], naming])
    write_virtual("whole.h5", ["a.h5"] * 3)
    command(*step("whole.h5"))
    assert (np.load("run/x.npy") == START - GRADIENT).all()


@pytest.mark.parametrize(
    ("kind", "method", "ranks"),
    [(kind, "lbfgs", 1) for kind in [*MASKS, "nan"]] + [("fill", "sqp", 1), ("fill", "lbfgs", 2)],
)
def test_the_masked_cells_of_a_start_are_frozen_and_stay_masked(kind, method, ranks):
    write_masked(kind, "model.nc", START, LAND)
    more = ["--constraint", "sum=:700", "--coefficients", "sum:x=1"] if method == "sqp" else []
    options = f"method={method} gradient_share=1e-6"
    assert (
        "2 are masked" in init("model.nc", "--bounds=50:", *more, options=options, ranks=ranks).text
    )
    write_masked(kind, "g.nc", GRADIENT, np.eye(3))
    refused(*step("g.nc"), "--objective", 1, naming=["g.nc", "start does not mask"], ranks=ranks)
    with h5py.File("model.nc") as file:
        marks = file["v"][...][LAND]
    for number in range(1, 30):
        with h5py.File("run/model.nc") as file:
            x = file["v"][...]
        np.testing.assert_array_equal(x[LAND], marks)
        errors = np.where(LAND, np.nan, x - 120)
        write_masked("fill", "g.nc", errors, LAND)
        np.save("g.npy", errors)
        words = step("g.nc" if number % 2 else "g.npy", number=number)
        objective = np.nansum(errors**2) / 2
        if command(*words, "--objective", objective, code=(0, 3), ranks=ranks).returncode:
            break
    assert status()["status"] == "converged"
    command("export", "run", "best.npz")
    expected = np.where(LAND, np.nan, 100 if method == "sqp" else 120)
    np.testing.assert_allclose(np.load("best.npz")["x"], expected, rtol=1e-5)


def test_axes_are_matched_by_name():
    write_netcdf("model.nc", START, coordinates={"y": [1, 2, 3]})
    init("model.nc")
    write_netcdf("flipped.nc", GRADIENT[::-1], coordinates={"y": [3, 2, 1]})
    refused(*step("flipped.nc"), naming=["flipped.nc", '"y" runs the other way'])
    write_netcdf("turned.nc", GRADIENT.T, ("x", "y"))
    write_netcdf("timed.nc", GRADIENT.T[None], ("time", "x", "y"), scale_factor=1, add_offset=0.0)
    write_netcdf("renamed.nc", GRADIENT.T, ("column", "row"))
    refused(*step("renamed.nc"), naming=["(column, row)", "(y, x)", "same names"])
    write_netcdf("renamed.nc", GRADIENT[::-1], ("row", "x"), coordinates={"row": [3, 2, 1]})
    refused(*step("renamed.nc"), naming=['"row" runs the other way'])
    write_netcdf("shifted.nc", GRADIENT, coordinates={"y": [0, 1, 2]})
    refused(*step("shifted.nc"), naming=["from 0 to 2", "from 1 to 3"])
    write_netcdf("renamed.nc", GRADIENT, ("row", "x"), coordinates={"row": [1e3, 2e3, 3e3]})
    with netCDF4.Dataset("renamed.nc", "a") as file:
        file.createDimension("sides", 2)
        file.createVariable("edges", "f8", ("row", "sides"))[:] = 1
        file["row"].bounds = "edges"
    with h5py.File("labelled.h5", "w") as file:
        file["v"] = GRADIENT.T
        file["v"].dims[0].label, file["v"].dims[1].label = "x", "y"
    np.save("plain.npy", GRADIENT[None])
    command(*step("turned.nc", "timed.nc", "renamed.nc", "labelled.h5", "plain.npy"))
    assert (read_netcdf("run/model.nc") == START - 5 * GRADIENT).all()

    write_netcdf("cube.nc", np.ones((1, 2, 2, 2)), ("time", "z", "y", "x"))
    init("cube.nc", run="cube")
    write_netcdf("g.nc", np.ones((2, 2, 2)), ("y", "z", "x"))
    refused(*step("g.nc", run="cube"), naming=["(y, z, x)", "(z, y, x)"])
    write_netcdf("g.nc", np.ones((2, 2, 2)), ("z", "y", "x"))
    command(*step("g.nc", run="cube"))
    assert read_netcdf("cube/cube.nc").shape == (1, 2, 2, 2)


@pytest.mark.parametrize("link", [h5py.ExternalLink("other.h5", "v"), h5py.SoftLink("/old/v")])
def test_a_link_counts_as_the_dataset_that_it_leads_to(link):
    with h5py.File("other.h5", "w") as file:
        file["v"] = START
    with h5py.File("model.h5", "w") as file:
        file["x"], file["old/v"] = link, START + isinstance(link, h5py.ExternalLink)
    init("model.h5")
    for target, naming in [("v", "2 datasets"), ("/", "2 datasets"), ("gone", "leads to no")]:
        with h5py.File("g.h5", "w") as file:
            file["g"], file["illumination"] = h5py.ExternalLink("other.h5", target), GRADIENT
        refused(*step("g.h5"), naming=[naming])
    command(*step("g.h5:illumination"))
    with h5py.File("run/model.h5") as file:
        assert (file["x"][...] == START - GRADIENT).all()


@pytest.mark.parametrize("mask", [False, LAND])
def test_no_point_leaves_the_valid_range_of_the_start(mask):
    write_netcdf("model.nc", np.ma.array(START, mask=mask), valid_range=[90.0, 110.0])
    init("model.nc", "--bounds", "x=0:109")
    np.save("g.npy", 3 * (GRADIENT - 20))
    command(*step("g.npy"))
    point = read_netcdf("run/model.nc")
    assert (point.mask == mask).all()
    assert (point == np.clip(START - 3 * (GRADIENT - 20), 90, 109)).all()


def test_empty_records_are_passed_over():
    with FortranFile("start.dat", "w") as file:
        for record in (np.zeros(0), START[0], np.zeros(0), START[1]):
            file.write_record(record)
    init("start.dat:fortran,float64")
    init("start.dat:record=4,float64", run="one")
    np.zeros(2000).tofile("zeros.bin")
    init("zeros.bin:raw,float64", run="zeros")
    np.save("g.npy", np.ones(6))
    command(*step("g.npy"))
    with FortranFile("run/x.dat") as file:
        assert [file.read_reals().tolist() for _ in range(4)] == [
            [],
            [99, 100, 101],
            [],
            [102, 103, 104],
        ]


@pytest.mark.parametrize("settings", [{"dtype": "f2"}, {"scaleoffset": 2}])
def test_a_start_must_hold_what_is_written_to_it(settings):
    with h5py.File("start.h5", "w") as file:
        file.create_dataset("v", data=START, **settings)
    refused("init", "run", "--parameter", "x=start.h5", naming=["start.h5", "rounds"])


@pytest.mark.parametrize(
    "text", ["{0:15.8E}\n" * 4, "# µs\r\n{0:27.8f}\r\n{0:26.8f}\r\n", "{0:7.3f},{0:7.3f}\n"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_text_is_never_read_as_binary(text, encoding):
    np.ones(2).tofile("start.bin")
    init("start.bin:raw,float64", options="method=gauss_newton")
    content = text.format(0.25).encode(encoding)[:64]
    Path("res.dat").write_bytes(content)
    rows = content.decode(encoding).replace("2.5", "0.25").count("0.25")
    np.save("j.npy", np.ones((rows, 2)))
    command("step", "run", "--evaluation", 1, "--residuals", "res.dat", "--jacobian", "j.npy")
    assert status()["objective"] == rows * 0.25**2 / 2 > 0


def test_numbers_that_cannot_be_held_are_refused():
    np.save("start.npy", START.astype("f4"))
    np.save("huge.npy", 1e300 * START)
    refused("init", "run", "--parameter", "x=start.npy", "--scale", "huge.npy", naming="too large")
    init("start.npy", "--upper", "huge.npy", options="method=lbfgs")
    np.save("g.npy", GRADIENT)
    Path("misfit").write_text("1.#INF00\n")
    refused(*step("g.npy"), "--objective", "misfit", naming=["misfit", "1.#INF00"])
    np.save("g.npy", 1e300 * GRADIENT)
    refused(*step("g.npy"), "--objective", 1, naming="float32 cannot hold")
    np.savez("a.npz", w=[1e300])
    with h5py.File("a.h5", "w") as file:
        file["w"] = [-1e300]
    for name in ("a.npz", "a.h5"):
        refused("import", name, "state.h5", "--type", "float32", naming=["1e+300", "float32"])


def write_gradient(array, second=None):
    """With `second`, as a file system that keeps whole seconds would date it."""
    np.save("g.npy", array)
    if second:
        os.utime("g.npy", (second, second))


@pytest.mark.parametrize("whole_seconds", [False, True])
def test_a_new_run_does_not_take_the_last_runs_gradient(whole_seconds):
    np.save("start.npy", START)
    init("start.npy")
    write_gradient(GRADIENT, whole_seconds and int(time.time()) + 60)
    command(*step("g.npy"))
    for run, start in {"next": "run/x.npy", "again": "start.npy"}.items():
        if start == "run/x.npy" or not whole_seconds:
            init(start, run=run)
            refused(*step("g.npy", run=run), naming="g.npy is stale")
    write_gradient(GRADIENT)
    command(*step("g.npy", run="next"))


def test_checksums_decide_where_times_cannot():
    np.save("start.npy", START)
    init("start.npy")
    second = int(time.time()) + 60
    for number in (1, 2, 3):
        write_gradient(number * GRADIENT, second)
        command(*step("g.npy", number=number))
    refused(*step("g.npy", number=4), naming="g.npy is stale")
    write_gradient(3 * GRADIENT)
    command(*step("g.npy", number=4))

    here = Path.cwd()
    shutil.copytree(here, copy := here.with_name(f"{here.name}_copy"), copy_function=shutil.copy)
    os.chdir(copy)
    os.utime("g.npy")  # it may have been copied last
    refused(*step("g.npy", number=5), naming=["g.npy is stale", "copied"])
    time.sleep(0.02)
    status()
    refused(*step("g.npy", number=5), naming="g.npy is stale")
    time.sleep(0.02)
    write_gradient(3 * GRADIENT)
    command(*step("g.npy", number=5))
    assert (np.load("run/x.npy") == START - 12 * GRADIENT).all()
