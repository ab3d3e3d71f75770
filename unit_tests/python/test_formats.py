"""The formats of the coupled solver's arrays, and of weights."""

import io
import json
import struct
import zipfile
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import safetensors.numpy
from scipy.io import FortranFile

import talweg
from support import command, python, refused

START = np.arange(12.0).reshape(3, 4) + 100
GRADIENT = np.arange(12.0).reshape(3, 4) ** 2


def init(source, *more, ranks=1):
    command(
        "init",
        "run",
        "--options",
        "method=sgd lr=1",
        "--parameter",
        f"x={source}",
        *more,
        ranks=ranks,
    )


def step(*sources):
    return ["step", "run", "--evaluation", 1, "--gradient", *(f"x={source}" for source in sources)]


def write_records(path, *arrays, order="<"):
    with FortranFile(path, "w", f"{order}u4") as file:
        for array in arrays:
            file.write_record(array.ravel("F").astype(array.dtype.newbyteorder(order)))


def save(kind, stem, array, dtype, order):
    """Writes an array, and returns how to name it."""
    typed = np.asarray(array, dtype, order)
    details = f"{typed.dtype.name},{'column' if order == 'F' else 'row'}-major,3x4"
    if kind == "npy":
        np.save(stem, typed)
        return f"{stem}.npy"
    if kind == "raw":
        typed.ravel(order).tofile(f"{stem}.bin")
        return f"{stem}.bin:raw,{'big' if dtype[0] == '>' else 'little'}-endian,{details}"
    if kind == "fortran":
        write_records(f"{stem}.dat", typed.ravel(order), order=dtype[0])
        return f"{stem}.dat:fortran,{details}"
    with h5py.File(f"{stem}.h5", "w", userblock_size=512) as file:
        file.create_dataset("fields/a", data=typed, compression="gzip" if order == "F" else None)
    return f"{stem}.h5" + (":/fields/a" if order == "F" else "")


def load(kind, dtype, order):
    if kind == "npy":
        array = np.load("run/x.npy")
    elif kind == "raw":
        array = np.fromfile("run/x.bin", dtype).reshape((3, 4), order=order)
    elif kind == "fortran":
        with FortranFile("run/x.dat", "r", f"{dtype[0]}u4") as file:
            array = file.read_reals(dtype).reshape((3, 4), order=order)
    else:
        with h5py.File("run/start.h5") as file:
            array = file["fields/a"][...]
    assert array.dtype == dtype
    return array


KINDS = ["npy", "raw", "fortran", "hdf5"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8"])
@pytest.mark.parametrize("order", "CF")
def test_reads_every_format_and_writes_that_of_the_start(kind, dtype, order):
    init(save(kind, "start", START, dtype, order))
    assert (load(kind, dtype, order) == START).all()
    shots = [save(other, f"g{k}", GRADIENT, dtype, order) for k, other in enumerate(KINDS)]
    shots += [
        save(
            kind,
            "other",
            GRADIENT,
            ">f8" if dtype[2] == "4" else "<f4",
            "F" if order == "C" else "C",
        )
    ]
    command(*step(*shots), ranks=3 if dtype == ">f4" else 1)
    assert (load(kind, dtype, order) == START - 5 * GRADIENT).all()


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_file_for_each_of_the_solvers_ranks(ranks):
    def write(pattern, array, cuts=(5, 7)):
        Path(pattern).parent.mkdir(exist_ok=True)
        for rank, part in enumerate(np.split(array.ravel().astype("f4"), cuts)):
            write_records(pattern % rank, part)

    write("model/proc%06d_vp.bin", START)
    init("model/proc######_vp.bin:fortran,float32", ranks=ranks)
    words = step("shot*/proc######_kernel.bin")
    write("shot1/proc%06d_kernel.bin", GRADIENT)
    write("shot2/proc%06d_kernel.bin", GRADIENT, (5, 8))
    refused(*words, naming=["shot2/proc000001_kernel.bin", "too long"])
    write("shot2/proc%06d_kernel.bin", GRADIENT)
    for rank, naming in [(1, "shot2/proc000001_kernel.bin is missing"), (2, "2 parts, not 3")]:
        part = Path(f"shot2/proc00000{rank}_kernel.bin")
        part.rename("away")
        refused(*words, naming=naming)
        Path("away").rename(part)
    command(*words, ranks=ranks)
    parts = [FortranFile(f"run/proc00000{rank}_vp.bin").read_reals("f4") for rank in range(3)]
    assert (np.concatenate(parts) == (START - 2 * GRADIENT).ravel()).all() and len(parts[1]) == 2


def test_records_with_a_header_or_in_pieces():
    write_records("model.dat", np.array([3, 4], "i4"), START)
    refused("init", "run", "--parameter", "x=model.dat:fortran,float64", naming="record=2")
    refused("init", "run", "--parameter", "x=model.dat:raw,float64", naming="write fortran")
    refused("init", "run", "--parameter", "x=model.dat", naming="FILE:raw,float32")
    init("model.dat:record=2,float64,3x4")
    data = GRADIENT.tobytes("F")
    pieces = [
        struct.pack("<i", -13),
        data[:13],
        struct.pack("<ii", 13, 83),
        data[13:],
        struct.pack("<i", -83),
    ]
    Path("short.dat").write_bytes(b"".join(pieces)[:-1])
    refused(*step("short.dat"), naming=["short.dat", "cut short"])
    Path("pieces.dat").write_bytes(b"".join(pieces))
    command(*step("pieces.dat"))
    with FortranFile("run/model.dat") as file:
        assert file.read_ints("i4").tolist() == [3, 4]
        assert (file.read_reals() == (START - GRADIENT).ravel("F")).all()


def test_half_a_raw_file_is_not_taken_for_floats():
    START.tofile("start")
    init("start:raw,float64")
    Path("half.bin").write_bytes(GRADIENT.tobytes()[:48])
    refused(*step("half.bin"), naming=["half.bin", "too short", "FILE:float32"])


def test_a_gradient_must_not_vanish_in_float():
    np.save("start.npy", START.astype("f4"))
    init("start.npy")
    np.save("tiny.npy", 1e-50 * GRADIENT)
    refused(*step("tiny.npy"), naming="float32 cannot hold")


def write_netcdf(path, rows=3, form="NETCDF4", **arrays):
    with netCDF4.Dataset(path, "w", format=form) as file:
        file.createDimension("depth", 3)
        file.createDimension("distance", 4)
        file.createVariable("depth", "f8", "depth")[:] = [10, 20, 30]
        for name, array in arrays.items():
            variable = file.createVariable(name, "f4", ("depth", "distance"))
            variable.units = "m/s"
            variable[:rows] = array[:rows]


def test_netcdf_keeps_its_axes_and_its_other_variables():
    write_netcdf("model.nc", x=START, y=2 * START, fixed=3 * START)
    init("model.nc", "y=model.nc")
    write_netcdf("part.nc", rows=2, dx=GRADIENT)
    write_netcdf("two.nc", x=START, dy=2 * GRADIENT)
    write_netcdf("old.nc", form="NETCDF3_CLASSIC", dx=GRADIENT)
    with h5py.File("unwritten.h5", "w") as file:
        file.create_dataset("whole", (3, 4), "f8")
        file.create_dataset("chunks", (3, 4), "f8", chunks=(1, 4))[:2] = 1
    for source, naming in [
        ("part.nc", "missing elements"),
        ("two.nc", "name one"),
        ("two.nc:dx", 'no dataset "dx"'),
        ("old.nc", "nccopy"),
        ("unwritten.h5:whole", "not been written"),
        ("unwritten.h5:chunks", "not been written"),
    ]:
        refused(*step(source), "y=two.nc:dy", naming=[source.partition(":")[0], naming])
    write_netcdf("one.nc", dx=GRADIENT)
    command(*step("one.nc"), "y=two.nc:dy")
    with netCDF4.Dataset("run/model.nc") as file:
        assert file["x"].dimensions == ("depth", "distance") and file["x"].units == "m/s"
        for name, expected in {
            "x": START - GRADIENT,
            "y": 2 * (START - GRADIENT),
            "fixed": 3 * START,
        }.items():
            assert (file[name][...] == expected).all()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"\xef\xbb\xbf# misfit\r\n  -2.5D-06 \r\n\r\n", -2.5e-6),
        (b" 0.1000-100", 1e-101),
        (b"", "no number"),
        (b"1 2.5", "one number alone"),
        (b"2,5", "write a point"),
        (b"*******", "not a number"),
        ("2.5".encode("utf-16"), 2.5),
        (b"1" * 100000, "limit"),
    ],
    ids=range(8),
)
def test_an_objective_in_a_file(content, expected):
    np.save("start.npy", START)
    init("start.npy")
    np.save("g.npy", GRADIENT)
    np.save("zero.npy", np.float32(0))
    Path("misfit").write_bytes(content)
    words = [*step("g.npy"), "--objective", "misfit", "zero.npy", "--objective", "-0.0"]
    if isinstance(expected, str):
        refused(*words, naming=["misfit", expected])
    else:
        assert json.loads(command(*words, "--json").stdout)["objective"] == expected


WEIGHTS = {
    "layer0/weight": START.astype("f4")[:, :3].copy(),
    "layer0.bias": GRADIENT[0],
    "θ": np.array(0.5),
    "empty": np.zeros((0, 2), "f4"),
}


def read_weights(path):
    if path.endswith(".h5"):
        with h5py.File(path) as file:
            return {name: file[name][...] for name in WEIGHTS}
    return dict(np.load(path)) if path.endswith(".npz") else safetensors.numpy.load_file(path)


def write_weights(path, weights):
    if path.endswith(".h5"):
        with h5py.File(path, "w") as file:
            file.update(weights)
    elif path.endswith(".npz"):
        np.savez_compressed(path, **weights)
    else:
        safetensors.numpy.save_file(weights, path)


def values_in(path):
    records = talweg.read_checkpoint(path)["parameters"]
    return {name: record["arrays"]["values"] for name, record in records.items()}


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, strict=True)


@pytest.mark.parametrize("ending", [".safetensors", ".npz", ".h5"])
def test_weights_go_in_and_out(ending):
    halves = np.array([0, -6e-8, 1.5, 65504, np.inf], "f2")
    write_weights(f"in{ending}", WEIGHTS | {"count": np.array([3]), "halves": halves})
    assert (
        'Left out "count"'
        in command("import", f"in{ending}", "state.h5", "--options", "method=soap").stdout
    )
    assert_same(values_in("state.h5"), WEIGHTS | {"halves": halves.astype("f4")})
    refused("import", f"in{ending}", "state.h5", naming="--force")
    refused("export", "state.h5", "state.h5", naming="--force")
    command("export", "state.h5", f"out{ending}", *(f"--parameter={name}" for name in WEIGHTS))
    assert_same(read_weights(f"out{ending}"), WEIGHTS)
    command(
        "import",
        f"out{ending}",
        "state.h5",
        "--force",
        "--parameter",
        "b=layer0.bias",
        "--type",
        "float32",
    )
    assert_same(values_in("state.h5"), {"b": GRADIENT[0].astype("f4")})


def safetensors_of(header, data=b""):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def test_imports_bfloat16_and_column_major_arrays():
    values = np.array([-3.5, 2.0**100, 2.0**-130], "f4")
    header = {"w": {"dtype": "BF16", "shape": [3], "data_offsets": [0, 6]}}
    Path("a.safetensors").write_bytes(safetensors_of(header, values.view("u2")[1::2].tobytes()))
    np.savez("b.npz", w=np.asarray(START, ">f8", "F"))
    for name, expected in [("a.safetensors", values), ("b.npz", START)]:
        command("import", name, "state.h5", "--force")
        assert_same(values_in("state.h5"), {"w": expected})


def test_exports_a_solvers_best_point():
    result = talweg.minimize(
        lambda x: (x @ x, 2 * x), START[0], jac=True, maxiter=1, checkpoint="run"
    )
    (path,) = talweg.Checkpoints("run").paths[:1]
    command("export", path, "best.npz")
    assert (np.load("best.npz")["x"] == result.x).all() and (values_in(path)["x"] != result.x).all()


def test_refuses_absurd_headers():
    for shape in ([10**6] * 2, [2**62] * 3, [-1], [1] * 9):
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(
            header, {"descr": "<f8", "fortran_order": False, "shape": tuple(shape)}
        )
        Path("a.npy").write_bytes(header.getvalue() + bytes(8))
        with zipfile.ZipFile("a.npz", "w") as archive:
            archive.write("a.npy")
        header = {"w": {"dtype": "F64", "shape": shape, "data_offsets": [0, 8]}}
        Path("a.safetensors").write_bytes(safetensors_of(header, bytes(8)))
        refused("init", "run", "--parameter", "x=a.npy", naming="a.npy")
        for name in ("a.npz", "a.safetensors"):
            refused("import", name, "state.h5", naming=name)
    Path("a.safetensors").write_bytes(struct.pack("<Q", 2**63) + b"{}")
    refused("import", "a.safetensors", "state.h5", naming="limit")
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("w", (10**6, 10**6), "f8", chunks=(10, 10))[0, 0] = 1
    refused("import", "a.h5", "state.h5", naming="not been written")


@pytest.mark.parametrize("name", ["a.npy", "a.dat", "a.npz", "a.safetensors"])
def test_survives_seeded_mutations(name):
    np.save("a.npy", START)
    write_records("a.dat", *START)
    write_weights("a.npz", WEIGHTS)
    write_weights("a.safetensors", WEIGHTS)
    sound, rng, refusals = Path(name).read_bytes(), np.random.default_rng(0), 0
    for trial in range(100):
        data = bytearray(sound)
        at = rng.integers(len(data))
        pieces = [b"", b"9" * rng.integers(1, 20), b"\xff\xff\xff\x7f", rng.bytes(1), b"[", b"-"]
        piece = pieces[rng.integers(len(pieces))]
        data[at : at + (len(piece) if trial % 3 else rng.integers(len(data)))] = piece
        Path(name).write_bytes(data)
        if name in ("a.npy", "a.dat"):
            source = name if name == "a.npy" else f"{name}:fortran,float64"
            done = command("init", f"run{trial}", "--parameter", f"x={source}", code=(0, 2))
        else:
            done = command("import", name, "state.h5", "--force", code=(0, 2))
        assert done.returncode == 0 or name in done.text
        refusals += done.returncode == 2
    assert refusals > 30


def test_load_parameters_reads_plain_hdf5():
    with h5py.File("plain.h5", "w") as file:
        file["net/w"] = START.astype(">f4")
        file["b"] = GRADIENT[0]
        file.attrs["format"] = "mine"
    w, b = np.zeros((4, 3)).T, np.zeros(3)
    opt = talweg.Optimizer()
    opt.add("net/w", w)
    opt.add("z", b)
    with pytest.raises(talweg.Error, match='plain.h5: it has no dataset "z"'):
        opt.load_parameters("plain.h5")
    opt.add("b", np.zeros(5))
    with pytest.raises(talweg.Error, match='"b" is 4 in the file and 5 here'):
        opt.load_parameters("plain.h5", ["b", "net/w"])
    assert not w.any()
    opt.load_parameters("plain.h5", ["net/w"])
    assert (w == START).all()
    python(
        """
import numpy as np, talweg
from mpi4py import MPI
rank = MPI.COMM_WORLD.rank
w, b = np.zeros((3, 2), "f4"), np.zeros(2)
opt = talweg.Optimizer(comm=MPI.COMM_WORLD)
opt.add("net/w", w, None, talweg.Box((3, 4), (0, 2 * rank)))
opt.add("b", b, None, talweg.Indexed([20 + rank, rank]))
opt.load_parameters("plain.h5")
assert w[1].tolist() == [104 + 2 * rank, 105 + 2 * rank] and b.tolist() == [(2 + rank) ** 2, rank]
""",
        ranks=2,
    )
