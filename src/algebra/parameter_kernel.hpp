#pragma once

#include "algebra/gradient_filter.hpp"
#include "kernels/for_each.hpp"

namespace talweg::detail {

/// Gives each active parameter the operation `make(parameter)`. Neighbouring parameters with the
/// same coefficients share one operation.
template <class Op, class Make>
void fill_by_parameter(Operations<Op>& operations, const std::vector<ParameterStep*>& parameters,
                       const Make& make) {
  operations.fill([&](auto& writer) {
    const ParameterStep* last = nullptr;
    for (const ParameterStep* parameter : parameters) {
      if (!parameter->active) {
        writer.skip();
      } else if (last != nullptr && same_coefficients(*parameter, *last)) {
        writer.repeat();
      } else {
        writer.add(make(*parameter));
        last = parameter;
      }
    }
  });
}

/// Moves the operand that is the gradient by each parameter's ParameterStep::gradient_shift.
inline void shift_gradients(Sweep& sweep, std::int64_t operand,
                            const std::vector<ParameterStep*>& parameters) {
  sweep.shift(operand, [&](std::int64_t owner) { return parameters[owner]->gradient_shift; });
}

/// One launch over a Sweep whose owners are the parameters, with coefficients that each step works
/// out.
template <class Op>
class ParameterKernel {
 public:
  ParameterKernel(const Executor& executor, std::string label,
                  std::vector<ParameterStep*> parameters, Sweep sweep)
      : executor_(executor),
        label_(std::move(label)),
        parameters_(std::move(parameters)),
        sweep_(std::move(sweep)),
        operations_(executor, length(parameters_)) {}

  /// Applies `make(parameter)` to the elements of each active parameter.
  template <class Make>
  void run(const Make& make) {
    fill_by_parameter(operations_, parameters_, make);
    for_each(executor_, label_, sweep_, operations_);
  }

  void follow_gradients(std::int64_t operand) { shift_gradients(sweep_, operand, parameters_); }

 private:
  const Executor& executor_;
  std::string label_;
  std::vector<ParameterStep*> parameters_;
  Sweep sweep_;
  Operations<Op> operations_;
};

}  // namespace talweg::detail
