# shellcheck shell=bash
# What the tests that start a Slurm of their own have in common. It leaves the shell in a new folder.

export PATH=$PATH:/usr/sbin
skip() { echo "skipped: $*" && exit 77; }
for tool in munged slurmctld slurmd sbatch; do
  command -v $tool >/dev/null || skip "$tool is not installed"
done
[ -z "${SLURM_JOB_ID:-}" ] || skip "this is inside a job of another Slurm"

work=$(mktemp -d)
chmod 755 "$work" # munge wants every user to reach its socket
cd "$work" || exit 1
export SLURM_CONF=$work/slurm.conf
daemons=()

# finish [COMMAND...]: runs the command once the daemons have ended.
finish() {
  local status=$?
  [ "$status" -eq 0 ] || tail -n 30 ./*.log ./*.out || true
  if [ -n "${job:-}" ] && scancel --signal=KILL --full "$job" 2>/dev/null; then sleep 1; fi
  for ((k = ${#daemons[@]} - 1; k >= 0; --k)); do
    if kill "${daemons[k]}" 2>/dev/null; then wait "${daemons[k]}" || true; fi
  done
  "$@"
  rm -rf "$work"
}
trap 'finish true' EXIT
trap 'exit 1' TERM INT

# start NAME COMMAND...
start() {
  "${@:2}" >"$1.log" 2>&1 &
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

is_idle() { [ "$(sinfo -h -o %T)" = idle ]; }
is_in() { scontrol show job "$job" | grep -q "JobState=$1"; }

# configure_slurm MPI_PROGRAM: adds the usual settings to those on its input, and starts munge.
configure_slurm() {
  local launch=pmix
  [[ $(ldd "$1") != *libmpich* ]] || launch=pmi2
  mkdir state
  cat - >slurm.conf
  cat >>slurm.conf <<END
ClusterName=test
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$work/munge.socket,cred_expire=10
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool-%n
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=$launch
MailProg=/bin/true
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
PartitionName=all Nodes=ALL Default=YES State=UP
END
  (umask 077 && head -c 128 /dev/urandom >munge.key)
  start munged munged --foreground --force --key-file=munge.key --socket="$work/munge.socket" \
    --pid-file=munged.pid --seed-file=munged.seed
  await 20 test -S munge.socket
}
