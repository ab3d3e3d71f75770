#!/usr/bin/env bash
# Starts a one-node Slurm on loopback, and lets a job be signalled, requeued and finished there.
# It then runs the jobs of the coupled examples: slurm.sh JOB_SCRIPT BUILD_FOLDER
set -euo pipefail
script=$1
export TALWEG_BUILD=$2
source "$(dirname "$0")/slurm_common.sh"

# Below the range that the system hands out.
port=$((20000 + $$ % 5000 * 2))
configure_slurm "$TALWEG_BUILD/examples/pinn_poisson" <<END
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
END
start slurmctld slurmctld -D
start slurmd slurmd -D -N localhost
await 60 is_idle

flags=(--hidden "16,16" --steps 6000)
job=$(sbatch --parsable "$script" "${flags[@]}")
await 60 grep ^500, "run-$job/history.csv"
scancel --signal=USR1 "$job"
await 60 grep status=interrupted "slurm-$job.out"
await 120 is_in COMPLETED
requeued=$job
grep -q "resumed from run-$job/step_" "slurm-$job.out"
scontrol show job "$job" | grep -q Restarts=1

job=$(sbatch --parsable "$script" "${flags[@]}")
await 120 is_in COMPLETED
cat "slurm-$requeued.out"
"$TALWEG_BUILD/talweg" diff "run-$requeued/step_6000.h5" "run-$job/step_6000.h5"

options="method=lbfgs objective_share=0.05"
job=$(sbatch --parsable "$(dirname "$script")/../coupled/invert.sbatch" "$options")
await 150 grep -r "The result is in" --include='slurm-*.out' .
"$TALWEG_BUILD/talweg" status run | grep "status=converged"
"$TALWEG_BUILD/examples/rays_in_process" "$options" in_process.h5 |
  grep "evaluations=$(($("$TALWEG_BUILD/talweg" status run --get evaluation) - 1)) "
"$TALWEG_BUILD/talweg" export run coupled.safetensors
"$TALWEG_BUILD/talweg" export in_process.h5 in_process.safetensors
cmp coupled.safetensors in_process.safetensors

mkdir circuit
cd circuit
TALWEG=$TALWEG_BUILD/talweg "$(dirname "$script")/../coupled/circuit/calibrate.sh" slurm | grep "status=converged"
