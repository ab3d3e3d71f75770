#!/usr/bin/env bash
# Runs Talweg's tests on this machine's GPU, and then times it beside PyTorch: run.sh [FOLDER]
#
# It ends within 10 minutes, and leaves summary.txt, tests.log and benchmarks.md in FOLDER, by
# default results/. CUDA's libraries come from the machine or from PyTorch's wheels, and must be of
# the major version that built the bundle. To time Meta's Shampoo and SOAP too, put a checkout of
# facebookresearch/optimizers on PYTHONPATH.
set -uo pipefail
results=$(realpath -m "${1:-results}")
cd "$(dirname "$0")" || exit
mkdir -p "$results" || exit
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT

wheels=$(python3 -c 'import glob, site
print(*(path for home in [*site.getsitepackages(), site.getusersitepackages()]
        for path in glob.glob(home + "/nvidia/*/lib")), sep=":")')
export LD_LIBRARY_PATH=$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}:/usr/local/cuda/lib64${wheels:+:$wheels}
export KOKKOS_DISABLE_WARNINGS=1 PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1

# within SECONDS NAME COMMAND... runs the command, and adds a line on how it ended to the summary.
within() {
  local limit=$1 name=$2 start=$SECONDS outcome=passed
  shift 2
  timeout --kill-after=2 "$limit" "$@" || case $? in
    124 | 137) outcome="FAILED: out of time" ;;
    *) outcome="FAILED with status $?" ;;
  esac
  printf '%-40s %4d s  %s\n' "$name" $((SECONDS - start)) "$outcome" | tee -a "$results/summary.txt" >&3
}

# A crash or a hang then costs one suite, and not the whole run.
run_suite() {
  local left=$((deadline - $(date +%s)))
  if [ "$left" -le 0 ]; then
    printf '%-40s         FAILED: no time was left\n' "$1" | tee -a "$results/summary.txt" >&3
    return
  fi
  within $((left < 120 ? left : 120)) "$1" unit_tests/unit_tests --gtest_brief=1 "--gtest_filter=$1.*" \
    >"$logs/${1//\//_}" 2>&1
}

exec 3>&1
{ nvidia-smi -L || true; } >"$results/summary.txt" 2>&1
deadline=$(($(date +%s) + 300))
if ! timeout 30 unit_tests/unit_tests --gtest_list_tests >"$logs/.list" 2>"$results/tests.log"; then
  echo "FAILED: the tests cannot start" | cat - "$results/tests.log" | tee -a "$results/summary.txt"
  exit 1
fi
export -f within run_suite
export deadline logs results
# What says most about a new GPU comes first. The contracts take longest, and come last.
sed -n 's/^\([^ ]*\)\.\( .*\)\?$/\1/p' "$logs/.list" |
  awk '{ print (/Reference$/ ? 1 : /Dense|Roots/ ? 2 : /Network/ ? 3 : /Contract$/ ? 5 : 4), $0 }' |
  sort -s -k1,1 | cut -d' ' -f2 >"$logs/.order"
# shellcheck disable=SC2016
xargs -a "$logs/.order" -P 4 -n 1 bash -c 'run_suite "$1"' -
tail -n +1 "$logs"/* >"$results/tests.log"

for family in elementwise:50 network:30 matrix:110 kfac:30 lbfgs:30; do
  within "${family#*:}" "${family%:*}" python3 perf_tests/families.py --build . "${family%:*}"
done >"$results/benchmarks.md" 2>&1
cat "$results/benchmarks.md"
echo "The results are in $results."
! grep FAILED "$results/summary.txt"
