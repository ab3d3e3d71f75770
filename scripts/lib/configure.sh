# shellcheck shell=bash
# Configures Talweg in build/, for scripts/build.sh and scripts/demo.sh.

source "$(dirname "${BASH_SOURCE[0]}")/kokkos.sh"

# The Debian packages that the library and the examples need.
export example_packages=(g++ git cmake ninja-build pkg-config xz-utils libopenmpi-dev openmpi-bin
  libhdf5-openmpi-dev libopenblas-openmp-dev zlib1g-dev libcli11-dev)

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

host_kokkos=$cache/kokkos-openmp

build_host_kokkos() {
  # Debian's PETSc loads another copy of Kokkos, and at exit both would destroy one metadata_map.
  build_kokkos "$host_kokkos" -DKokkos_ENABLE_OPENMP=ON -DKokkosKernels_ENABLE_TPL_BLAS=ON \
    -DCMAKE_CXX_FLAGS=-Dmetadata_map=own_metadata_map
}

# configure CMAKE_ARGUMENT...: builds a Kokkos first, unless the user names one.
configure() {
  local arguments=()
  if ! user_names_kokkos "$@"; then
    build_host_kokkos
    arguments+=(-DKokkos_ROOT="$host_kokkos" -DKokkosKernels_ROOT="$host_kokkos")
  fi
  if [ ! -f "$root/build/CMakeCache.txt" ] && command -v ninja >/dev/null; then
    arguments+=(-G Ninja)
  fi
  quietly "$root/build/configure.log" cmake -S "$root" -B "$root/build" "${arguments[@]}" "$@"
}
