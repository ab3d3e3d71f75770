"""What a build for a GPU does differently, tried with the stand-in for a device."""

import ctypes

import numpy as np
import pytest

import talweg
from support import Speeds, command, python

PROBLEM = Speeds()


class OnDevice:
    """An array whose DLPack capsule names a CUDA device."""

    def __init__(self, number):
        self.array, self.number = np.zeros(3), number

    def __dlpack__(self, **_):
        capsule = self.array.__dlpack__()
        pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = 2, self.number
        return capsule


def test_refuses_an_array_on_another_device(monkeypatch):
    monkeypatch.setenv("TALWEG_TEST_DEVICE", "1")
    with pytest.raises(talweg.Error, match="on device 3, but Talweg works on device 0"):
        talweg.Optimizer(method="sgd").add("x", OnDevice(3), OnDevice(3))


def coupled_points(folder, method):
    """Also moves the result out to another format, and in again."""
    np.save("start.npy", PROBLEM.start)
    command("init", folder, "--options", f"method={method}", "--parameter", "vp=start.npy")
    for number in range(1, 4):
        objective, gradient = PROBLEM(np.load(f"{folder}/vp.npy"))
        np.save("g.npy", gradient)
        words = ["--evaluation", number, "--objective", objective, "--gradient", "g.npy"]
        command("step", folder, *words)
    command("export", f"{folder}/state/3/checkpoint.h5", f"{folder}.npz")
    command("import", f"{folder}.npz", f"{folder}.h5")
    return np.load(f"{folder}.npz")["vp"]


@pytest.mark.parametrize("method", ["adam", "lbfgs", "soap precondition_frequency=1"])
def test_the_command_does_not_start_kokkos_in_a_build_with_a_device(monkeypatch, method):
    expected = coupled_points("host", method)
    monkeypatch.setenv("TALWEG_TEST_DEVICE", "1")
    monkeypatch.setenv("KOKKOS_NUM_THREADS", "unreadable")  # Kokkos aborts on that as it starts
    python("import talweg; talweg.Optimizer()", code=[-6, 1])
    np.testing.assert_allclose(coupled_points("login", method), expected, rtol=1e-13)


def test_muon_keeps_its_iteration_when_a_run_moves(monkeypatch):
    def make(on_device, own):
        monkeypatch.setenv("TALWEG_TEST_DEVICE", str(int(on_device)))
        opt = talweg.Optimizer(method="adam" if own else "muon")
        parameter = opt.add("w", np.ones((2, 3)), np.eye(2, 3))
        parameter.options(**own)
        return opt, parameter

    for begins_on_device in (False, True):
        for own in ({}, {"method": "muon"}):
            first, parameter = make(begins_on_device, own)
            first.step()
            first.save("run.h5")
            assert (parameter.get("halley_steps") == 0) == begins_on_device
            second, resumed = make(not begins_on_device, own)
            second.load("run.h5")
            assert (resumed.get("halley_steps") == 0) == begins_on_device
