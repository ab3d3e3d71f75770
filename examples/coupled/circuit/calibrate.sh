#!/usr/bin/env bash
# Fits five parameters of a solar cell to its curve, through ngspice, and prints their error bars.
#
#   calibrate.sh          on this machine, with a simulation on each core
#   calibrate.sh slurm    with a job array for each round
#
# The run goes into the folder "run". If anything is killed, start the script again.
set -euo pipefail
here=${CIRCUIT:-$(cd "$(dirname "$0")" && pwd)}
export CIRCUIT=$here  # Slurm runs a copy of this script
talweg=${TALWEG:-talweg}

# Runs one point, unless that has been done, and hands in the result.
run_point() {
  local folder=run/points/$1
  local answer=(--residuals "$folder/simulated.txt:voltage" --data "$here/measured.csv:voltage" --deviations 0.0005)
  [ -e "$folder/done" ] || (cd "$folder" && ngspice -n -b cell.cir >ngspice.log 2>&1 && touch "done") || answer=(--objective nan)
  # The codes 3 and 4 say that the run has ended.
  "$talweg" step run --alone --point "$1" "${answer[@]}" >/dev/null || [ $? -gt 2 ]
}

if [ "${1:-}" = point ]; then
  shift $((1 + ${SLURM_ARRAY_TASK_ID:-0}))
  run_point "$1"
  exit
fi

"$talweg" init run --options method=gauss_newton --parameter "cell=$here/start.csv" \
  --template "$here/cell.cir.template" --batch 8
while [ "$("$talweg" status run --get status)" = running ]; do
  mapfile -t points < <("$talweg" status run --get points)
  if [ "${1:-}" = slurm ]; then
    sbatch --wait --quiet --time=5 --output=run/slurm.log --open-mode=append \
      --array="0-$((${#points[@]} - 1))" "$here/calibrate.sh" point "${points[@]}"
  else
    printf '%s\n' "${points[@]}" | xargs -P "$(nproc)" -n 1 "$here/calibrate.sh" point
  fi
done
"$talweg" status run
