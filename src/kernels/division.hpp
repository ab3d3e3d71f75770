#pragma once

#include <memory>
#include <vector>

#include "core/executor.hpp"

namespace talweg::detail {

/// Divides many real tensors by one number in place, with one launch for each scalar type. It does
/// a true division, because multiplying by the reciprocal of n would not turn n·x back into x.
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
