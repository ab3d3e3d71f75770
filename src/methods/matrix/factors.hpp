#pragma once

// The Kronecker factors of a block: their state, their schedule, and products with their roots.

#include "methods/matrix/block_rule.hpp"
#include "methods/matrix/options.hpp"

namespace talweg::detail {

/// When roots are refreshed. Their computation starts at step `first` and at later multiples of
/// `period`, and they take effect `delay` steps later.
struct RefreshSchedule {
  std::int64_t first, period, delay;

  bool starts_at(std::int64_t t) const { return t == first || (t > first && t % period == 0); }

  /// How many steps the gradient of step `t` stands for in the factors, or 0 if they skip it. They
  /// take every gradient until the first refresh, and then those of refreshes and of multiples of
  /// `factor_period`.
  std::int64_t steps_gathered_at(std::int64_t t, std::int64_t factor_period) const;

  /// The largest number of delayed refreshes that can be in progress at once.
  int slots() const;

  /// What step `t` does to the roots. The caller must fill in RootRefresh::request.
  RootRefresh refresh_at(std::int64_t t) const;
};

/// How a gradient enters the factors: S ← keep·S + take·GᵢGᵢᵀ. It does not if `take` is 0.
struct FactorUpdate {
  double keep = 1, take = 0;

  /// For a gradient that stands for `steps` steps of an average that decays by `beta`, or of a
  /// plain sum if that is 1.
  static FactorUpdate over(std::int64_t steps, double beta);
};

/// What each factor keeps besides its statistics: a root, a basis, and how many delayed results.
struct FactorState {
  bool root, basis;
  int slots;
};

/// Gives the form a factor for each of `axes`, and sets its costs, for a step that multiplies the
/// block by each root or basis `products` times.
void add_factors(BlockForm& form, std::int64_t max_factor_dim, const std::vector<int>& axes,
                 FactorState state, int products);

/// Two scratch tensors shaped like a batch's blocks. Successive products alternate between them.
template <class T>
struct ScratchPair {
  Matrices<T> first, second;

  ScratchPair(Worker& worker, const BlockBatch<T>& blocks)
      : first(worker.take<T>(blocks.work)), second(worker.take<T>(blocks.work)) {}
};

enum class Along { roots, into_bases, out_of_bases };

/// Multiplies `tensor` by the root or basis of every axis that has a factor, except the axis
/// `except`. Returns one of the two scratch tensors, or `tensor` itself if there was nothing to
/// multiply by.
template <class T>
Matrices<T> transform(Worker& worker, const BlockBatch<T>& blocks, Matrices<T> tensor, Along along,
                      const ScratchPair<T>& scratch, int except = -1);

/// Updates each axis's statistics. With `whitened`, the other axes' roots are applied to G first.
template <class T>
void accumulate_factors(Worker& worker, const BlockBatch<T>& blocks, const FactorUpdate& update,
                        bool whitened);

/// Computes the roots or bases that are due, or lets delayed results take effect. If `variances` is
/// given, it is converted from the directions of the old bases to those of the new bases.
template <class T>
void refresh_roots(Worker& worker, const BlockBatch<T>& blocks, const RootRefresh& refresh,
                   Matrices<T> variances = {});

/// Computes the delayed roots or bases that start in this step, into their pending arrays. This is
/// what a device does in place of the host's Background.
template <class T>
void compute_pending(Worker& worker, const BlockBatch<T>& blocks, const RootRefresh& refresh);

}  // namespace talweg::detail
