#!/usr/bin/env bash
# Builds the tests and the benchmarks for an NVIDIA GPU, on a machine that needs none, into
# build-bundle/bundle. Copy that folder to the GPU's machine, and start its run.sh. The build has no
# MPI, HDF5 or LAPACK, and its arguments go to CMake.
#
#   TALWEG_CUDA       the toolkit's version, which the other machine's driver must support (13.0),
#                     or "none" for a bundle that runs on the host, to try it out
#   TALWEG_CUDA_ARCH  the GPU's compute capability (90, an H100 or H200)
#   TALWEG_KOKKOS     a source tree of Kokkos 4.7 or later, in place of 3.4, whose team kernels ask
#                     for the least L1 cache and so bias the timings
set -euo pipefail
source "$(dirname "$0")/lib/cuda.sh"

install_packages g++ cmake ninja-build xz-utils libgtest-dev libgmock-dev libbenchmark-dev \
  libcli11-dev nlohmann-json3-dev
build=$root/build-bundle
bundle=$build/bundle
version=${TALWEG_CUDA:-13.0}
architecture=${TALWEG_CUDA_ARCH:-90}
source=${TALWEG_KOKKOS:+$(realpath -m "$TALWEG_KOKKOS")}
[ -z "$source" ] || [ -f "$source/cmake/kokkos_arch.cmake" ] || die "$source is no source tree of Kokkos"
cuda_flags=()
[ "$version" = none ] || prepare_cuda "$version" "$architecture"
Kokkos_ROOT=$cache/kokkos-bundle-$version-sm$architecture
if [ -n "$source" ]; then
  Kokkos_ROOT+=-$({ echo "$source" && cat "$source/CMakeLists.txt"; } | cksum | cut -d' ' -f1)
fi
build_kokkos_for_bundle "$Kokkos_ROOT" "$version" "$architecture" "$source"

say "building the bundle"
grep -qsF "=$Kokkos_ROOT/" "$build/CMakeCache.txt" || rm -rf "$build"
quietly "$build/configure.log" cmake -S "$root" -B "$build" -G Ninja "${cuda_flags[@]}" \
  -DKokkos_ROOT="$Kokkos_ROOT" -DTALWEG_ENABLE_MPI=OFF -DTALWEG_ENABLE_HDF5=OFF \
  -DTALWEG_ENABLE_LAPACK=OFF -DTALWEG_ENABLE_TESTS=ON -DTALWEG_ENABLE_BENCHMARKS=ON \
  -DTALWEG_TEST_FILES=. -DCMAKE_SKIP_RPATH=ON "$@"
cmake --build "$build" -j "$jobs" --target unit_tests families_benchmark

rm -rf "$bundle"
mkdir -p "$bundle"/{docs,lib,perf_tests,unit_tests/reference}
for program in unit_tests/unit_tests perf_tests/families_benchmark; do
  strip -o "$bundle/$program" "$build/$program"
done
cp "$root"/docs/options.md "$bundle/docs"
cp "$root"/unit_tests/reference/*.json "$bundle/unit_tests/reference"
cp "$root"/perf_tests/{families,matrix,workloads}.py "$bundle/perf_tests"
cp "$root"/scripts/lib/run_bundle.sh "$bundle/run.sh"
{ ldd "$bundle/perf_tests/families_benchmark" || true; } | awk '/libbenchmark/ { print $3 }' |
  xargs -r cp -t "$bundle/lib"
size=$(du -sm "$bundle" | cut -f1)
[ "$size" -lt 60 ] || die "$bundle has $size MiB, and should have under 60"
say "$bundle has $size MiB"
