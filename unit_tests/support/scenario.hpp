#pragma once

#include <string>
#include <vector>

#include "support/field.hpp"

namespace test {

enum class Kind { replicated, box, indexed, owned };

/// This rank's part of a global array.
struct Piece {
  Shape global_shape, shape;
  talweg::Distribution distribution;
  std::vector<std::int64_t> elements;  ///< their global row-major indices, in local order

  /// A random decomposition among `parts` ranks, some of which may get nothing. Indexed rows have
  /// ids with gaps, beyond 32 bits.
  Piece(Kind kind, const Shape& global, int part, int parts, std::uint64_t seed);

  Values of(const Values& global) const;
};

/// An optimizer over random parameters. Shapes, types, values and gradients follow from `seed`;
/// decompositions and layouts from `split`. Gradients are multiples of 2⁻¹⁰, so their sum over
/// ranks is exact, unless `wild` spreads them over many orders of magnitude.
class Scenario {
 public:
  struct Setup {
    std::string options;
    std::vector<Kind> kinds;
    std::uint64_t seed = 1, split = 1;
    bool alone = false;  ///< this rank does it all, with the sum of the ranks' gradients
    bool large = false;
    bool wild = false;
  };

  explicit Scenario(Setup setup);

  void fill_gradients() const;
  Scenario& run(int steps);

  /// This rank's elements, end to end.
  Values own() const;

  /// Those elements as a scenario that runs alone has them.
  Values own_in(const Scenario& alone) const;

  std::vector<Piece> pieces;
  std::vector<Field> values, gradients;
  Optimizer optimizer;

 private:
  Setup setup_;
};

}  // namespace test
