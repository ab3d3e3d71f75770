#!/usr/bin/env bash
# Builds the library and one example, and trains a physics-informed network with Adam and with
# K-FAC. Each starts on 2 ranks, stops half way, and resumes on 3. Arguments go to CMake.
set -euo pipefail
source "$(dirname "$0")/lib/configure.sh"

to_install=$(missing_packages "${example_packages[@]}")
say "this demo will:"
[ -z "$to_install" ] || say "  install with apt-get, as root: ${to_install//$'\n'/ }"
user_names_kokkos "$@" || say "  build Kokkos from Debian's sources into $cache, unless it is there"
say "  build the library and pinn_poisson into $root/build, and run that"

install_packages "${example_packages[@]}"
configure -DTALWEG_ENABLE_EXAMPLES=ON "$@"
cmake --build "$root/build" -j "$jobs" --target pinn_poisson
allow_local_mpi
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}
runs=$root/build/demo
rm -rf "$runs"

# train METHOD STEPS
train() {
  local program=("$root/build/examples/pinn_poisson" --method "$1" --checkpoint "$runs/$1")
  say "$1 on 2 ranks, stopping at step $(($2 / 2))"
  mpirun -n 2 "${program[@]}" --steps $(($2 / 2))
  say "$1 on 3 ranks, resuming up to step $2"
  mpirun -n 3 "${program[@]}" --steps "$2"
}

train adam 10000
train kfac 2000

say "the histories and checkpoints are in $runs"
printf '\n%-6s %7s %8s %10s\n' method steps seconds "RMS error"
for method in adam kfac; do
  tail -n 1 "$runs/$method/history.csv" |
    awk -F, -v method="$method" '{ printf "%-6s %7d %8.1f %10.1e\n", method, $1, $2, $4 }'
done
