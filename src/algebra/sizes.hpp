#pragma once

#include "algebra/search_kernels.hpp"
#include "algebra/vectors.hpp"

namespace talweg::detail {

/// How large each parameter is, and how far a direction moves it. Every length that leaves this
/// class is a share of some size, so that no decision depends on the caller's units.
///
/// A parameter's typical size is the caller's `scale`. Without one it is its start size: its
/// largest entry at the start, or the width of its box if that is less. A parameter that starts as
/// zeros without a box gets its start size from its first move.
///
/// The calls that say "It measures", and those named so, are collective, and overwrite the vector
/// `work`.
class Sizes {
 public:
  Sizes(Vectors& vectors, SearchKernels& kernels, const std::vector<Batch>& batches);

  /// Takes up the parameters' present options.
  void read_options();

  /// Sets the start sizes from the accepted point.
  void measure_start();

  /// Measures the direction and the accepted point, for the calls below.
  void measure();

  /// After measure(): gives a start size to each parameter that has only now moved away from zeros.
  /// Returns whether there was such a parameter.
  bool adopt_new_sizes();

  /// Notes that the direction has been multiplied by this factor.
  void stretch(double factor);

  /// The most that the direction moves a parameter, over its typical size.
  double length() const;

  /// The most that the direction moves a parameter, over its present size.
  double reach() const;

  /// The most that the direction moves an entry, over that entry's own size. It measures.
  double finest_reach();

  /// The step that is sure to change the last bit of some entry.
  double least_step() const;

  /// The step at which some entry has moved by its `max_step`.
  double longest_step() const;

  /// The step whose length is `share`, or less where the objective suggests so. It measures.
  double first_step(double share, double objective, double slope);

  /// How many times its typical size some parameter would be at that step.
  double growth(double step) const;

  /// Whether some parameter would then be far beyond any size that its start suggests.
  bool is_out_of_range(double step) const;

  /// Whether every entry has two bounds. It measures.
  bool is_boxed();

  /// Whether the caller's weights and scales leave H₀ a multiple of I.
  bool is_uniform() const { return is_uniform_; }

  /// The factor by which the kernels multiply the sizes in H₀, to keep it within the range of a
  /// float.
  double common_factor() const { return common_factor_; }

  /// The machine epsilon of the coarsest parameter.
  double precision() const { return precision_; }

 private:
  struct Measured {
    double scale = automatic;  ///< the option
    double array_scale = 0;    ///< the largest in the caller's array, if there is one
    double largest = 0;        ///< of the accepted entries
    double move = 0;           ///< the direction's largest entry
    double scaled_move = 0;    ///< its largest entry after dividing by the array of scales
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
