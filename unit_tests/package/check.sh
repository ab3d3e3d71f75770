#!/usr/bin/env bash
# Installs a build, and builds and runs a program against it: check.sh CMAKE BUILD CMAKE_ARGUMENT...
set -euo pipefail
cmake=$1 build=$2
source=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$cmake" --install "$build" --prefix "$work/prefix"
"$work/prefix/bin/talweg" methods soap | grep -F precondition_frequency
"$cmake" -S "$source" -B user -DCMAKE_PREFIX_PATH="$work/prefix" "${@:3}"
"$cmake" --build user
user/simulation | grep 'steps=500 converged=1'
