#pragma once

#include "algebra/search_kernels.hpp"
#include "algebra/vectors.hpp"

namespace talweg::detail {

/// Measures how large each parameter is, and how far the search direction moves it. Every length
/// that this class returns is relative to some size, so that no decision depends on the caller's
/// units.
///
/// A parameter's typical size is the caller's `scale`, or without a scale the parameter's start
/// size. The start size is the largest entry at the start, or the width of the parameter's box if
/// that is less. A parameter that starts as zeros without a box gets its start size from its first
/// move.
///
/// The functions marked "Collective" also overwrite the vector `work`.
class Sizes {
 public:
  Sizes(Vectors& vectors, SearchKernels& kernels, const std::vector<Batch>& batches);

  /// Reads the parameters' current options `scale` and `max_step`. The first call is collective if
  /// there are arrays of scales.
  void read_options();

  /// Sets the start sizes from the accepted point. Collective.
  void measure_start();

  /// Measures the direction and the accepted point, for the functions below. Collective.
  void measure() {
    start_measuring();
    finish_measuring();
  }

  /// The halves of measure(), for a dot product between them to share its wait for a device.
  void start_measuring();
  void finish_measuring();

  /// After measure(): gives a start size to each parameter that has only now moved away from zeros.
  /// Returns whether there was such a parameter.
  bool adopt_new_sizes();

  /// Notes that the direction has been multiplied by this factor.
  void stretch(double factor);

  /// The largest move of a parameter along the direction, relative to its typical size.
  double length() const;

  /// The largest move of a parameter along the direction, relative to its current size.
  double reach() const;

  /// The largest move of an entry along the direction, relative to the entry's own size.
  /// Collective.
  double finest_reach();

  /// The shortest step that is sure to change the last bit of some entry.
  double least_step() const;

  /// The step at which some entry has moved by its `max_step`.
  double longest_step() const;

  /// The step whose length() is `share`, or a shorter step where the objective and the slope
  /// suggest one. Collective.
  double first_step(double share, double objective, double slope);

  /// The largest ratio of a parameter's size at `step` to its typical size.
  double growth(double step) const;

  /// Whether some parameter would, at `step`, be far larger than its start suggests.
  bool is_out_of_range(double step) const;

  /// Whether every entry has both a lower and an upper bound. Collective.
  bool is_boxed();

  /// Whether the initial inverse Hessian H₀ is a multiple of I, given the caller's weights and
  /// scales.
  bool is_uniform() const { return is_uniform_; }

  /// The factor by which the kernels multiply the sizes in H₀, so that H₀ stays within the range of
  /// a float.
  double common_factor() const { return common_factor_; }

  /// The machine epsilon of the least precise parameter.
  double precision() const { return precision_; }

 private:
  struct Measured {
    double scale = automatic;  ///< the option `scale`
    double array_scale = 0;    ///< the largest entry of the caller's array of scales, if any
    double largest = 0;        ///< the largest entry at the accepted point
    double move = 0;           ///< the direction's largest entry
    /// The direction's largest entry after dividing by the array of scales.
    double scaled_move = 0;
  };

  /// The parameter's typical size. It is 0 while the parameter has none.
  double typical(std::size_t index) const;
  void fill_metrics();

  Vectors& vectors_;
  SearchKernels& kernels_;
  const std::vector<ParameterStep*>& parameters_;
  std::vector<Measured> sizes_;
  bool has_weights_ = false, has_scale_arrays_ = false, knows_scale_arrays_ = false;
  bool is_scaled_ = false, is_uniform_ = true;
  double common_factor_ = 1;
  double precision_ = std::numeric_limits<double>::epsilon();
};

}  // namespace talweg::detail
