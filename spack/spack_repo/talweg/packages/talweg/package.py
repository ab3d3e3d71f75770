"""Spack's recipe for Talweg.

In a checkout, it builds the main branch. In an unpacked release, it builds the archive that lies
beside the unpacked folder.
"""

import hashlib
from pathlib import Path

from spack.package import (
    Executable,
    SkipTest,
    cache_extra_test_sources,
    conflicts,
    depends_on,
    extends,
    license,
    requires,
    run_after,
    variant,
    version,
    working_dir,
)
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage
from spack_repo.builtin.build_systems.rocm import ROCmPackage

ROOT = Path(__file__).resolve().parents[5]
ARCHIVE = ROOT.with_name(f"{ROOT.name}.tar.gz")
ILP64_LIBRARIES = (
    "acfl",
    "armpl-gcc",
    "blis",
    "amdblis",
    "amdlibflame",
    "essl",
    "intel-oneapi-mkl",
    "nvpl-blas",
    "nvpl-lapack",
    "openblas",
)
TEST_PROJECT = "unit_tests/package"
INTEL_GPUS = ("intel_gen", "intel_dg2", "intel_xehp", "intel_pvc")


class Talweg(CMakePackage, CudaPackage, ROCmPackage):  # type: ignore[misc]
    """Optimizers for MPI + Kokkos simulation codes."""

    git = ROOT.as_uri()
    test_requires_compiler = True

    license("BSD-3-Clause")

    version("main", branch="main")
    if ARCHIVE.is_file():
        url = ARCHIVE.as_uri()
        version(ROOT.name.rpartition("-")[2], hashlib.sha256(ARCHIVE.read_bytes()).hexdigest())

    variant("openmp", default=True, description="Run on the host's threads")
    variant("sycl", default=False, description="Run on Intel's GPUs, with oneMKL")
    variant(
        "intel_gpu_arch",
        default="intel_gen",
        values=INTEL_GPUS,
        when="+sycl",
        description="The GPU to compile for; intel_gen compiles at run time, for any",
    )
    variant("mpi", default=True, description="Keep MPI ranks in agreement")
    variant("hdf5", default=True, description="Save and load checkpoints")
    variant("fortran", default=False, description="Build the Fortran 2018 module")
    variant("python", default=False, description="Build the Python package")
    variant("shared", default=True, description="Build shared libraries, over a shared Kokkos")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("cmake@3.20:", type="build")
    depends_on("cli11@2:", type="build")
    depends_on("nlohmann-json@3.9:", type="build")
    depends_on("libzip@1.4:")
    depends_on("libcsv")
    depends_on("kokkos@3.4: +pic")
    depends_on("kokkos-kernels +blas")
    depends_on("blas")
    depends_on("lapack")
    depends_on("mpi", when="+mpi")
    depends_on("hdf5@1.10.2: +mpi", when="+hdf5 +mpi")
    depends_on("hdf5@1.10.2: ~mpi", when="+hdf5 ~mpi")

    extends("python@3.10:", when="+python")
    depends_on("py-nanobind@2.10:", type="build", when="+python")
    depends_on("py-numpy@1.23:", type="run", when="+python")
    depends_on("py-scipy@1.10:", type="run", when="+python")
    depends_on("py-mpi4py@3.1:", type="run", when="+python +mpi")

    # Talweg follows its Kokkos in each of these, so the variants must agree both ways.
    for feature in ("openmp", "cuda", "rocm", "sycl", "shared"):
        depends_on(f"kokkos +{feature}", when=f"+{feature}")
        depends_on(f"kokkos ~{feature}", when=f"~{feature}")
    depends_on("kokkos +serial", when="~openmp")
    depends_on("kokkos-kernels +openmp", when="+openmp")
    depends_on("kokkos-kernels +shared", when="+shared")
    depends_on("kokkos-kernels ~shared", when="~shared")
    # Blocks are factorised side by side on OpenMP's threads.
    requires("^openblas threads=openmp", when="+openmp ^openblas")
    conflicts("^openblas threads=none ~locking", msg="Talweg calls the BLAS from several threads")
    conflicts("^openblas@:0.3.10", msg="Talweg's background thread would leave it single-threaded")
    for library in ILP64_LIBRARIES:
        conflicts(f"^{library} +ilp64", msg="Talweg needs a BLAS and LAPACK with 32-bit integers")

    depends_on("kokkos-kernels +cuda +cublas", when="+cuda")
    depends_on("cuda@12.1.1:", when="+cuda")  # older ones crash on nearly singular factors
    # Clang compiles CUDA itself. Any other compiler goes through nvcc.
    requires("^kokkos +wrapper", "%cxx=llvm ^kokkos ~wrapper", policy="any_of", when="+cuda")
    depends_on("kokkos ~cmake_lang")
    requires("^kokkos +cuda_lambda", when="+cuda ^kokkos@:4")
    conflicts("cuda_arch=none", when="+cuda", msg="name the GPU, as in cuda_arch=90")
    for arch in CudaPackage.cuda_arch_values:
        depends_on(f"kokkos cuda_arch={arch}", when=f"+cuda cuda_arch={arch}")
        depends_on(f"kokkos-kernels cuda_arch={arch}", when=f"+cuda cuda_arch={arch}")

    depends_on("kokkos-kernels +rocblas", when="+rocm")
    conflicts("+cuda", when="+rocm")
    for target in ROCmPackage.amdgpu_targets:
        for package in ("kokkos", "rocblas", "rocsolver"):
            depends_on(f"{package} amdgpu_target={target}", when=f"+rocm amdgpu_target={target}")

    depends_on("kokkos@4.6:", when="+sycl")
    depends_on("intel-oneapi-mkl@2024: +shared ~ilp64", when="+sycl")
    requires("%cxx=oneapi", when="+sycl", msg="SYCL needs Intel's oneAPI compiler")
    conflicts("+cuda", when="+sycl")
    conflicts("+rocm", when="+sycl")
    for gpu in INTEL_GPUS:
        depends_on(f"kokkos intel_gpu_arch={gpu}", when=f"+sycl intel_gpu_arch={gpu}")

    def back_end_args(self) -> list[str]:
        """Whatever includes Kokkos needs the compiler that Kokkos was built with, or oneMKL."""
        if self.spec.satisfies("+cuda ^kokkos +wrapper"):
            return [self.define("CMAKE_CXX_COMPILER", self["kokkos"].kokkos_cxx)]
        if self.spec.satisfies("+rocm"):
            return [self.define("CMAKE_CXX_COMPILER", self.spec["hip"].hipcc)]
        if self.spec.satisfies("+sycl"):
            return [self.define("MKL_ROOT", self["intel-oneapi-mkl"].component_prefix)]
        return []

    def python_args(self) -> list[str]:
        """Puts the package where `spack load` shows it to Python."""
        if self.spec.satisfies("~python"):
            return []
        return [self.define("TALWEG_PYTHON_INSTALL_DIR", self["python"].platlib)]

    def cmake_args(self) -> list[str]:
        libraries = self.spec["lapack"].libs + self.spec["blas"].libs
        return [
            self.define("Kokkos_ROOT", self.spec["kokkos"].prefix),
            self.define("KokkosKernels_ROOT", self.spec["kokkos-kernels"].prefix),
            self.define("LAPACK_LIBRARIES", libraries.joined(";")),
            self.define_from_variant("TALWEG_ENABLE_MPI", "mpi"),
            self.define_from_variant("TALWEG_ENABLE_HDF5", "hdf5"),
            self.define_from_variant("TALWEG_ENABLE_FORTRAN", "fortran"),
            self.define_from_variant("TALWEG_ENABLE_PYTHON", "python"),
            *self.python_args(),
            *self.back_end_args(),
        ]

    @run_after("install")  # type: ignore[untyped-decorator]
    def keep_test_project(self) -> None:
        """Keeps the sources that `spack test run` builds."""
        cache_extra_test_sources(self, [TEST_PROJECT])

    def test_simulation(self) -> None:
        """build and run a small simulation against the installed package"""
        tools = self.spec["cmake"].prefix.bin
        cmake = Executable(tools.cmake)
        compilers = {"C": self["c"].cc, "CXX": self["cxx"].cxx}
        if self.spec.satisfies("+fortran"):
            compilers["Fortran"] = self["fortran"].fortran
        with working_dir("build", create=True):
            cmake(
                str(Path(self.test_suite.current_test_cache_dir) / TEST_PROJECT),
                self.define("Talweg_ROOT", self.prefix),
                *(self.define(f"CMAKE_{name}_COMPILER", path) for name, path in compilers.items()),
                self.define_from_variant("WITH_FORTRAN", "fortran"),
                *self.back_end_args(),
            )
            cmake("--build", ".")
            Executable(tools.ctest)("--output-on-failure", "--no-tests=error")

    def test_python(self) -> None:
        """minimize a function with the installed Python package"""
        if self.spec.satisfies("~python"):
            raise SkipTest("this needs +python")
        program = "import talweg; assert talweg.minimize(lambda x: (x[0] - 2) ** 2, [1]).success"
        self.spec["python"].command("-c", program)
