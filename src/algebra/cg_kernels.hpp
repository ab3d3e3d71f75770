#pragma once

// The loops over entries that ProjectedCg needs.

#include "algebra/search_kernels.hpp"

namespace talweg::detail {

/// The numbers of the state vectors of conjugate gradients. They run only between line searches, so
/// they share the first slot with those.
struct CgVector {
  enum : std::int64_t {
    step = Vector::direction,            ///< p, the solution so far
    free_residual = Vector::first_slot,  ///< r on the free entries
    scaled_residual,                     ///< z, the preconditioner or H₀ times that
    conjugate,                           ///< d, the direction to multiply
    product,                             ///< H·d
    residual,                            ///< r = g + H·p
  };
};

/// An entry is free if p leaves it off its bounds. In a pass that `releases`, an entry on a bound
/// is free too if the residual pulls it inward. In any other pass, such an entry is "waiting".
enum class CgPass {
  /// p ← p + step·d, and r follows. It sets the free and the scaled residual, sets work to H₀·r on
  /// the waiting entries, and zeroes H·d on all that are not free.
  advance,
  /// d ← keep·d − gain·z on the free entries. It sets work to d over the room that the bounds
  /// leave,
  /// and the free residual to d over the room that the trust region leaves.
  conjugate,
  /// d ← the move from p to the projection of p + step·d.
  project,
};

struct CgArguments {
  double radius = 0;  ///< no entry of p exceeds this times its typical size
  bool releases = false, is_relative = false;
  double step = 0, product_factor = 1, keep = 0, gain = 0;
};

class CgKernels {
 public:
  CgKernels(const Executor& executor, const std::vector<Batch>& batches,
            const std::vector<ParameterMetric>& metrics);
  ~CgKernels();

  void run(CgPass pass, const CgArguments& arguments);

  class OfBatch;

 private:
  std::vector<std::unique_ptr<OfBatch>> batches_;
};

}  // namespace talweg::detail
