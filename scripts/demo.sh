#!/usr/bin/env bash
# Builds Talweg, and trains a physics-informed network on 2 ranks, stopping and resuming once.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

"$root/scripts/build.sh" "$@"
allow_local_mpi
run=$root/build/demo
rm -rf "$run"

say "training for 5,000 steps, then stopping"
mpirun -n 2 "$root/build/examples/pinn_poisson" --steps 5000 --checkpoint "$run"
say "resuming up to step 10,000; the history is $run/history.csv"
mpirun -n 2 "$root/build/examples/pinn_poisson" --steps 10000 --checkpoint "$run"
