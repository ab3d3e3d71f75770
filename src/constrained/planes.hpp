#pragma once

#include <string>
#include <vector>

#include "algebra/batch.hpp"
#include "comm/totals.hpp"
#include "kernels/copy.hpp"

namespace talweg::detail {

/// A plane is a dense vector over all parameters. The state arrays are the planes from 0 up, and
/// scratch planes have negative numbers.
struct Plane {
  enum : int {
    evaluated = -1,  ///< the point that the caller has evaluated, and later the next trial
    accepted,
    gradient,  ///< the objective's, at the accepted point
    steepest,  ///< the largest magnitude that each entry of that gradient has had
    sizes,     ///< how far each entry would have to move to be quite another
    first_own  ///< the method's own arrays follow, and last the gradient of each constraint
  };
};

/// Where a function has its gradient at the accepted point, and at the evaluated one. Function 0 is
/// the objective, and the constraints follow. A linear constraint has one plane for both.
struct GradientPlanes {
  int accepted, evaluated;
};

/// What kernels know of a parameter.
struct ParameterFacts {
  double lower, upper, max_step;
  double scale;              ///< the caller's option, or 0
  double typical = 1;        ///< its size at the start, or a guess if it has started as zeros
  double current = 1;        ///< its largest entry, or a share of `typical` if that is more
  double widest_box = 0;     ///< a wider box says nothing of an entry's size
  double largest_width = 0;  ///< of an entry's box
  bool is_guessed = false;
  bool is_float = false;
};

/// A run of one parameter's entries, in every plane.
struct PlaneTile {
  void *state, *scratch;
  void *lower, *upper, *scale;  ///< null unless the parameter has such an array
  std::int64_t state_pitch, scratch_pitch;
  int size, parameter;
  bool counted;
};

/// What a kernel captures of the Planes.
struct PlanesView {
  static constexpr int most_maxima = 6;

  DevicePointer<const PlaneTile> tiles;
  DevicePointer<const ParameterFacts> facts;
  DevicePointer<const GradientPlanes> gradients;
  DevicePointer<const double> numbers;
  int functions;
  SumsView sums;
  int sum_width, sum_count;
  DevicePointer<double> maxima;
};

/// All that a solver with constraints works on, as dense planes of one layout. So its kernels can
/// loop over any number of gradients, and know nothing of the caller's strides or of ranks.
/// constrained/entries.hpp has the means to write them. Only the constructor allocates.
class Planes {
 public:
  /// The most sums that one pass takes, and the most numbers that it is given.
  struct Capacity {
    int sums, numbers;
  };

  Planes(const Executor& executor, const std::vector<Batch>& batches,
         const BoundConstraints& constraints, Capacity capacity);

  /// There is one for the evaluated point, and one for each gradient there that is not constant.
  static int scratch_planes(const BoundConstraints& constraints);

  int functions() const { return static_cast<int>(gradients_.size()); }
  double unknowns() const { return unknowns_; }

  /// The machine epsilon of the least precise parameter.
  double precision() const { return precision_; }

  const std::vector<ParameterStep*>& parameters() const { return parameters_; }

  /// Reads the parameters' bounds and options, and then calls `complete(parameter, facts)`.
  template <class Complete>
  void set_facts(const Complete& complete) {
    ParameterFacts* facts = facts_.edit();
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      read_options(*parameters_[i], facts[i]);
      complete(i, facts[i]);
    }
    facts_.send(facts_.size());
  }

  /// Copies the caller's point into Plane::evaluated, and maybe the gradients into their planes.
  void read_evaluation(bool with_gradients, double constraint_scale);

  /// Copies Plane::evaluated or Plane::accepted into the caller's arrays.
  void publish(int plane) const;

  /// The place for the numbers that the next pass reads.
  double* numbers() { return numbers_.edit(); }

  /// Runs a kernel over all entries, and combines its first `sums` sums, and with `has_maxima` its
  /// maxima, over the ranks. Each of the two takes one allreduce.
  template <class Kernel>
  void run(const std::string& label, const Kernel& kernel, int sums, bool has_maxima = false);

  double sum(int slot) const { return totals_[slot]; }
  double largest(int slot) const;
  double largest(int slot, std::size_t parameter) const {
    return largest_[parameter * PlanesView::most_maxima + slot];
  }

 private:
  struct Copies {
    std::vector<ParameterStep*> parameters;
    Copier read, publish_evaluated, publish_accepted;
  };

  static void read_options(const ParameterStep& parameter, ParameterFacts& facts);
  void add_batch(const Batch& batch, const std::vector<GradientPlanes>& gradients,
                 std::vector<PlaneTile>& tiles);
  void* as_plane(const Batch& batch, int parameter, Tensor Piece::*array);
  PlanesView start_pass(int sums);
  void finish_pass(int sums, bool has_maxima);

  const Executor& executor_;
  const Comm& comm_;
  std::vector<ParameterStep*> parameters_;
  double unknowns_ = 0, precision_ = std::numeric_limits<double>::epsilon();
  int scratch_planes_, sum_width_;
  std::vector<Tensor> scratch_;
  std::vector<Copies> copies_;
  Table<PlaneTile> tiles_;
  Table<ParameterFacts> facts_;
  Table<GradientPlanes> gradients_;
  Table<double> numbers_;
  Sums sums_;
  Partials maxima_;
  Totals totals_;
  std::vector<double> largest_;
};

}  // namespace talweg::detail
