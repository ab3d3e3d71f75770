#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <talweg/report.hpp>

#include "comm/gradient_reducer.hpp"
#include "kernels/projection.hpp"
#include "optimizer/entry.hpp"
#include "optimizer/gradient_norm.hpp"

namespace talweg::detail {

/// What the ranks agreed on as a step began.
struct StepInputs {
  std::int64_t completed;  ///< steps before this one
  double weight;           ///< this rank's share of a reduction; 0 if it is not to be read
  double total_weight;     ///< what the sum over ranks is divided by
  bool any_absent;         ///< some rank lacks some gradient
};

/// The buffers, tables and kernels of a step, for fixed arrays and variants:
/// reduce → guard → prepare → apply → project. Building one is local; running it is collective,
/// and allocates nothing.
class Pipeline {
 public:
  /// The entries need their state.
  Pipeline(const Executor& executor, const Comm& comm, const std::vector<Entry*>& entries,
           const Settings& settings);

  /// Fills in what `report` says of gradients. Throws, before any write, to refuse the step.
  void run(const Settings& settings, const StepInputs& inputs, StepReport& report);

 private:
  std::vector<Batch> make_batches() const;
  void find_active(const StepInputs& inputs);
  void reduce(const StepInputs& inputs, double gradient_scale);
  bool guard(const Settings& settings, const StepInputs& inputs, StepReport& report);
  [[noreturn]] void refuse_nonfinite(const StepInputs& inputs) const;

  const Executor& executor_;
  const Comm& comm_;
  std::vector<Entry*> entries_;
  std::vector<std::int32_t> presence_;
  std::vector<double> weights_;
  std::optional<GradientReducer> reducer_;
  std::optional<GradientNorm> norm_;
  std::vector<std::unique_ptr<Updater>> updaters_;
  Projection<float> float_bounds_;
  Projection<double> double_bounds_;
};

}  // namespace talweg::detail
