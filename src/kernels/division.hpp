#pragma once

#include <memory>
#include <vector>

#include "core/executor.hpp"

namespace talweg::detail {

/// Divides many real tensors by one number in place, with a launch for each type. Unlike a product
/// with the reciprocal, that turns n·x back into x.
class Division {
 public:
  Division(const Executor& executor, const std::vector<Tensor>& tensors);
  ~Division();

  void run(double divisor);

 private:
  struct Kernels;
  std::unique_ptr<Kernels> kernels_;
};

}  // namespace talweg::detail
