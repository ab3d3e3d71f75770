#pragma once

/// Optimizers for simulation codes. Nothing in talweg::detail is public.
namespace talweg {

/// The version of the library that is running, as "major.minor.patch". TALWEG_VERSION is the
/// version of the headers.
const char* version();

/// The library's build configuration, as `key=value` words: version, kokkos, execution_space, mpi,
/// hdf5, lapack, kokkos_kernels and gpu_algebra.
const char* build_options();

}  // namespace talweg
