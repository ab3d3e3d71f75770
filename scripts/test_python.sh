#!/usr/bin/env bash
# Builds the wheel into build-python/, installs it into an environment in the cache, and tests the
# package and the command from outside the checkout. Arguments go to CMake.
#
#   TALWEG_TEST_TORCH=1  also installs PyTorch, which takes 6 GB; without it, those tests are skipped
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

install_packages python3-venv python3-dev
environment=$cache/python-tests
requirements=(-r "$root/unit_tests/python/requirements.txt")
[ -z "${TALWEG_TEST_TORCH:-}" ] || requirements+=(torch==2.16.0)
[ -x "$environment/bin/pip" ] || python3 -m venv --clear "$environment"
export PATH=$environment/bin:$PATH
say "installing the tests' Python packages into $environment"
quietly "$cache/logs/pip.log" pip install --no-cache-dir "${requirements[@]}"

say "building the wheel"
export CC=${CC:-cc} CXX=${CXX:-c++} # as in build/, so that a compiler cache serves both
settings=(-C build-dir="$root/build-python")
for argument in "$@"; do
  settings+=(-C "cmake.args=$argument")
done
wheels=$root/build-python/wheels
rm -rf "$wheels"
quietly "$cache/logs/wheel.log" pip wheel -v --no-build-isolation --no-deps -w "$wheels" "${settings[@]}" "$root"
quietly "$cache/logs/pip.log" pip install --force-reinstall --no-deps "$wheels"/talweg-*.whl

allow_local_mpi
cd "$wheels"
pytest -q -p no:cacheprovider "$root/unit_tests/python"
