#pragma once

// A network's weights and standardization in host memory, where its units can be changed.

#include <map>
#include <string>
#include <vector>

#include "core/executor.hpp"

namespace talweg::detail {

/// A user's value is mean + scale·(the network's own value).
struct Units {
  std::vector<double> mean, scale;

  static Units plain(std::size_t count) {
    return {std::vector<double>(count, 0), std::vector<double>(count, 1)};
  }

  bool is_plain() const {
    const Units other = plain(mean.size());
    return mean == other.mean && scale == other.scale;
  }
};

class HostWeights {
 public:
  using Arrays = std::map<std::string, Tensor>;

  /// Reads the arrays that have a network's names. Without those of a standardization, the units
  /// are plain.
  HostWeights(const Executor& executor, const Arrays& weights, const Arrays& units);

  Units inputs, outputs;

  /// Changes the units, and the first and the last layer so that the function stays as it is.
  void express_in(const Units& new_inputs, const Units& new_outputs);
  void express_plainly();

  /// Both overwrite arrays of the right shapes, which the executor can reach.
  void write_weights(const Executor& executor, const Arrays& to) const;
  void write_units(const Executor& executor, const Arrays& to) const;

  /// Copies in host memory, of the type and the shapes of `like`.
  Arrays copies(const Arrays& like) const;

 private:
  std::map<std::string, std::vector<double>> values_;
};

/// Overwrites `weights` so that, with those `units`, they give the function that `plain` gives
/// without any.
void take_plain_weights(const Executor& executor, const HostWeights::Arrays& plain,
                        const HostWeights::Arrays& weights, const HostWeights::Arrays& units);

}  // namespace talweg::detail
