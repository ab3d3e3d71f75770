#!/usr/bin/env bash
# The mock device catches mistakes that a host back end forgives: planted.sh PROGRAM
set -uo pipefail
ulimit -c 0
program=$1

TALWEG_TEST_DEVICE=strict "$program" none || exit 1
for mistake in missing_fence host_read; do
  "$program" "$mistake" || exit 1
  if TALWEG_TEST_DEVICE=strict "$program" "$mistake"; then
    echo "the mock device has missed the $mistake" >&2
    exit 1
  fi
done
