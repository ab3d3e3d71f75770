#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <talweg/report.hpp>

#include "comm/publisher.hpp"
#include "kernels/projection.hpp"
#include "algebra/descent_search.hpp"
#include "step/averager.hpp"
#include "step/gradient_flow.hpp"
#include "step/gradient_norm.hpp"

namespace talweg::detail {

/// The buffers, tables and kernels of a step, for fixed arrays and variants:
/// reduce → guard → prepare → apply → project → publish. Building one is local; running it is
/// collective, and allocates nothing.
class Pipeline {
 public:
  /// The entries need their state.
  Pipeline(Context context, const Settings& settings);

  /// Fills in what `report` says of gradients. Throws, before any write, to refuse the step.
  void run(const Settings& settings, const StepInputs& inputs, double& period_weight,
           StepReport& report);

  /// Waits for the methods' background work.
  void settle();

  /// For L-BFGS. Collective.
  void restore_best();

  GradientFlow& flow() { return flow_; }

 private:
  std::vector<Batch> make_batches(const Settings& settings) const;
  Role role_of(const Entry& entry) const;
  bool guard(const Settings& settings, const StepInputs& inputs, StepReport& report);
  const Entry& first_culprit() const;
  [[noreturn]] void refuse_overflow(const StepInputs& inputs) const;
  [[noreturn]] void refuse_nonfinite(const StepInputs& inputs) const;
  void update(const Settings& settings, const StepInputs& inputs, double& period_weight,
              StepReport& report);
  void end_local_step(const Settings& settings, const StepInputs& inputs, double& period_weight);

  template <class Wanted>
  void project(const Wanted& wanted);

  const Context context_;
  GradientFlow flow_;
  std::optional<GradientNorm> norm_;
  std::vector<std::unique_ptr<Updater>> updaters_;
  LbfgsUpdater* search_ = nullptr;  ///< the one updater, if it is L-BFGS
  Projection<float> float_bounds_;
  Projection<double> double_bounds_;
  std::optional<Publisher> publisher_;
  std::optional<Averager> averager_;
};

}  // namespace talweg::detail
