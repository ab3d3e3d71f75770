#pragma once

#include "algebra/sizes.hpp"

namespace talweg::detail {

/// The two-loop recursion (Nocedal 1980). Stored products sᵢᵀyⱼ stand in for the inner products of
/// each loop, so that a loop is one pass for its dot products, one allreduce, and one pass to
/// combine.
class TwoLoop {
 public:
  /// direction ← H₀·work.
  using Precondition = std::function<void()>;

  /// `precondition` may be empty, now or later.
  TwoLoop(SearchVectors& vectors, const Sizes& sizes, Search& search,
          const Precondition& precondition, std::int64_t history);

  /// Whether H₀ is a multiple of I. SearchPass::accept_and_free then saves a pass.
  bool is_plain() const { return !precondition_ && sizes_.is_uniform() && !search_.is_relative; }

  /// At a point that has just been accepted: measures its gradient, and prepares find(). If a step
  /// led there, its pair in the search's next slot joins the history, provided that the curvature
  /// is safe; this returns whether it has. `is_freed` says that SearchPass::free_part has run.
  bool arrive(bool has_pair, bool is_freed);

  /// Prepares find() once more at the same point, after H₀ or the history has changed.
  void reconsider();

  /// direction ← −H·work, confined to the box. Returns its slope.
  double find();

 private:
  /// yᵀH₀y of a slot. It overwrites work and direction.
  double scaled_square(std::int64_t slot);

  /// Of the pair that is `age` older than the newest.
  std::int64_t slot(std::int64_t age) const {
    const std::int64_t behind = search_.next_slot - 1 - age;
    return behind < 0 ? behind + history_ : behind;
  }

  /// Calls `visit(slot)` for the pairs with ages in [from, to), in loops that vectorise.
  template <class Visit>
  void for_slots(std::int64_t from, std::int64_t to, Visit visit) const;

  SearchVectors& vectors_;
  const Sizes& sizes_;
  Search& search_;
  const Precondition& precondition_;
  std::int64_t history_;
  std::vector<MultiVector::Pair> pairs_;
  std::vector<MultiVector::Term> terms_;
  std::vector<double> along_s_;         ///< sᵀwork, by slot
  std::vector<double> alphas_, betas_;  ///< by slot; times sᵀy until a loop has reached them
};

}  // namespace talweg::detail
