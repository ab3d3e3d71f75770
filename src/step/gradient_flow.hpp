#pragma once

#include <array>
#include <optional>

#include "comm/reducer.hpp"
#include "kernels/division.hpp"
#include "step/context.hpp"

namespace talweg::detail {

/// A step's first stage, which finds the parameters that have a gradient and reduces those
/// gradients. Replicated gradients are summed over all ranks, and the others across the ensemble.
class GradientFlow {
 public:
  /// Two counts of messages: one for the replicated gradients, and one for the spread gradients.
  using Counts = std::array<std::int64_t, 2>;

  GradientFlow(const Context& context, const OptimizerOptions& options);

  /// For each entry, the regions that this rank updates, and where `run` leaves their gradients.
  std::vector<std::vector<Patch>> patches() const;

  /// Whether the entry's own gradient is intact after `run`, and has gone into the step.
  bool was_read(const Entry& entry, double weight) const;

  /// Starts the messages whose gradients are all ready or absent.
  void start_early(double weight);
  Counts started() const;

  /// Notes the most messages that any rank has started, for `abandon`.
  void expect(const Counts& most_started) { expected_ = most_started; }

  /// Completes and discards the messages that were started early, unless `run` has used them.
  /// Collective.
  void abandon();

  /// Allocates what `run` needs if this rank has that weight. It is not collective.
  void expect_weight(double weight);

  /// Reduces the gradients, and sets each entry's ParameterStep::active and
  /// ParameterStep::gradient_scale. Collective.
  void run(const StepInputs& inputs, double gradient_scale);

 private:
  static std::size_t kind(const Entry& entry) { return entry.placement.replicated() ? 0 : 1; }
  bool is_summed(const Entry& entry) const { return reducers_[kind(entry)].has_value(); }
  bool contributes(const Entry& entry, double weight) const;
  double take_mean(std::size_t kind, double total_weight, double gradient_scale);
  void find_active(const StepInputs& inputs);

  auto weights(double weight) const {
    return
        [this, weight](std::int64_t i) { return context_.entries[i]->has_gradient ? weight : 0; };
  }

  const Context& context_;
  bool reduces_, takes_mean_;
  std::array<std::optional<Reducer>, 2> reducers_;
  /// Kernels that divide the reducers' sums by the total weight, for a reproducible mean.
  std::array<std::optional<Division>, 2> divisions_;
  Counts expected_{};
  std::vector<std::int32_t> presence_;
};

}  // namespace talweg::detail
