#!/usr/bin/env bash
# Trains until it is done, however many time limits that takes. From the top of the checkout:
#
#   sbatch --account=A --partition=P examples/slurm/pinn_poisson.sbatch [FLAG...]
#
# Slurm signals the ranks before the limit, perhaps a minute earlier than asked. They save one step
# and end, and the job goes back into the queue. It may come back on another number of ranks.
#
#SBATCH --job-name=pinn_poisson
#SBATCH --ntasks=2
#SBATCH --cpus-per-task=1
#SBATCH --time=00:30:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

program=${TALWEG_BUILD:-build}/examples/pinn_poisson
run=run-$SLURM_JOB_ID # a job keeps its id when it is requeued
export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK # from 22.05 to 23.02, srun does not inherit it

mkdir -p "$run"
srun --kill-on-bad-exit "$program" --method soap --checkpoint "$run" "$@" | tee "$run/last.txt"

# Reaching the limit does not requeue a job by itself. After an error, the script has ended above.
if grep -q status=interrupted "$run/last.txt"; then
  scontrol requeue "$SLURM_JOB_ID"
fi
