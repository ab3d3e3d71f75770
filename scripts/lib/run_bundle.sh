#!/usr/bin/env bash
# Runs Talweg's tests on this machine's GPU, and then times it beside PyTorch. CUDA's libraries come
# from the machine or from PyTorch's wheels, and must be of the major version that built the bundle.
set -euo pipefail
cd "$(dirname "$0")"

wheels=$(python3 -c 'import glob, site
print(*(path for home in [*site.getsitepackages(), site.getusersitepackages()]
        for path in glob.glob(home + "/nvidia/*/lib")), sep=":")')
export LD_LIBRARY_PATH=$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}:/usr/local/cuda/lib64${wheels:+:$wheels}

status=0
unit_tests/unit_tests --gtest_brief=1 || status=$?
python3 perf_tests/elementwise.py --build . --device cuda
exit "$status"
