#pragma once

#include <optional>

#include "methods/gauss_newton/state.hpp"
#include "methods/solver.hpp"

namespace talweg::detail {

/// What a fit keeps for the whole optimizer.
class GaussNewtonSolver final : public Solver {
 public:
  std::vector<StateRecord> state() override;
  std::unique_ptr<Stepper> make_stepper(const Executor& executor,
                                        const std::vector<Batch>& batches) override;
  void restart(const Executor&) override;
  bool has_begun() const override { return fit.evaluations > 0; }
  Request request() const override {
    return fit.ending == Ending::none ? Request::evaluation : Request::none;
  }
  std::string_view best_point_array() const override;
  void forget_point() override { fit.start_again(); }
  void forget_step_inputs() override { chunks.reset(); }
  bool wants_derivatives(const Recipe& recipe) const override;
  std::int64_t batch(const Recipe& recipe) const override {
    const auto& options = recipe.options<GaussNewtonOptions>();
    return options.takes_differences() ? options.batch : 0;
  }
  void add_rows(const Executor& executor, const Comm& comm, const Recipe& recipe,
                const BoundRows& rows) override;
  MemoryEstimate estimate_memory(const Executor& executor, const Comm& comm, const Recipe& recipe,
                                 RowCounts counts) const override;

  /// Begins the model `next` in the form that suits these rows. Throws if none does.
  void begin_next(const GaussNewtonOptions& options, RowCounts counts, bool in_chunks);

  FitState fit;
  Linearization model;
  Linearization next;               ///< takes the place of `model` once it is complete and finite
  std::optional<RowTotals> chunks;  ///< of this rank's calls of add_rows since the last step
  std::optional<RowWorkspace> space;
};

std::unique_ptr<Stepper> make_fit_stepper(GaussNewtonSolver& solver, const BoundRows& rows);

}  // namespace talweg::detail
