#pragma once

#include "algebra/state_record.hpp"
#include "kernels/arithmetic.hpp"
#include "solvers/vectors/vectors.hpp"

namespace talweg::detail {

/// How large a change of an entry is large: the caller's scale, or else the entry's own magnitude,
/// which counts as `least` near 0. A box can only make a size smaller.
KOKKOS_FORCEINLINE_FUNCTION double entry_size(double x, double least, double scale, double width) {
  const double own = at_least(x < 0 ? -x : x, least);
  const double size = scale > 0 ? scale : own;
  return at_most(size, width > 0 ? width : size);
}

/// The sizes at a point, where `shown(i)` is what the run has shown of an entry, or 0.
template <class Entries, class Point, class Shown>
KOKKOS_FORCEINLINE_FUNCTION auto entry_sizes(const Entries& entries, const Point& at,
                                             const Shown& shown) {
  const double current = entries.facts.current;
  const double share = entries.facts.floor_share;
  const auto scale = entries.scale();
  return entries.map([&](int i) {
    const double typical = at_most(shown(i) > 0 ? shown(i) : current, current);
    return entry_size(at.x[i], share * typical, scale[i], at.width(i));
  });
}

/// What Sizes keeps, beside each parameter's size at the start, which is its Progress::scalar.
struct SizesState {
  /// For each parameter: its largest entry at the accepted point, and at any accepted point so far.
  std::vector<double> largest, peaks;
  double unit = 1;  ///< the guess at the size of parameters that have started as zeros

  void declare(StateRecord& record) {
    record.add_varying("largest", largest);
    record.add_varying("peaks", peaks);
    record.add("unit", unit);
  }
};

/// Knows each parameter's typical size, and tells the passes. That size is the caller's `scale`, or
/// else the largest entry at the start, or the width of the box if that is less. A parameter that
/// starts as zeros has only a guess, until it has moved.
class Sizes {
 public:
  /// What an evaluation shows of a parameter.
  struct Extent {
    double largest = 0, largest_width = 0;
  };
  using Extents = std::vector<Extent>;

  /// Collective if there are arrays of scales.
  Sizes(Vectors& vectors, SizesState& state, bool has_scale_arrays, double floor_share);

  /// Brings the ParameterFacts up to date with the options and with all that is known.
  void publish(const Extents& at);

  /// The point is the first one, or is being accepted.
  void begin(const Extents& at);
  void accept(const Extents& at);

  /// The first point is only what rounding has left of zeros.
  void disown_start();

  /// The first move away from zeros replaces the guess. Returns whether this point has made one.
  bool adopt_first_moves(const Extents& at);

  /// A parameter that has grown was not as small as its start suggested.
  void correct(const Extents& at);

  bool is_guessed(std::size_t parameter) const;
  bool has_guess() const;

  /// Whether the caller has given any scale.
  bool is_scaled() const { return is_scaled_; }
  bool is_given(std::size_t parameter) const { return given(parameter) > 0; }
  bool has_array(std::size_t parameter) const { return array_scales_[parameter] > 0; }

  /// What the length of a step is relative to.
  double typical(std::size_t parameter) const;

  /// How many times its first size some parameter is at that point. Near overflow it is infinite.
  double growth(const Extents& at) const;
  double growth() const;

 private:
  double given(std::size_t parameter) const;
  double growth(std::size_t parameter, double largest) const;
  double& start_size(std::size_t parameter) const {
    return vectors_.parameters()[parameter]->progress.scalar;
  }

  Vectors& vectors_;
  SizesState& state_;
  const double floor_share_;
  std::vector<double> array_scales_;  ///< the largest entry of each parameter's array, or 0
  bool is_scaled_ = false;
};

}  // namespace talweg::detail
