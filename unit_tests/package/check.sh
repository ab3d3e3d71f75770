#!/usr/bin/env bash
# Builds and runs a simulation outside the checkout: check.sh installed|fetched BUILD CMAKE_ARGUMENT...
set -euo pipefail
route=$1 build=$2
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$root/unit_tests/package" simulation

cached() { sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"; }
cmake=$(cached CMAKE_COMMAND)

run_simulation() {
  "$cmake" -S simulation -B user -DCMAKE_CXX_COMPILER="$(cached CMAKE_CXX_COMPILER)" "$@"
  "$cmake" --build user -j "$(getconf _NPROCESSORS_ONLN)"
  "$(cached CMAKE_CTEST_COMMAND)" --test-dir user --output-on-failure --no-tests=error
}

if [ "$route" = fetched ]; then
  git init -q -b main origin
  cp -r "$root"/{CMakeLists.txt,cmake,include,src} origin
  git -C origin add .
  git -C origin -c user.name=test -c user.email=test@localhost commit -qm "The library"
  run_simulation -DTALWEG_GIT_URL="file://$work/origin" "${@:3}"
  exit
fi

"$cmake" --install "$build" --prefix "$work/first"
mv first moved
moved/bin/talweg methods soap | grep -F precondition_frequency
fortran=$(cached TALWEG_ENABLE_FORTRAN)
run_simulation -DCMAKE_PREFIX_PATH="$work/moved" -DWITH_FORTRAN="$fortran" "${@:3}"

libraries=$work/moved/$(cached CMAKE_INSTALL_LIBDIR)
read -ra flags <<<"$(PKG_CONFIG_PATH=$libraries/pkgconfig pkg-config --cflags --libs talweg) $(cached CMAKE_C_FLAGS)"
compiler=("$(cached CMAKE_C_COMPILER)")
# Clang links the sanitizers' support for C++ only as a C++ driver.
[[ ${flags[*]} != *-fsanitize* ]] || compiler=("$(cached CMAKE_CXX_COMPILER)" -x c)
"${compiler[@]}" "$root/examples/fit_curve.c" -x none "${flags[@]}" -lm -o fit_curve
./fit_curve | grep converged=1

if [ -f "$libraries/libtalweg.so" ]; then
  readelf -d "$libraries/libtalweg.so" | grep 'SONAME.*libtalweg\.so\.[0-9]'
  nm -DC --defined-only "$libraries/libtalweg.so" | cut -d' ' -f3- >symbols.txt
  grep -q '^talweg::Optimizer::step' symbols.txt
  # Clang's UBSan compares the types of functions across libraries, so it exports them.
  [[ ${flags[*]} != *-fsanitize* ]] || sed -i -E '/^typeinfo (name )?for .*\)$/d' symbols.txt
  # Kokkos's own symbols stay visible, so that a program has each of them once.
  if grep -vE '^talweg(_[a-z_]+$|::)|for talweg::Error|Kokkos|desul|^_*[a-z_.]+$' symbols.txt ||
    grep -E '^talweg::(detail|c)::' symbols.txt; then
    echo "the library exports these, which are not public" >&2
    exit 1
  fi
fi
