#pragma once

#include "step/gradient_flow.hpp"
#include "step/gradient_norm.hpp"

namespace talweg::detail {

/// A step's second stage: measures the reduced gradients, works out the factor that clips their
/// norm, and keeps NaN, Inf and overflowing entries from the methods.
class Guard {
 public:
  Guard(const Context& context, const GradientFlow& flow, const std::vector<Batch>& batches)
      : context_(context), flow_(flow), norm_(context.executor, batches) {}

  /// For a bad gradient it throws or returns false, as the option `nonfinite` says. Collective.
  bool passes(const StepInputs& inputs, StepReport& report);

  void follow_gradients() { norm_.follow_gradients(); }

 private:
  bool can_back_off() const;
  const Entry& first_culprit() const;
  [[noreturn]] void refuse_overflow(const StepInputs& inputs) const;
  [[noreturn]] void refuse_nonfinite(const StepInputs& inputs) const;

  const Context& context_;
  const GradientFlow& flow_;
  GradientNorm norm_;
};

}  // namespace talweg::detail
