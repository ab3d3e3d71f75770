#!/usr/bin/env bash
# Builds Talweg into build/, after installing whatever is missing. Arguments go to CMake.
#
#   Kokkos_ROOT, CMAKE_PREFIX_PATH  a Kokkos to use; without one, an OpenMP Kokkos is built
#   TALWEG_CACHE                    where that Kokkos goes (default ~/.cache/talweg)
#   TALWEG_JOBS                     parallel compilations (default: the number of cores)
set -euo pipefail
source "$(dirname "$0")/lib/kokkos.sh"

user_names_kokkos() {
  [ -z "${Kokkos_ROOT:-}" ] || return 0
  [[ $* != *-DKokkos_ROOT* && $* != *-DKokkos_DIR* ]] || return 0
  local argument prefix prefixes list=${CMAKE_PREFIX_PATH:-}
  for argument in "$@"; do
    [[ $argument != -DCMAKE_PREFIX_PATH* ]] || list+=":${argument#*=}"
  done
  IFS=':;' read -ra prefixes <<<"$list"
  for prefix in "${prefixes[@]}"; do
    if [ -n "$prefix" ] && compgen -G "$prefix/lib*/cmake/Kokkos/KokkosConfig.cmake" >/dev/null; then
      return 0
    fi
  done
  return 1
}

install_packages g++ gfortran git cmake ninja-build pkg-config xz-utils libopenmpi-dev openmpi-bin \
  libhdf5-openmpi-dev libopenblas-openmp-dev zlib1g-dev libgtest-dev libgmock-dev \
  libbenchmark-dev nlohmann-json3-dev dataset-fashion-mnist

arguments=(-DTALWEG_ENABLE_TESTS=ON -DTALWEG_ENABLE_EXAMPLES=ON -DTALWEG_ENABLE_BENCHMARKS=ON)
if command -v "${FC:-gfortran}" >/dev/null; then
  arguments+=(-DTALWEG_ENABLE_FORTRAN=ON)
fi
if ! user_names_kokkos "$@"; then
  build_kokkos "$cache/kokkos-openmp" -DKokkos_ENABLE_OPENMP=ON -DKokkosKernels_ENABLE_TPL_BLAS=ON
  arguments+=(-DKokkos_ROOT="$cache/kokkos-openmp" -DKokkosKernels_ROOT="$cache/kokkos-openmp")
fi
if [ ! -f "$root/build/CMakeCache.txt" ] && command -v ninja >/dev/null; then
  arguments+=(-G Ninja)
fi

say "building Talweg"
quietly "$root/build/configure.log" cmake -S "$root" -B "$root/build" "${arguments[@]}" "$@"
cmake --build "$root/build" -j "$jobs"
