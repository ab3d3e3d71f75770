#!/usr/bin/env bash
# Provides what a wheel's build needs and the user has not named, given CMake's arguments. If that
# includes Kokkos, it prints the prefix.
set -euo pipefail
source "$(dirname "$0")/configure.sh"

if user_names_kokkos "$@"; then
  exit 0
fi
{
  packages=(g++ cmake ninja-build xz-utils libopenblas-openmp-dev libcli11-dev nlohmann-json3-dev libzip-dev libcsv-dev)
  if [[ $* != *-DMPI_* && -z ${MPI_HOME:-} ]]; then
    packages+=(libopenmpi-dev openmpi-bin libhdf5-openmpi-dev)
  elif [[ $* != *-DHDF5_ROOT* && -z ${HDF5_ROOT:-} ]]; then
    packages+=(libhdf5-dev)
  fi
  [[ $* != *-DPython_EXECUTABLE=/usr/bin/* ]] || packages+=(python3-dev)
  # pip hides a prompt for a password, and nobody expects it to ask for one.
  lacking=$(missing_packages "${packages[@]}" | xargs)
  [ -z "$lacking" ] || [ "$(id -u)" -eq 0 ] ||
    die "building Talweg needs some packages. Install them, and then run pip again:
  sudo apt-get install $lacking"
  install_packages "${packages[@]}"
  build_host_kokkos
  fetch_kokkos_source
  cp "$kokkos_source/kokkos/LICENSE" "$host_kokkos"
} >&2
echo "$host_kokkos"
