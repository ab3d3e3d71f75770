#!/usr/bin/env bash
# Kills a saving run again and again, and expects each next one to resume from no earlier step:
# kill.sh at_every_call|at_random DOOMED_RUN MPIEXEC NUMPROC_FLAG [KILLS]
set -euo pipefail
check=$1 program=$2 mpiexec=("$3" "$4") kills=${5:-20}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export OMP_NUM_THREADS=1 OMPI_MCA_odls_base_sigkill_timeout=0
reached=0

# attempt RANKS ARGUMENT...: succeeds if the run survived.
attempt() {
  local status=0 resumed
  "${mpiexec[@]}" "$1" "$program" "$work/run" "${@:2}" >"$work/output" 2>&1 || status=$?
  resumed=$(sed -n 's/^resumed=//p' "$work/output")
  if [ -z "$resumed" ] || [ "$resumed" -lt "$reached" ]; then
    cat "$work/output"
    echo "lost the checkpoint of step $reached before: $*" >&2
    exit 1
  fi
  reached=$resumed
  return "$status"
}

attempt 1 1
reached=1
case $check in
  at_every_call)
    call=0
    until attempt 1 1 call "$call"; do call=$((call + 1)); done
    echo "killed at each of the $call calls of a save"
    [ "$call" -ge 10 ]
    ;;
  at_random)
    RANDOM=1
    for ((kill = 0; kill < kills; ++kill)); do
      if attempt $((1 + RANDOM % 3)) 1000000 microseconds $((1000 + RANDOM * 2)); then exit 1; fi
    done
    echo "killed $kills times on the way to step $reached"
    ;;
  *) exit 2 ;;
esac
attempt 2 1
[ "$(ls "$work/run")" = "step_$((reached + 1)).h5" ]
