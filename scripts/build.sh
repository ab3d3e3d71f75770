#!/usr/bin/env bash
# Builds Talweg into build/, after installing whatever is missing. Arguments go to CMake.
#
#   Kokkos_ROOT, CMAKE_PREFIX_PATH  a Kokkos to use; without one, an OpenMP Kokkos is built
#   TALWEG_CACHE                    where that Kokkos goes (default ~/.cache/talweg)
#   TALWEG_JOBS                     parallel compilations (default: the number of cores)
set -euo pipefail
source "$(dirname "$0")/lib/configure.sh"

install_packages "${example_packages[@]}" gfortran libgtest-dev libgmock-dev libbenchmark-dev \
  nlohmann-json3-dev libzip-dev libcsv-dev ngspice dataset-fashion-mnist

parts=(-DTALWEG_ENABLE_TESTS=ON -DTALWEG_ENABLE_EXAMPLES=ON -DTALWEG_ENABLE_BENCHMARKS=ON)
if command -v "${FC:-gfortran}" >/dev/null; then
  parts+=(-DTALWEG_ENABLE_FORTRAN=ON)
fi
configure "${parts[@]}" "$@"
say "building Talweg"
cmake --build "$root/build" -j "$jobs"
