#!/usr/bin/env bash
# Runs the examples as a user would: end_to_end.sh CHECK EXAMPLES_FOLDER MPIEXEC NUMPROC_FLAG
set -euo pipefail
check=$1 examples=$2 mpiexec=("$3" "$4")
data=/usr/share/datasets/fashion-mnist
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# last KEY: that value from the last line of the last run.
last() { tail -n 1 output.txt | sed -n "s/.*\<$1=\([0-9.eE+-]*\).*/\1/p" | grep .; }

# result KEY RANKS EXAMPLE FLAG...: runs the example for such a value.
result() {
  "${mpiexec[@]}" "$2" "$examples/$3" "${@:4}" >output.txt
  tail -n 1 output.txt >&2
  last "$1"
}

# median_error FLAG...: pinn_poisson's error over three seeds, since rounding moves any one run's.
median_error() {
  for seed in 0 1 2; do result rms_error 2 pinn_poisson --seed "$seed" "$@"; done | sort -g | sed -n 2p
}

# Takes an awk condition on numbers.
holds() {
  awk "BEGIN { exit !($1) }" || {
    echo "does not hold: $1" >&2
    exit 1
  }
}

# fails_with TEXT EXAMPLE FLAG...
fails_with() {
  if "${mpiexec[@]}" 2 "$examples/$2" "${@:3}" >output.txt 2>&1; then
    echo "should have failed: ${*:2}" >&2
    exit 1
  fi
  grep -F -- "$1" output.txt
}

needs_data() { [ -d "$data" ] || { echo "skipped: no $data" && exit 77; }; }

case $check in
  pinn_accuracy)
    error=$(median_error --method adam --steps 10000)
    holds "$error <= 2e-4"
    grep -q '^10000,' pinn_poisson_history.csv
    ;;
  pinn_soap) # each with the best of the same 15 rates and betas, tried on a fourth seed
    flags=(--hidden "16,16" --steps 2000)
    soap=$(median_error "${flags[@]}" --method soap --options "decay_steps=2000 lr=0.1 beta1=0.97 beta2=0.99")
    adam=$(median_error "${flags[@]}" --method adam --options "decay_steps=2000 lr=0.1 beta1=0.99 beta2=0.99")
    holds "$soap <= 3e-3 && 3 * $soap <= $adam"
    ;;
  pinn_kfac)
    error=$(result rms_error 2 pinn_poisson --method kfac --steps 2000)
    holds "$error <= 1e-4"
    ;;
  pinn_gauss_newton)
    error=$(median_error --method gauss_newton --steps 1000)
    holds "$error <= 1e-6"
    deep=$(result rms_error 3 pinn_poisson --method gauss_newton --hidden 8,8 --steps 300)
    holds "$deep <= 1e-3"
    ;;
  vmc)
    flags=(vmc_ising --sites 8 --rounds 50 --options decay_steps=300)
    straight=$(result energy 2 "${flags[@]}" --steps 300)
    holds "($straight + 2 / sin(atan2(0, -1) / 16)) ^ 2 < 4e-8"
    result steps 2 "${flags[@]}" --steps 120 --checkpoint run
    cp -r run moved
    [ "$(result energy 2 "${flags[@]}" --steps 300 --checkpoint run)" = "$straight" ]
    moved=$(result energy 3 "${flags[@]}" --steps 300 --checkpoint moved)
    holds "($moved - $straight) ^ 2 < 4e-8"
    ;;
  pinn_resume)
    flags=(pinn_poisson --hidden "8,8" --seed 3)
    straight=$(result rms_error 2 "${flags[@]}" --steps 600)
    result rms_error 2 "${flags[@]}" --steps 300 --checkpoint run
    cp -r run moved
    resumed=$(result rms_error 2 "${flags[@]}" --steps 600 --checkpoint run)
    [ "$resumed" = "$straight" ]
    [ "$(cut -d, -f1 run/history.csv | xargs)" = "step 250 300 500 600" ]
    moved=$(result rms_error 3 "${flags[@]}" --steps 600 --checkpoint moved)
    holds "($moved / $straight - 1) ^ 2 < 1e-12"
    ;;
  pinn_methods)
    start=$(result loss 1 pinn_poisson --steps 0)
    for method in $("$examples/pinn_poisson" --help | sed -n 's/.*tuned for it: \(.*\) (.*/\1/p' | tr -d ,); do
      loss=$(result loss 1 pinn_poisson --steps 500 --method "$method")
      holds "$loss < $start / 4"
    done
    [ -n "$loss" ]
    ;;
  burgers) # the field 0 has an error of 0.6
    flags=(pinn_burgers --method soap --hidden "20,20,20" --points 256 --log-every 20 --steps 3000)
    error=$(result rms_error 2 "${flags[@]}" --until-error 0.1)
    steps=$(tail -n 1 pinn_burgers_history.csv | cut -d, -f1)
    holds "$error <= 0.1 && $steps < 3000"
    ;;
  burgers_gauss_newton)
    flags=(pinn_burgers --method gauss_newton --hidden "10,10,10" --points 3000)
    straight=$(result rms_error 2 "${flags[@]}" --steps 1000)
    holds "$straight <= 1e-2"
    result steps 2 "${flags[@]}" --steps 302 --checkpoint run
    resumed=$(result rms_error 3 "${flags[@]}" --steps 1000 --checkpoint run)
    holds "$resumed <= 1e-2"
    ;;
  closure)
    [ -x "$examples/online_closure" ] || { echo "skipped: Fortran is off" && exit 77; }
    export OMP_NUM_THREADS=1
    straight=$(result error 2 online_closure)
    holds "$straight < 0.08 && 10 * $(last flow_with_closure) < $(last flow_without)"
    "$examples/online_closure" --steps 1000000 --checkpoint run >killed.txt &
    until compgen -G 'run/step_[2-9]00.h5' >/dev/null; do sleep 0.01 && kill -0 $!; done
    kill -KILL $!
    wait $! || true
    resumed=$(result error 3 online_closure --checkpoint run)
    grep -q 'resumed at step' output.txt
    holds "$resumed < 0.08 && 10 * $(last flow_with_closure) < $(last flow_without)"
    early=$(result error 1 online_closure --steps 40)
    result steps 2 online_closure --steps 25 --checkpoint short
    holds "($(result error 3 online_closure --steps 40 --checkpoint short) / $early - 1) ^ 2 < 1e-4"
    fails_with 'cannot take --steps x' online_closure --steps x
    ;;
  classify_accuracy)
    needs_data
    accuracy=$(result test_accuracy 2 classify_idx --data "$data" --epochs 10)
    holds "$accuracy > 0.8833"
    ;;
  classify_kfac)
    needs_data
    accuracy=$(result test_accuracy 2 classify_idx --data "$data" --method kfac --epochs 2)
    holds "$accuracy > 0.875"
    ;;
  classify_steps)
    needs_data
    result epochs 2 classify_idx --data "$data" --steps 500 --log-every 200
    [ "$(cut -d, -f1 classify_idx_history.csv | xargs)" = "step 200 400 469 500" ]
    ;;
  classify_resume)
    needs_data
    flags=(classify_idx --data "$data" --method adadelta)
    straight=$(result test_accuracy 2 "${flags[@]}" --epochs 2)
    result epochs 2 "${flags[@]}" --epochs 2 --checkpoint run --checkpoint-options deadline_seconds=0.3
    grep -q status=interrupted output.txt
    resumed=$(result test_accuracy 2 "${flags[@]}" --epochs 2 --checkpoint run)
    holds "$resumed == $straight && $resumed > 0.8"
    ;;
  torsion)
    for ranks in 1 2 3 4; do
      objective=$(result objective "$ranks" torsion --n 50)
      holds "($objective + 0.4180876320) ^ 2 < 1e-14"
    done
    [ "$(result evaluations 2 torsion --checkpoint run --stop-after 17)" = 17 ]
    objective=$(result objective 3 torsion --checkpoint run)
    grep -q 'resumed from' output.txt
    holds "($objective + 0.4180876320) ^ 2 < 1e-14"
    ;;
  torsion_newton)
    flags=(torsion --method newton)
    coarse=$(result iterations 1 "${flags[@]}" --n 25)
    fine=$(result iterations 1 "${flags[@]}" --n 100)
    holds "$fine <= $coarse + 3"
    result products 2 "${flags[@]}" --checkpoint run --stop-after 40 # in mid conjugate gradients
    objective=$(result objective 3 "${flags[@]}" --checkpoint run)
    grep -q 'resumed from' output.txt
    grep -q 'status=converged' output.txt
    holds "($objective + 0.4180876320) ^ 2 < 1e-14"
    ;;
  conductivity_newton)
    flags=(inverse_conductivity --n 20 --sources 5)
    by_lbfgs=$(result objective 1 "${flags[@]}")
    by_newton=$(result objective 4 "${flags[@]}" --method newton)
    grep -q 'ending=gradient_share' output.txt
    holds "($by_newton / $by_lbfgs - 1) ^ 2 < 1e-6"
    ;;
  conductivity)
    flags=(inverse_conductivity --n 20 --sources 5)
    error=$(result rms_error 1 "${flags[@]}")
    holds "$error < 0.05"
    grep -q 'gradient agrees' output.txt
    grep -q 'conductivity.h5:/result' conductivity.xdmf
    alone=$(result objective 1 "${flags[@]}" --options max_evaluations=8)
    result objective 3 "${flags[@]}" --groups 3 --checkpoint run --checkpoint-options deadline_seconds=1e-6
    resumed=$(result objective 4 "${flags[@]}" --options max_evaluations=8 --checkpoint run)
    holds "($resumed / $alone - 1) ^ 2 < 1e-12"
    ;;
  topology)
    compliance=$(result compliance 2 topology)
    grep -q 'Converged' output.txt
    grep -q 'volume=0.500000' output.txt
    holds "$compliance < 233.5 && $(awk -F, '$1 == 25 { print $3 }' topology_history.csv) <= 236"
    grep -q "Dimensions='20 60'>topology.h5:/density" topology.xdmf
    flags=(topology --nx 30 --ny 10 --options max_evaluations=12)
    alone=$(result compliance 1 "${flags[@]}")
    result compliance 2 "${flags[@]}" --checkpoint run --checkpoint-options deadline_seconds=1e-6
    resumed=$(result compliance 3 "${flags[@]}" --checkpoint run)
    grep -q 'resumed from' output.txt
    holds "($resumed / $alone - 1) ^ 2 < 1e-10"
    fails_with 'stiffest or lightest' topology --case heaviest
    ;;
  topology_loads)
    volume=$(result volume 1 topology --nx 30 --ny 10 --case lightest)
    grep -q 'Converged' output.txt
    [ "$(grep -c '^load. .* multiplier [1-9]' output.txt)" = 3 ]
    holds "$volume < 0.55"
    ;;
  surrogate)
    adam=$(result loss 1 surrogate method=adam)
    soap=$(result loss 1 surrogate)
    holds "$soap <= 1e-5 && 10 * $soap <= $adam"
    ;;
  c)
    "$examples/fit_curve" | grep 'converged=1 .* a=2.0000 b=1.5000 c=0.5000 a_error=[1-9].*e-05'
    ;;
  fortran)
    [ -x "$examples/torsion_fortran" ] || { echo "skipped: Fortran is off" && exit 77; }
    export OMP_NUM_THREADS=1
    straight=$(result objective 2 torsion --stop-after 30)
    result objective 2 torsion --stop-after 17 --checkpoint run
    carried_on=$(result objective 3 torsion_fortran --stop-after 30 --checkpoint run)
    grep -q 'resumed at evaluation 17' output.txt
    holds "($carried_on - $straight) ^ 2 < 4e-20"
    objective=$(result objective 4 torsion_fortran --checkpoint run)
    holds "($objective + 0.4180876320) ^ 2 < 1e-14"
    fails_with 'cannot take --n x' torsion_fortran --n x
    ;;
  bad_input)
    fails_with 'did you mean method=adam?' pinn_poisson --method adma
    fails_with 'lr=0.01' pinn_poisson --options lr=0,01
    fails_with '--until-error' pinn_poisson --until-error 0,1
    fails_with '--hidden' pinn_poisson --hidden 32,x
    fails_with 'no flag --step' pinn_poisson --step 5
    fails_with 'train-images-idx3-ubyte' classify_idx --data "$work"
    mkdir run && echo damaged >run/step_5.h5
    fails_with 'cannot load run/step_5.h5' pinn_poisson --checkpoint run
    result steps 1 pinn_poisson --steps 1 --checkpoint seeded
    fails_with 'with --seed 0' pinn_poisson --checkpoint seeded --seed 1
    ;;
  *) exit 2 ;;
esac
