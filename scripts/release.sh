#!/usr/bin/env bash
# Writes the source archive of the last commit, and its checksum, into a folder:
#
#   scripts/release.sh FOLDER
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

[ $# -eq 1 ] || die "name the folder for the archive"
version=$(git -C "$root" show HEAD:CMakeLists.txt | sed -n 's/^project(Talweg VERSION \([0-9.]*\).*/\1/p')
archive=talweg-$version.tar.gz
mkdir -p "$1"
cd "$1"
git -C "$root" archive --format=tar.gz --prefix="talweg-$version/" HEAD >"$archive"
sha256sum "$archive" >"$archive.sha256"
say "wrote $PWD/$archive and $archive.sha256"
