#include <petsctao.h>

#include "constrained_problem.hpp"
#include "timing.hpp"

namespace perf {
namespace {

/// TAO asks for each function by itself, so one evaluation serves all calls at a point.
struct Cached {
  ConstrainedFit& problem;
  std::vector<double> x, gradient;
  double objective = 0;
  /// TAO's tolerances and penalties expect numbers of order 1 for each entry, so it gets the
  /// objective times this, and the constraints times its root.
  double scale = static_cast<double>(problem.total);

  void move_to(Vec point) {
    const PetscScalar* own = nullptr;
    VecGetArrayRead(point, &own);
    int differs = problem.history.empty() || !std::equal(x.begin(), x.end(), own) ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &differs, 1, MPI_INT, MPI_MAX, PETSC_COMM_WORLD);
    std::copy_n(own, x.size(), x.begin());
    VecRestoreArrayRead(point, &own);
    if (differs != 0) objective = problem.evaluate(x.data(), gradient.data());
  }
};

/// The equalities, or the inequalities with the sign that TAO expects. Rank 0 holds their values.
struct Group {
  Cached& cached;
  int first;
  double factor;
};

constexpr int group_size = ConstrainedFit::equalities;

template <class Element>
PetscErrorCode fill(Vec vector, const Element& element) {
  PetscInt size = 0;
  PetscScalar* to = nullptr;
  VecGetLocalSize(vector, &size);
  VecGetArray(vector, &to);
  for (PetscInt i = 0; i < size; ++i) to[i] = element(i);
  return VecRestoreArray(vector, &to);
}

PetscErrorCode objective(Tao, Vec x, PetscReal* value, Vec gradient, void* context) {
  auto& cached = *static_cast<Cached*>(context);
  cached.move_to(x);
  *value = cached.scale * cached.objective;
  return fill(gradient, [&](PetscInt i) { return cached.scale * cached.gradient[i]; });
}

PetscErrorCode values(Tao, Vec x, Vec result, void* context) {
  const auto& group = *static_cast<Group*>(context);
  group.cached.move_to(x);
  return fill(result, [&](PetscInt k) {
    return group.factor * group.cached.problem.values[group.first + k];
  });
}

PetscErrorCode jacobian(Tao, Vec x, Mat, Mat, void* context) {
  static_cast<Group*>(context)->cached.move_to(x);
  return 0;
}

PetscErrorCode multiply_transposed(Mat matrix, Vec multipliers, Vec result) {
  Group* group = nullptr;
  MatShellGetContext(matrix, &group);
  const ConstrainedFit& problem = group->cached.problem;
  std::array<double, group_size> all{};
  const PetscScalar* own = nullptr;
  VecGetArrayRead(multipliers, &own);
  if (problem.first == 0) std::copy_n(own, group_size, all.begin());
  VecRestoreArrayRead(multipliers, &own);
  MPI_Bcast(all.data(), group_size, MPI_DOUBLE, 0, PETSC_COMM_WORLD);
  return fill(result, [&](PetscInt i) {
    double sum = 0;
    for (int k = 0; k < group_size; ++k) sum += all[k] * problem.jacobian[group->first + k][i];
    return group->factor * sum;
  });
}

}  // namespace

double solve_with_tao(ConstrainedFit& problem) {
  if (PetscInitializeCalled == PETSC_FALSE) {  // TAO cannot start a second time
    PetscInitializeNoArguments();
    Kokkos::push_finalize_hook([] { PetscFinalize(); });
  }
  const auto size = static_cast<PetscInt>(problem.size);
  const PetscInt rows = problem.first == 0 ? group_size : 0;
  Cached cached{problem, std::vector<double>(size), std::vector<double>(size)};
  std::array<Vec, 3> point_and_bounds{};
  auto& [x, lower, upper] = point_and_bounds;
  for (Vec& vector : point_and_bounds)
    VecCreateMPI(PETSC_COMM_WORLD, size, PETSC_DETERMINE, &vector);
  VecSet(x, ConstrainedFit::start);
  VecSet(lower, -1);
  VecSet(upper, 1);
  const double root = std::sqrt(cached.scale);
  std::array<Group, 2> groups{{{cached, 0, root}, {cached, group_size, -root}}};
  std::array<Vec, 2> results{};
  std::array<Mat, 2> jacobians{};
  for (std::size_t k = 0; k < 2; ++k) {
    VecCreateMPI(PETSC_COMM_WORLD, rows, group_size, &results[k]);
    MatCreateShell(PETSC_COMM_WORLD, rows, size, group_size, PETSC_DETERMINE, &groups[k],
                   &jacobians[k]);
    MatShellSetOperation(jacobians[k], MATOP_MULT_TRANSPOSE,
                         reinterpret_cast<void (*)()>(multiply_transposed));
  }

  Tao tao = nullptr;
  TaoCreate(PETSC_COMM_WORLD, &tao);
  TaoSetType(tao, TAOALMM);
  TaoSetSolution(tao, x);
  TaoSetVariableBounds(tao, lower, upper);
  TaoSetObjectiveAndGradient(tao, nullptr, objective, &cached);
  TaoSetEqualityConstraintsRoutine(tao, results[0], values, groups.data());
  TaoSetJacobianEqualityRoutine(tao, jacobians[0], jacobians[0], jacobian, groups.data());
  TaoSetInequalityConstraintsRoutine(tao, results[1], values, &groups[1]);
  TaoSetJacobianInequalityRoutine(tao, jacobians[1], jacobians[1], jacobian, &groups[1]);
  TaoSetTolerances(tao, 1e-5 * root, 0, 0);
  TaoSetConstraintTolerances(tao, 1e-6 * root, 0);
  TaoSetMaximumIterations(tao, 20);
  Tao inner = nullptr;
  TaoALMMGetSubsolver(tao, &inner);
  TaoSetType(inner, TAOBLMVM);  // it gets further here than the default does
  TaoSetMaximumIterations(inner, 100);
  TaoSetFromOptions(tao);
  const double seconds = seconds_of([&] { TaoSolve(tao); });
  TaoDestroy(&tao);
  for (Mat& matrix : jacobians) MatDestroy(&matrix);
  for (Vec& vector : results) VecDestroy(&vector);
  for (Vec& vector : point_and_bounds) VecDestroy(&vector);
  return seconds;
}

}  // namespace perf
