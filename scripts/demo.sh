#!/usr/bin/env bash
# Builds the library and two examples. It then trains two physics-informed networks on 2 ranks, each
# with Adam and with the method that suits it, and plots their errors. Arguments go to CMake.
set -euo pipefail
source "$(dirname "$0")/lib/configure.sh"

packages=("${example_packages[@]}")
command -v gnuplot >/dev/null || packages+=(gnuplot-nox)
to_install=$(missing_packages "${packages[@]}")
say "this demo will:"
[ -z "$to_install" ] || say "  install with apt-get, as root: ${to_install//$'\n'/ }"
user_names_kokkos "$@" || say "  build Kokkos from Debian's sources into $cache, unless it is there"
say "  build the library and two examples into $root/build, and run those for under a minute"

install_packages "${packages[@]}"
command -v gnuplot >/dev/null || die "the demo draws with gnuplot; install that first"
configure -DTALWEG_ENABLE_EXAMPLES=ON "$@"
cmake --build "$root/build" -j "$jobs" --target pinn_poisson pinn_burgers
allow_local_mpi
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}
runs=$root/build/demo
rm -rf "$runs"

# train RANKS PROBLEM METHOD STEPS [FLAG...]
train() {
  say "$2 with $3 on $1 ranks, up to step $4"
  mpirun -n "$1" "$root/build/examples/pinn_$2" --method "$3" --steps "$4" \
    --checkpoint "$runs/$2_$3" "${@:5}"
}

train 2 burgers adam 10000 --log-every 100
train 2 burgers soap 3000 --log-every 100 --options decay_steps=3000
train 2 poisson adam 10000 --log-every 100
train 2 poisson gauss_newton 990 --log-every 10
train 3 poisson gauss_newton 1000 --log-every 10 # resumes from the checkpoint of the 2 ranks

cd "$runs"
printf '\n%-21s %7s %8s %16s\n' run steps seconds "least RMS error"
for history in */history.csv; do
  awk -F, -v run="${history%/*}" '
    NR == 2 || $4 < least { least = $4 }
    END { printf "%-21s %7d %8.1f %16.1e\n", run, $1, $2, least }' "$history"
done
gnuplot "$root/scripts/lib/demo.gp"
echo
say "that plot is also $runs/errors.png, beside the histories and the checkpoints"
