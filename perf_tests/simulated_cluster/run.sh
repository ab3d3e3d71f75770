#!/usr/bin/env bash
# Simulates steps on many ranks with SimGrid, and prints them beside the model in docs/ranks.md.
# Run scripts/build.sh first, for its Kokkos. The arguments are rank counts, up to 4,096.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
source "$here/../../scripts/lib/common.sh"

install_packages libsimgrid-dev
build=$root/build-simgrid
quietly "$build/configure.log" cmake -S "$here" -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=Release \
  -DKokkos_ROOT="${Kokkos_ROOT:-$cache/kokkos-openmp}"
quietly "$build/build.log" cmake --build "$build" -j "$jobs"
export OMP_NUM_THREADS=1 OMP_PROC_BIND=false

# simulate RANKS COUNTS_COMPUTATION CASE SIDE: MPICH's algorithms, on a network without TCP's effects.
simulate() {
  smpirun -np "$1" -platform "$here/cluster.xml" -no-privatize --log=root.thresh:error \
    --cfg=smpi/coll-selector:mpich --cfg=network/model:CM02 --cfg=network/crosstraffic:0 \
    --cfg=network/TCP-gamma:0 --cfg=smpi/host-speed:1Gf --cfg=smpi/wtime:0 \
    --cfg=smpi/simulate-computation:"$2" "$build/libstep_time.so" "$3" "$4"
}

[ $# -gt 0 ] || set -- 16 128 1024
echo "| Case | Ranks | Allreduces | Messages | Model | One rank's work | Efficiency |"
for name in lbfgs adamw shampoo sharded; do
  # The messages of boxes do not depend on their size, so small ones stand in for 10⁶ unknowns.
  side=32 bytes=0
  [ $name != sharded ] || side=1000 bytes=4000000
  read -r work _ < <(simulate 1 yes $name 1000)
  for ranks in "$@"; do
    simulate "$ranks" no $name $side | awk -v name=$name -v p="$ranks" -v work="$work" -v n=$bytes '{
      model = $2 * log(p) / log(2) * 2e-6 + (n > 0) * 2 * (p - 1) * (2e-6 + n / p / 1e10)
      efficiency = n > 0 ? "" : sprintf("%.1f%%", 100 * work / (work + $1))
      printf "| %s | %d | %.1f | %.0f µs | %.0f µs | %.2f ms | %s |\n",
        name, p, $2, 1e6 * $1, 1e6 * model, 1e3 * work, efficiency }'
  done
done
