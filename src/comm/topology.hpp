#pragma once

#include <memory>
#include <vector>

#include "comm/comm.hpp"

namespace talweg::detail {

/// The ranks of an optimizer, as a grid of shots × domain. Without an ensemble there is one shot.
class Topology {
 public:
  /// Collective over `communicator`.
  Topology(const Communicator& communicator, const Communicator& ensemble);

  const Comm& all() const { return *all_; }

  /// The ranks that own the same part of the domain as this one.
  const Comm& ensemble() const { return *ensemble_; }

  /// One rank of each ensemble, this one included. Together they own the domain once.
  const Comm& domain() const { return domain_ ? *domain_ : *all_; }

  /// Copies of `all` and `ensemble` for gradients, which may be on their way during any other call.
  const Comm& all_for_gradients() const { return *all_for_gradients_; }
  const Comm& ensemble_for_gradients() const { return *ensemble_for_gradients_; }

  /// Whether that rank of `all` is in this rank's ensemble.
  bool is_partner(int rank) const;

 private:
  std::unique_ptr<Comm> all_, ensemble_, domain_, all_for_gradients_, ensemble_for_gradients_;
  std::vector<int> partners_;
};

}  // namespace talweg::detail
