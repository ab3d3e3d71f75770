#include <petsctao.h>

#include "torsion_problem.hpp"

namespace perf {
namespace {

template <class Work>
PetscErrorCode with_arrays(Vec input, Vec output, const Work& work) {
  const PetscScalar* from = nullptr;
  PetscScalar* to = nullptr;
  VecGetArrayRead(input, &from);
  VecGetArray(output, &to);
  work(from, to);
  VecRestoreArray(output, &to);
  return VecRestoreArrayRead(input, &from);
}

PetscErrorCode evaluate(Tao, Vec x, PetscReal* value, Vec gradient, void* problem) {
  return with_arrays(x, gradient, [&](const double* from, double* to) {
    *value = static_cast<Torsion*>(problem)->evaluate(from, to);
  });
}

PetscErrorCode multiply(Mat hessian, Vec direction, Vec product) {
  Torsion* problem = nullptr;
  MatShellGetContext(hessian, &problem);
  return with_arrays(direction, product,
                     [&](const double* from, double* to) { problem->multiply(from, to); });
}

/// The Hessian is constant.
PetscErrorCode keep_hessian(Tao, Vec, Mat, Mat, void*) { return 0; }

}  // namespace

Solved solve_with_tao(Torsion& problem) {
  PetscInitializeNoArguments();  // never finalized, because TAO cannot start a second time
  const auto size = static_cast<PetscInt>(problem.size());
  Vec x = nullptr;
  Vec lower = nullptr;
  Vec upper = nullptr;
  VecCreateSeq(PETSC_COMM_SELF, size, &x);
  VecCreateSeqWithArray(PETSC_COMM_SELF, 1, size, problem.lower.data(), &lower);
  VecCreateSeqWithArray(PETSC_COMM_SELF, 1, size, problem.upper.data(), &upper);
  Mat hessian = nullptr;
  MatCreateShell(PETSC_COMM_SELF, size, size, size, size, &problem, &hessian);
  MatShellSetOperation(hessian, MATOP_MULT, reinterpret_cast<void (*)()>(multiply));
  MatSetOption(hessian, MAT_SYMMETRIC, PETSC_TRUE);

  Tao tao = nullptr;
  TaoCreate(PETSC_COMM_SELF, &tao);
  TaoSetType(tao, TAOBNTR);
  TaoSetSolution(tao, x);
  TaoSetVariableBounds(tao, lower, upper);
  TaoSetObjectiveAndGradient(tao, nullptr, evaluate, &problem);
  TaoSetHessian(tao, hessian, hessian, keep_hessian, nullptr);
  TaoSetTolerances(tao, 0, 0, gradient_share);
  TaoSetMaximumIterations(tao, 1000);
  TaoSetFromOptions(tao);
  const double seconds = seconds_of([&] { TaoSolve(tao); });
  PetscInt iterations = 0;
  PetscReal objective = 0;
  TaoGetSolutionStatus(tao, &iterations, &objective, nullptr, nullptr, nullptr, nullptr);
  TaoDestroy(&tao);
  MatDestroy(&hessian);
  for (Vec* vector : {&x, &lower, &upper}) VecDestroy(vector);
  return {iterations, objective, seconds};
}

}  // namespace perf
