"""Spack's recipe for Talweg. Build a checkout with `spack dev-build talweg@main`."""

from spack.package import depends_on, license, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Talweg(CMakePackage):  # type: ignore[misc]
    """Optimizers for MPI + Kokkos simulation codes."""

    has_code = False

    license("BSD-3-Clause")

    version("main")

    variant("mpi", default=True, description="Keep MPI ranks in agreement")
    variant("hdf5", default=True, description="Save and load checkpoints")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.20:", type="build")
    depends_on("kokkos@3.4:")
    depends_on("kokkos-kernels +blas")
    depends_on("lapack")
    depends_on("mpi", when="+mpi")
    depends_on("hdf5@1.10.2: +mpi", when="+hdf5 +mpi")
    depends_on("hdf5@1.10.2: ~mpi", when="+hdf5 ~mpi")

    def cmake_args(self) -> list[str]:
        return [
            self.define_from_variant("TALWEG_ENABLE_MPI", "mpi"),
            self.define_from_variant("TALWEG_ENABLE_HDF5", "hdf5"),
        ]
