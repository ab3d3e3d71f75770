#pragma once

// Grafting (Agarwal et al. 2020, arXiv:2002.11803): a block's step takes its direction from one
// method and its length from a diagonal one.

#include "methods/matrix/block_rule.hpp"
#include "methods/matrix/family_options.hpp"

namespace talweg::detail {

/// The weights of a second moment, v ← keep·v + take·g², which is a plain sum if β is 1.
struct SecondMoment {
  double keep, take;
  double correction;  ///< what makes it unbiased, if that is wanted

  SecondMoment(double beta, std::int64_t t, bool corrects);
};

struct Grafting {
  double beta1, correction;  ///< F = correction·M
  SecondMoment second;
  double eps;
  bool rescales;  ///< whether there is a graft at all
  bool leads;     ///< whether the graft gives the direction too, because preconditioning has not
                  ///< started

  Grafting(const FamilyOptions& options, std::int64_t t, std::int64_t start);
};

/// Adds the arrays `exp_avg` and, if the graft has one, `graft_sq`.
void add_moments(BlockForm& form, const FamilyOptions& options);

/// Updates the moments from the gradient in `blocks.work`, and leaves F there, or the graft's
/// direction if that leads. Returns the squared norms of that direction, taken from the worker, or
/// none without a graft.
template <class T>
Numbers update_moments(Worker& worker, const BlockBatch<T>& blocks, const Grafting& grafting);

/// Puts `direction` into `blocks.work`, at those lengths if there are any. A block whose direction
/// has overflowed gets none.
template <class T>
void set_direction(Worker& worker, const BlockBatch<T>& blocks, Matrices<T> direction,
                   Numbers squared_norms);

}  // namespace talweg::detail
