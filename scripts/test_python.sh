#!/usr/bin/env bash
# Builds the wheel into build-python/, installs it into an environment in the cache, and tests the
# package and the command from outside the checkout. Arguments go to CMake.
#
#   TALWEG_TEST_TORCH=1  also runs the tests that need PyTorch, in a conda environment
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

install_packages python3-venv python3-dev
environment=$cache/python-tests
requirements=(-r "$root/unit_tests/python/requirements.txt")
[ -x "$environment/bin/pip" ] || python3 -m venv --clear "$environment"
export PATH=$environment/bin:$PATH
say "installing the tests' Python packages into $environment"
quietly "$cache/logs/pip.log" pip install --no-cache-dir "${requirements[@]}"
# Only its copy of CUTEst's problems is used.
quietly "$cache/logs/pip.log" pip install --no-cache-dir --no-deps --no-compile optiprofiler==1.3.5

say "building the wheel"
export CC=${CC:-cc} CXX=${CXX:-c++} # as in build/, so that a compiler cache serves both
settings=(-C build-dir="$root/build-python")
for argument in "$@"; do
  settings+=(-C "cmake.args=$argument")
done
wheels=$root/build-python/wheels
rm -rf "$wheels"
quietly "$cache/logs/wheel.log" pip wheel -v --no-build-isolation --no-deps -w "$wheels" "${settings[@]}" "$root"

# test_wheel PYTEST_ARGUMENT...: in the environment that is first on the PATH.
test_wheel() {
  quietly "$cache/logs/pip.log" pip install --force-reinstall --no-deps "$wheels"/talweg-*.whl
  pytest -q -p no:cacheprovider -n "$jobs" "$root/unit_tests/python" "$@"
}

allow_local_mpi
export OMP_WAIT_POLICY=passive
cd "$wheels"
test_wheel
[ -n "${TALWEG_TEST_TORCH:-}" ] || exit 0

version=$(python -c 'import sysconfig; print(sysconfig.get_python_version())')
conda_environment "$cache/python-torch" "pytorch=*=cpu_mkl*" "python=$version" pip
export PATH=$cache/python-torch/bin:$PATH
quietly "$cache/logs/pip.log" pip install --no-cache-dir "${requirements[@]}"
test_wheel -k "torch or state_dict or manuals_programs"
