#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "algebra/batch.hpp"
#include "comm/totals.hpp"
#include "kernels/copy.hpp"

namespace talweg::detail {

/// The numbers of the vectors that every search has. The state arrays count from 0 up. The others
/// are valid only during a step.
struct Vector {
  enum : int {
    first_scratch = -3,       ///< from here down, the constraints' gradients at the evaluated point
    evaluated_gradient = -2,  ///< of the minimized function, at that point
    evaluated = -1,           ///< the point that the caller has evaluated, and later the next trial
    accepted,
    gradient,   ///< the objective's, at the accepted point
    direction,  ///< the method's, or that of a probe
    sizes,      ///< what the run has shown of each entry's typical size, or 0
    first_own   ///< the method's own arrays follow, and last the gradient of each constraint
  };
};

/// Where a function has its gradient at the accepted point, and at the evaluated one. Function 0 is
/// the objective, and the constraints follow. A linear constraint has one vector for both.
struct GradientVectors {
  int accepted, evaluated;
};

/// What passes know of a parameter. Sizes fills in the members from `typical` on.
struct ParameterFacts {
  bool is_float = false;
  double lower = 0, upper = 0, max_step = 0;
  double scale = 0;            ///< the caller's option, or 0
  double gradient_factor = 1;  ///< turns the caller's gradient into that of the minimized function

  double typical = 1;        ///< its size at the start, or a guess if it has started as zeros
  double current = 1;        ///< its largest entry, or a share of `typical` if that is more
  double step_unit = 1;      ///< `typical`, or its box for as long as it has only been zeros
  double floor_share = 0;    ///< an entry near 0 keeps this share of its typical size
  double widest_box = 0;     ///< a wider box says nothing of an entry's size
  double largest_width = 0;  ///< of an entry's box
  double metric_factor = 1;  ///< its size, or what multiplies its scales, in a diagonal metric
  double common_factor = 1;  ///< 1 over the largest typical size of any parameter
  bool is_guessed = false;   ///< whether it has started as zeros
};

/// A run of one parameter's entries, in every vector.
struct VectorTile {
  void* state;
  float* floats;
  void *scratch, *evaluated, *evaluated_gradient;
  void *lower, *upper, *scale, *weights;  ///< null unless the parameter has such an array
  std::int64_t state_pitch, scratch_pitch;
  int size, parameter;
  bool counted;
};

/// What a kernel captures of the Vectors.
struct VectorsView {
  static constexpr int most_maxima = 7;

  DevicePointer<const VectorTile> tiles;
  DevicePointer<const ParameterFacts> facts;
  DevicePointer<const GradientVectors> gradients;
  DevicePointer<const double> numbers;
  int functions, first_float;
  SumsView sums;
  int sum_width, sum_count;
  DevicePointer<double> maxima;
};

/// Numbered vectors that each run over all of a method's parameters, in either type. All have the
/// dense layout of the state, so a pass can loop over any number of them, and knows nothing of the
/// caller's strides or of ranks. An array of the caller's is used in place if it has that layout,
/// and is copied otherwise. entries.hpp has the means to write passes. Only constructors allocate.
class Vectors {
 public:
  /// The most sums that one pass takes, and the most numbers that it is given.
  struct Capacity {
    int sums, numbers;
  };

  struct Term {
    std::int64_t vector;
    double coefficient;
  };

  /// The vectors are the batches' state arrays. Without `has_gradient`, the caller has bound none,
  /// and the solver fills Vector::evaluated_gradient.
  Vectors(const Executor& executor, const std::vector<Batch>& batches,
          const BoundConstraints& constraints, Capacity capacity, bool has_gradient);

  /// The vectors are the rows of a dense matrix that every rank has alike, so nothing is reduced.
  /// Only the first `size` elements of a row count.
  Vectors(const Executor& executor, const Tensor& rows, std::int64_t size);

  /// There is one for each constraint's gradient at the evaluated point, unless it is constant.
  static int scratch_vectors(const BoundConstraints& constraints);

  int functions() const { return static_cast<int>(gradients_.size()); }
  GradientVectors gradient(int function) const { return gradients_[function]; }
  double unknowns() const { return unknowns_; }

  /// The machine epsilon of the least precise parameter.
  double precision() const { return precision_; }

  const std::vector<ParameterStep*>& parameters() const { return parameters_; }
  const ParameterFacts& facts(std::size_t parameter) const { return facts_[length_of(parameter)]; }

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

  /// Makes the caller's point Vector::evaluated, and maybe brings in the gradients there.
  void read_evaluation(bool with_gradients, double constraint_scale);

  /// Makes Vector::evaluated the caller's point.
  void publish() const;

  /// A vector as one array for each parameter. No state may be sharded.
  std::vector<Tensor> arrays_of(int vector) const;

  /// The place for the numbers that the next pass reads.
  double* numbers() { return numbers_.edit(); }

  /// Runs a pass over all entries, and combines its first `sums` sums and its first `maxima` maxima
  /// over the ranks. Each of the two takes one allreduce, and they share one wait for a device.
  template <class Kernel>
  void run(const std::string& label, const Kernel& kernel, int sums = 0, int maxima = 0);

  double sum(int slot) const { return totals_[slot]; }
  double largest(int slot) const;
  double largest(int slot, std::size_t parameter) const {
    return largest_[slot * parameters_.size() + parameter];
  }

  /// Sets the vector `to` to the sum of up to four terms. It may be one of them.
  void combine(std::int64_t to, std::initializer_list<Term> terms = {});

  /// The next dot() sets `result` to the dot product of the two vectors. Three can be queued.
  void queue_dot(std::int64_t first, std::int64_t second, double& result);

  /// Returns one dot product, and finishes those that are queued in the same pass.
  double dot(std::int64_t first, std::int64_t second);

 private:
  static constexpr int longest_queue = 4;

  struct QueuedDot {
    std::int64_t first, second;
    double* result;
  };

  struct Copies {
    Copier read, publish;
  };

  static std::int64_t length_of(std::size_t count) { return static_cast<std::int64_t>(count); }
  void read_options(const ParameterStep& parameter, ParameterFacts& facts) const;
  void add_batch(const Batch& batch, const std::vector<GradientVectors>& gradients,
                 std::vector<VectorTile>& tiles);
  void* new_array(const Batch& batch, int parameter);
  void* constant_array(const Batch& batch, int parameter, Tensor Piece::*array);
  void adopt_tiles(std::vector<VectorTile> tiles, Summation summation);
  VectorsView start_pass(int sums);
  void finish_pass(int sums, int maxima);

  const Executor& executor_;
  const Comm* comm_ = nullptr;
  std::vector<ParameterStep*> parameters_;
  double unknowns_ = 0, precision_ = std::numeric_limits<double>::epsilon();
  int scratch_vectors_ = 0, sum_width_, first_float_ = std::numeric_limits<int>::max();
  bool has_gradient_ = true;
  std::vector<Tensor> scratch_;
  std::vector<Copies> copies_;
  std::vector<std::pair<Tensor, VectorTile>> wholes_;  ///< each parameter's layout, and its starts
  std::vector<QueuedDot> dots_;
  Table<VectorTile> tiles_;
  Table<ParameterFacts> facts_;
  Table<GradientVectors> gradients_;
  Table<double> numbers_;
  Sums sums_;
  Partials maxima_;
  Totals totals_;
  std::vector<double> largest_;
};

}  // namespace talweg::detail
