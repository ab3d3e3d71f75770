#!/usr/bin/env bash
# Within one process, the test compares ranks with one rank. This compares processes that have
# other thread counts and vector widths: same_bits.sh UNIT_TESTS
set -euo pipefail
bits() { env "${@:2}" "$1" --gtest_filter='RanksReproducible*' | grep '^bits='; }

expected=$(bits "$1" OMP_NUM_THREADS=1)
for setting in OMP_NUM_THREADS=2 TALWEG_VECTOR_WIDTH=baseline TALWEG_TEST_DEVICE=1; do
  [ "$(bits "$1" "$setting")" = "$expected" ] || { echo "other bits with $setting" && exit 1; }
done
