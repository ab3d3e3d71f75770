#pragma once

#include <memory>
#include <vector>

#include "comm/comm.hpp"

namespace talweg::detail {

/// The ranks of an optimizer, arranged as a grid of shots × domain. A shot is one source or sample.
/// An ensemble is the set of ranks that own the same subdomain, one rank for each shot. If the
/// caller gives no ensemble, there is one shot.
class Topology {
 public:
  /// Collective over `communicator`.
  Topology(const Communicator& communicator, const Communicator& ensemble);

  const Comm& all() const { return *all_; }

  /// The ranks that own the same part of the domain as this rank.
  const Comm& ensemble() const { return *ensemble_; }

  /// One rank from each ensemble, including this rank. Together they cover the domain exactly once.
  const Comm& domain() const { return domain_ ? *domain_ : *all_; }

  /// Duplicates of `all` and `ensemble` for gradient reductions, which may still be in flight
  /// during any other call.
  const Comm& all_for_gradients() const { return *all_for_gradients_; }
  const Comm& ensemble_for_gradients() const { return *ensemble_for_gradients_; }

  /// Whether `rank`, a rank of `all`, is in this rank's ensemble.
  bool is_partner(int rank) const;

 private:
  std::unique_ptr<Comm> all_, ensemble_, domain_, all_for_gradients_, ensemble_for_gradients_;
  std::vector<int> partners_;
};

}  // namespace talweg::detail
