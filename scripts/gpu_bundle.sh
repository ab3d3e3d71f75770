#!/usr/bin/env bash
# Builds the tests and the element-wise benchmark for an H100 (sm_90), without MPI, HDF5 or LAPACK,
# into build-bundle/bundle. Copy that folder to a GPU machine, and start its run.sh.
#
#   Kokkos_ROOT  a static CUDA Kokkos for sm_90; without one, Kokkos 3.4 is built with CUDA 12.1
set -euo pipefail
source "$(dirname "$0")/lib/cuda.sh"

install_packages g++ cmake ninja-build xz-utils libgtest-dev libgmock-dev libbenchmark-dev \
  nlohmann-json3-dev
build=$root/build-bundle
bundle=$build/bundle
if [ -n "${Kokkos_ROOT:-}" ]; then
  cuda_flags=(-DCMAKE_CXX_COMPILER="$Kokkos_ROOT/bin/nvcc_wrapper")
else
  prepare_cuda
  Kokkos_ROOT=$cache/kokkos-bundle
  build_cuda_kokkos "$Kokkos_ROOT" -DBUILD_SHARED_LIBS=OFF
  # Kokkos 3.4 knows nothing newer than sm_86, and treats sm_90 as it does sm_80.
  sed -i 's/sm_80/sm_90/g' "$Kokkos_ROOT"/lib/cmake/Kokkos/*.cmake
fi

say "building the bundle"
quietly "$build/configure.log" cmake -S "$root" -B "$build" -G Ninja "${cuda_flags[@]}" \
  -DKokkos_ROOT="$Kokkos_ROOT" -DTALWEG_ENABLE_MPI=OFF -DTALWEG_ENABLE_HDF5=OFF \
  -DTALWEG_ENABLE_LAPACK=OFF -DTALWEG_ENABLE_TESTS=ON -DTALWEG_ENABLE_BENCHMARKS=ON \
  -DTALWEG_TEST_FILES=. -DCMAKE_SKIP_RPATH=ON -DCMAKE_UNITY_BUILD=ON "$@"
cmake --build "$build" -j "$jobs" --target unit_tests elementwise_benchmark

rm -rf "$bundle"
mkdir -p "$bundle"/{docs,lib,perf_tests,unit_tests/reference}
strip -o "$bundle/unit_tests/unit_tests" "$build/unit_tests/unit_tests"
strip -o "$bundle/perf_tests/elementwise_benchmark" "$build/perf_tests/elementwise_benchmark"
cp "$root"/docs/options.md "$bundle/docs"
cp "$root"/unit_tests/reference/*.json "$bundle/unit_tests/reference"
cp "$root"/perf_tests/{elementwise,workloads}.py "$bundle/perf_tests"
cp "$root"/scripts/lib/run_bundle.sh "$bundle/run.sh"
{ ldd "$bundle/perf_tests/elementwise_benchmark" || true; } | awk '/libbenchmark/ { print $3 }' |
  xargs -r cp -t "$bundle/lib"
size=$(du -sm "$bundle" | cut -f1)
[ "$size" -lt 60 ] || die "$bundle has $size MiB, and should have under 60"
say "$bundle has $size MiB"
