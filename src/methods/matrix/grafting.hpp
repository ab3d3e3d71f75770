#pragma once

// Grafting (Agarwal et al. 2020, arXiv:2002.11803): a block's step takes its direction from the
// matrix method, and its length from a diagonal method, which is called the graft.

#include "methods/matrix/block_rule.hpp"
#include "methods/matrix/family_options.hpp"

namespace talweg::detail {

/// The weights of a second moment, v ← keep·v + take·g², which is a plain sum if β is 1.
struct SecondMoment {
  double keep, take;
  double correction;  ///< the bias correction factor, or 1 if none is wanted

  SecondMoment(double beta, std::int64_t t, bool corrects);
};

/// The coefficients of the gradient's average M and of the graft, for one update.
struct Grafting {
  double beta1, correction;  ///< the bias-corrected average is F = correction·M
  SecondMoment second;
  double eps;
  bool rescales;  ///< whether there is a graft at all
  /// Whether the graft gives the direction too, because preconditioning has not started.
  bool leads;

  Grafting(const FamilyOptions& options, std::int64_t t, std::int64_t start);
};

/// Adds the arrays `exp_avg` and, if the graft has one, `graft_sq`.
void add_moments(BlockForm& form, const FamilyOptions& options);

/// Updates the moments from the gradient in `blocks.work`, and replaces the gradient by F, or by
/// the graft's direction if Grafting::leads. Returns the squared norm of the graft's direction for
/// each block, in the worker's scratch memory. Without a graft the result is empty.
template <class T>
Numbers update_moments(Worker& worker, const BlockBatch<T>& blocks, const Grafting& grafting);

/// Copies `direction` into `blocks.work`. If `squared_norms` is not empty, each block is rescaled
/// to that squared norm. A block whose direction has overflowed gets zeros, and is counted.
template <class T>
void set_direction(Worker& worker, const BlockBatch<T>& blocks, Matrices<T> direction,
                   Numbers squared_norms);

}  // namespace talweg::detail
