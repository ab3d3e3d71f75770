#!/usr/bin/env bash
# Makes four hosts in network namespaces, each with its own name and local disk, under one Slurm.
# Jobs run there over TCP, and one loses a node in mid save and is requeued onto the other three:
# four_hosts.sh BUILD_FOLDER
#
# LAUNCHER replaces srun, for an MPI that Slurm cannot start.
set -euo pipefail
build=$1
source "$(dirname "$0")/slurm_common.sh"
space=talweg-$$
ip netns add "$space-head" 2>/dev/null || skip "it needs iproute2, and leave to make network namespaces"

power_off() { ip netns pids "$space-$1" | xargs -r kill -KILL; }

remove_hosts() {
  for host in head node{1..4}; do
    power_off "$host" 2>/dev/null || true
    ip netns delete "$space-$host" 2>/dev/null || true
  done
}
trap 'finish remove_hosts' EXIT

# The addresses are those set aside for documentation, on a bridge that nothing else can reach.
on_head() { ip netns exec "$space-head" "$@"; }
on_head ip link add switch type bridge
on_head ip address add 192.0.2.9/24 dev switch
on_head ip link set switch up
on_head ip link set lo up
printf '127.0.0.1 localhost\n192.0.2.9 head\n' >hosts
mkdir local
for n in 1 2 3 4; do
  ip netns add "$space-node$n"
  on_head ip link add "port$n" type veth peer name eth0 netns "$space-node$n"
  on_head ip link set "port$n" master switch up
  ip -n "$space-node$n" address add "192.0.2.$n/24" dev eth0
  ip -n "$space-node$n" link set eth0 up
  ip -n "$space-node$n" link set lo up
  echo "192.0.2.$n node$n" >>hosts
done

# boot HOST COMMAND...
boot() {
  # shellcheck disable=SC2016
  exec nsenter --net="/run/netns/$space-$1" unshare --uts --ipc --mount sh -ec \
    'hostname "$0"; mount --bind hosts /etc/hosts; mount -t tmpfs disk local
     mount -t tmpfs memory /dev/shm; exec "$@"' "$@"
}

sbatch() { (boot head sbatch "$@"); }
scancel() { (boot head scancel "$@"); }
scontrol() { (boot head scontrol "$@"); }
sinfo() { (boot head sinfo "$@"); }

configure_slurm "$build/examples/torsion" <<END
SlurmctldHost=head(192.0.2.9)
SlurmdTimeout=10
TCPTimeout=1
MessageTimeout=4
KillWait=1
TmpFS=$work/local
NodeName=node[1-4] CPUs=1
END
start slurmctld boot head slurmctld -D
for n in 1 2 3 4; do start "node$n" boot "node$n" slurmd -D; done
await 60 is_idle

export OMP_NUM_THREADS=1 OMPI_MCA_btl=self,tcp OMPI_MCA_mpi_yield_when_idle=1 PMIX_MCA_gds=hash
launch=${LAUNCHER:-srun}
submit() { job=$(sbatch --parsable --nodes=3-4 --ntasks-per-node=1 --requeue --open-mode=append --wrap "$1"); }

submit "srun hostname && for folder in shared local; do
  $launch $build/examples/torsion --checkpoint \$folder/torsion; done"
await 120 is_in COMPLETED
cat "slurm-$job.out"
[ "$(grep -c '^node[1-4]$' "slurm-$job.out")" = 4 ]
[ "$(grep -c 'status=converged.* ranks=4' "slurm-$job.out")" = 2 ]
[ "$(grep -c 'rank 1 cannot reach the file' "slurm-$job.out")" = 1 ]
"$build/talweg" verify shared/torsion/*.h5

# The program compares what it has resumed with a replay. It saves forever, until it is requeued.
submit "$launch $build/unit_tests/doomed_run shared/run \$((SLURM_RESTART_COUNT + 0 > 0 ? 3 : 1000000)) &&
  echo nodes=\$SLURM_NNODES"

is_frozen_in_mid_save() {
  local ranks
  ranks=$(ip netns pids "$space-node4" | xargs ps -o pid=,comm= -p | awk '$2 == "doomed_run" { print $1 }')
  compgen -G 'shared/run/*.h5' && kill -STOP "$ranks" && sleep 0.5 || return 1
  compgen -G 'shared/run/*.tmp' || { kill -CONT "$ranks" && false; }
}
await 60 is_frozen_in_mid_save
on_head ip link set port4 down
power_off node4
await 180 is_in COMPLETED
cat "slurm-$job.out"
scontrol show job "$job" | grep -q Restarts=1
grep -q '^resumed=[1-9]' "slurm-$job.out"
grep -qx nodes=3 "slurm-$job.out"
[ "$(find shared/run -type f | wc -l)" = 1 ]
"$build/talweg" verify shared/run/*.h5
