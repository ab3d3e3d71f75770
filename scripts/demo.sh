#!/usr/bin/env bash
# Builds the library and the README's program, in which a simulation trains a network. It then runs
# that with five methods, and plots their losses. Arguments go to CMake.
set -euo pipefail
source "$(dirname "$0")/lib/configure.sh"

packages=("${example_packages[@]}")
command -v gnuplot >/dev/null || packages+=(gnuplot-nox)
to_install=$(missing_packages "${packages[@]}")
say "this demo will:"
[ -z "$to_install" ] || say "  install with apt-get, as root: ${to_install//$'\n'/ }"
user_names_kokkos "$@" || say "  build Kokkos from Debian's sources into $cache, unless it is there"
say "  build the library and one example into $root/build, and run that for a few seconds"

install_packages "${packages[@]}"
command -v gnuplot >/dev/null || die "the demo draws with gnuplot; install that first"
configure -DTALWEG_ENABLE_EXAMPLES=ON "$@"
cmake --build "$root/build" -j "$jobs" --target surrogate
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1} KOKKOS_DISABLE_WARNINGS=1
runs=$root/build/demo
rm -rf "$runs"
mkdir "$runs"
cd "$runs"

for method in adam muon shampoo kfac soap; do
  printf '%-8s' "$method"
  "$root/build/examples/surrogate" "method=$method log=$method.csv" | tail -n 1
done
gnuplot "$root/scripts/lib/demo.gp"
echo
say "that plot is also $runs/losses.png, beside the logs"
