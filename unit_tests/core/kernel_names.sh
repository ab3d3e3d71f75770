#!/usr/bin/env bash
# No two files launch kernels whose functors have the same name: kernel_names.sh OBJECT...
#
# SYCL looks a kernel up by that name, and would run one file's kernel in place of the other's. The
# linker does not object, because each is private to its file.
set -euo pipefail

# The instances of queue_kernel that are private to a file, once for each file that has them.
private_kernels() {
  for object in "$@"; do
    nm --defined-only "$object" |
      awk '$2 == "t" && $3 ~ /^_ZN6talweg6detail12queue_kernel/ { sub(/\..*/, "", $3); print $3 }' |
      sort -u
  done
}

clashes() { private_kernels "$@" | sort | uniq -d | c++filt; }

if [ "$(clashes "$@" "$@" | wc -l)" -lt 50 ]; then
  echo "the check is blind: it misses the clashes in two copies of the library" >&2
  exit 1
fi
found=$(clashes "$@")
if [ -n "$found" ]; then
  printf 'two files launch a kernel of this name; rename one functor:\n%s\n' "$found" >&2
  exit 1
fi
