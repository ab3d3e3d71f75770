#!/usr/bin/env bash
# An inversion as a chain of jobs. Each one solves the shots, takes a step, and submits the next.
#
#   sbatch examples/coupled/invert.sbatch [OPTIONS]
#
# TALWEG_BUILD names the build folder. If a job is killed, submit the script again.
#SBATCH --job-name=invert
#SBATCH --time=5
set -euo pipefail
build=${TALWEG_BUILD:-build}
options=${1:-method=lbfgs objective_share=0.01}
solver=$build/examples/ray_solver
talweg=$build/talweg

# Repeating these two changes nothing.
"$solver" start start.bin
"$talweg" init run --options "$options" --parameter speed=start.bin:raw,float64,24x24 --bounds 1500:4500
[ "$("$talweg" status run --get status)" = running ] || exit 0

evaluation=$("$talweg" status run --get evaluation)
for shot in 0 1 2 3; do
  srun "$solver" "$shot" run/speed.bin "gradient_$shot.bin" "misfit_$shot.txt"
done

code=0
"$talweg" step run --evaluation "$evaluation" --shots 4 --objective 'misfit_*.txt' \
  --gradient 'speed=gradient_*.bin' || code=$?
case $code in
  # A job does not hand its account and its partition on by itself.
  0) sbatch ${SLURM_JOB_ACCOUNT:+"--account=$SLURM_JOB_ACCOUNT"} --partition="$SLURM_JOB_PARTITION" "$0" "$options" ;;
  3) echo "The result is in run/speed.bin." ;;
  *) exit "$code" ;;
esac
