# shellcheck shell=bash
# Builds Kokkos and Kokkos Kernels into the cache, from Debian's trilinos source package.
# Debian's binaries of them have the Serial back end only.

source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

kokkos_source=$cache/trilinos-source

# Uses private lists, so the machine's apt set-up needs no deb-src entry and is left as it is.
download_trilinos() {
  local work=$1
  mkdir -p "$work/lists/partial" "$work/cache" "$work/parts"
  local file
  for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.list; do
    [ ! -f "$file" ] || sed -n 's/^[[:space:]]*deb[[:space:]]/deb-src /p' "$file"
  done >"$work/sources.list"
  for file in /etc/apt/sources.list.d/*.sources; do
    [ ! -f "$file" ] || sed 's/^Types:.*/Types: deb-src/' "$file" >"$work/parts/${file##*/}"
  done
  # Third-party sources often publish no source index; the download below is the real check.
  private_apt "$work" update || true
  (cd "$work" && private_apt "$work" source --download-only trilinos)
}

fetch_kokkos_source() {
  [ ! -d "$kokkos_source" ] || return 0
  has_apt || die "no Kokkos was named. Install Kokkos and Kokkos Kernels, for example with
  spack install kokkos-kernels+blas ^kokkos+openmp    or    conda install -c conda-forge kokkos
and list their prefixes in CMAKE_PREFIX_PATH."
  say "downloading the Kokkos sources (the trilinos source package)"
  local work=$cache/trilinos-download
  rm -rf "$work"
  quietly "$cache/logs/trilinos.log" download_trilinos "$work"
  mkdir "$work/unpacked"
  tar -xf "$work"/trilinos_*.orig.tar.* -C "$work/unpacked" --strip-components=2 \
    --wildcards --no-wildcards-match-slash '*/packages/kokkos' '*/packages/kokkos-kernels'
  mv "$work/unpacked" "$kokkos_source"
  rm -rf "$work"
}

# install_cmake_project SOURCE PREFIX CMAKE_ARGUMENT...
install_cmake_project() {
  local source=$1 prefix=$2
  shift 2
  local build=$prefix-build
  rm -rf "$build"
  cmake -S "$source" -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_STANDARD=17 \
    -DCMAKE_CXX_EXTENSIONS=OFF -DBUILD_SHARED_LIBS=ON -DCMAKE_INSTALL_PREFIX="$prefix" \
    -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_INSTALL_RPATH="$prefix/lib" -DCMAKE_PREFIX_PATH="$prefix" \
    "$@" &&
    cmake --build "$build" -j "$jobs" --target install &&
    rm -rf "$build"
}

# build_kokkos PREFIX CMAKE_ARGUMENT...: both libraries get every argument and ignore the other's.
# The prefix is rebuilt when the arguments change.
build_kokkos() {
  local prefix=$1
  shift
  local stamp=$prefix/arguments.txt
  [ "$(cat "$stamp" 2>/dev/null)" != "$*" ] || return 0
  fetch_kokkos_source
  say "building Kokkos and Kokkos Kernels into $prefix"
  rm -rf "$prefix"
  quietly "$cache/logs/kokkos.log" install_cmake_project "$kokkos_source/kokkos" "$prefix" \
    -DKokkos_ENABLE_SERIAL=ON "$@"
  quietly "$cache/logs/kokkos-kernels.log" install_cmake_project "$kokkos_source/kokkos-kernels" \
    "$prefix" -DKokkosKernels_ADD_DEFAULT_ETI=OFF "$@"
  printf '%s\n' "$*" >"$stamp"
}
