// The Engine's calls for methods that take the rows of a Jacobian.

#include "optimizer/engine.hpp"
#include "problem/admission.hpp"
#include "problem/capabilities.hpp"
#include "problem/jacobian_check.hpp"

namespace talweg::detail {

bool Engine::wants_derivatives() {
  const Solver* solver = problem_->solver();
  return solver == nullptr ||
         (!is_product(solver->request()) && solver->wants_derivatives(problem_->recipe()));
}

void Engine::add_rows() {
  edit([&](Problem& problem) {
    check_fits_rows(problem, "add_rows");
    problem.solver()->add_rows(executor_, comm(), problem.recipe(), problem.rows());
    return Stale::nothing;
  });
}

Uncertainty Engine::uncertainty() {
  Uncertainty found;
  collective("uncertainty", "", {}, [&](const Handshake& merged) {
    check_fits_rows(*problem_, "a standard error");
    if (problem_->entries().empty())
      fail(ErrorCode::invalid_argument, "no parameter has been added");
    prepare(merged);
    rounds_->put_back();
    found = pipeline_->uncertainty();
  });
  return found;
}

std::vector<double> Engine::accepted_rows() {
  std::vector<double> rows;
  collective("accepted_rows", "", {}, [&](const Handshake& merged) {
    prepare(merged);
    rounds_->put_back();
    rows = pipeline_->accepted_rows();
  });
  return rows;
}

JacobianReport Engine::check_jacobian(const std::function<void()>& fill_residuals,
                                      const Options& given) {
  JacobianReport report;
  collective("check_jacobian", "", {}, [&](const Handshake&) {
    complete_placements(topology_, *problem_);
    for (const Entry* entry : problem_->entries())
      check_replicated(*problem_, *entry, "check_jacobian");
    report = detail::check_jacobian(executor_, comm(), problem_->rows(), fill_residuals, given);
  });
  return report;
}

}  // namespace talweg::detail
