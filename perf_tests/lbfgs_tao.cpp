#include <petsctao.h>

#include "lbfgs_problem.hpp"

namespace perf {
namespace {

PetscErrorCode evaluate(Tao, Vec x, PetscReal* value, Vec gradient, void* problem) {
  const PetscScalar* from = nullptr;
  PetscScalar* to = nullptr;
  VecGetArrayRead(x, &from);
  VecGetArray(gradient, &to);
  *value = static_cast<Quadratic*>(problem)->evaluate(from, to);
  VecRestoreArray(gradient, &to);
  return VecRestoreArrayRead(x, &from);
}

PetscErrorCode note(Tao tao, void* problem) {
  PetscInt iteration = 0;
  const PetscErrorCode code = TaoGetIterationNumber(tao, &iteration);
  static_cast<Quadratic*>(problem)->note(iteration);
  return code;
}

}  // namespace

double tao_seconds() {
  PetscInitializeNoArguments();  // never finalized, because TAO cannot start a second time
  PetscPushErrorHandler(PetscAbortErrorHandler, nullptr);
  PetscOptionsSetValue(nullptr, "-tao_bqnls_mat_lmvm_hist_size", "10");
  Quadratic problem;
  Vec x = nullptr;
  Vec lower = nullptr;
  Vec upper = nullptr;
  for (const auto& [vector, value] :
       {std::pair{&x, 0.0}, std::pair{&lower, -bound}, std::pair{&upper, bound}}) {
    VecCreateMPI(PETSC_COMM_WORLD, static_cast<PetscInt>(problem.count), unknowns, vector);
    VecSet(*vector, value);
  }
  Tao tao = nullptr;
  TaoCreate(PETSC_COMM_WORLD, &tao);
  TaoSetType(tao, TAOBQNLS);
  TaoSetSolution(tao, x);
  TaoSetVariableBounds(tao, lower, upper);
  TaoSetObjectiveAndGradient(tao, nullptr, evaluate, &problem);
  TaoSetTolerances(tao, 0, 0, 0);
  TaoSetMaximumIterations(tao, warm_iterations + timed_iterations);
#if PETSC_VERSION_GE(3, 21, 0)
  TaoMonitorSet(tao, note, &problem, nullptr);
#else
  TaoSetMonitor(tao, note, &problem, nullptr);
#endif
  TaoSetFromOptions(tao);
  TaoSolve(tao);
  TaoDestroy(&tao);
  for (Vec* vector : {&x, &lower, &upper}) VecDestroy(vector);
  return problem.own_seconds;
}

}  // namespace perf
