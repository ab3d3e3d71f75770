#!/usr/bin/env bash
# Builds Talweg and runs every test. Arguments go to CMake.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

"$root/scripts/build.sh" "$@"
ctest --test-dir "$root/build" --output-on-failure --no-tests=error -j "$jobs"
"$root/scripts/test_python.sh" "$@"
