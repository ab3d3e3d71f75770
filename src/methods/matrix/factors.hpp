#pragma once

// The Kronecker factors of a block: their state, their schedule, and products with their roots.

#include "methods/matrix/block_rule.hpp"
#include "methods/matrix/options.hpp"

namespace talweg::detail {

/// Roots start at step `first` and at later multiples of `period`, and take effect `delay` later.
struct RefreshSchedule {
  std::int64_t first, period, delay;

  bool starts_at(std::int64_t t) const { return t == first || (t > first && t % period == 0); }

  /// The most that are on their way at once.
  int slots() const;

  /// With the request left to fill in.
  RootRefresh refresh_at(std::int64_t t) const;
};

/// What is kept of each factor.
struct FactorState {
  bool root, basis;
  int slots;
};

/// Gives the form a factor for each of `axes`, and sets its costs, for a step that multiplies the
/// block by each root or basis `products` times.
void add_factors(BlockForm& form, std::int64_t max_factor_dim, const std::vector<int>& axes,
                 FactorState state, int products);

/// Two tensors like a batch's blocks, which products go back and forth between.
template <class T>
struct ScratchPair {
  Matrices<T> first, second;

  ScratchPair(Worker& worker, const BlockBatch<T>& blocks)
      : first(worker.take<T>(blocks.work)), second(worker.take<T>(blocks.work)) {}
};

enum class Along { roots, into_bases, out_of_bases };

/// Multiplies `tensor` along every axis that has a factor, but `except`. The result is one of the
/// scratch, or `tensor` itself if there was nothing to do.
template <class T>
Matrices<T> transform(Worker& worker, const BlockBatch<T>& blocks, Matrices<T> tensor, Along along,
                      const ScratchPair<T>& scratch, int except = -1);

/// S ← β·S + (1−β)·Gᵢ·Gᵢᵀ, or the plain sum if β is 1. With `whitened`, the other axes' roots are
/// applied to G first.
template <class T>
void accumulate_factors(Worker& worker, const BlockBatch<T>& blocks, double beta, bool whitened);

/// Computes the roots or bases that are due, or lets delayed ones take effect. `variances`, if
/// given, belong to the directions of the old bases, and are carried over to those of the new.
template <class T>
void refresh_roots(Worker& worker, const BlockBatch<T>& blocks, const RootRefresh& refresh,
                   Matrices<T> variances = {});

}  // namespace talweg::detail
