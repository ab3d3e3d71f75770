#!/usr/bin/env bash
# Starts a one-node Slurm on loopback, and lets a job be signalled, requeued and finished there:
# slurm.sh JOB_SCRIPT BUILD_FOLDER
set -euo pipefail
script=$1
export TALWEG_BUILD=$2 PATH=$PATH:/usr/sbin
for tool in munged slurmctld slurmd sbatch; do
  command -v $tool >/dev/null || { echo "skipped: $tool is not installed" && exit 77; }
done
[ -z "${SLURM_JOB_ID:-}" ] || { echo "skipped: this is inside a job of another Slurm" && exit 77; }

work=$(mktemp -d)
chmod 755 "$work" # munge wants every user to reach its socket
cd "$work"
export SLURM_CONF=$work/slurm.conf
daemons=()

finish() {
  local status=$?
  [ "$status" -eq 0 ] || tail -n 30 ./*.log ./*.out || true
  if [ -n "${job:-}" ] && scancel --signal=KILL --full "$job" 2>/dev/null; then sleep 1; fi
  for ((k = ${#daemons[@]} - 1; k >= 0; --k)); do
    if kill "${daemons[k]}" 2>/dev/null; then wait "${daemons[k]}" || true; fi
  done
  rm -rf "$work"
}
trap finish EXIT
trap 'exit 1' TERM INT

start() {
  "$@" >"$1.log" 2>&1 &
  daemons+=($!)
}

# await SECONDS COMMAND...
await() {
  local deadline=$((SECONDS + $1))
  until "${@:2}" >/dev/null 2>&1; do
    [ "$SECONDS" -lt "$deadline" ] || { echo "timed out waiting for: ${*:2}" >&2 && exit 1; }
    sleep 0.1
  done
}

launch=pmix
[[ $(ldd "$TALWEG_BUILD/examples/pinn_poisson") != *libmpich* ]] || launch=pmi2

# Below the range that the system hands out.
port=$((20000 + $$ % 5000 * 2))
mkdir state spool
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$work/munge.socket,cred_expire=10
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=$launch
MailProg=/bin/true
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=localhost Default=YES State=UP
END
(umask 077 && head -c 128 /dev/urandom >munge.key)
start munged --foreground --force --key-file=munge.key --socket="$work/munge.socket" \
  --pid-file=munged.pid --seed-file=munged.seed
await 20 test -S munge.socket
start slurmctld -D
start slurmd -D -N localhost

is_idle() { [ "$(sinfo -h -o %T)" = idle ]; }
is_in() { scontrol show job "$job" | grep -q "JobState=$1"; }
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
