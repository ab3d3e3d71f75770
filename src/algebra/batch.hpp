#pragma once

// How a method sees the parameters that it updates.

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "algebra/bound_constraint.hpp"
#include "comm/block_exchange.hpp"
#include "comm/comm.hpp"
#include "core/executor.hpp"
#include "core/option_table.hpp"
#include "core/text.hpp"
#include "kernels/sums.hpp"

namespace talweg::detail {

class BlockGrid;
struct BoundRows;
struct Recipe;

/// Many codes write this or more where they mean no bound.
inline constexpr double no_bound = 1e20;

/// A dense range of elements in each of several vectors. That of vector k starts k·pitch elements
/// after `first`.
struct Span {
  static constexpr std::int64_t no_floats = std::numeric_limits<std::int64_t>::max();

  void* first;
  std::int64_t size, pitch;
  /// Whether it counts in sums. It is false if another rank counts the same elements.
  bool counted = true;
  /// The vectors from `first_float` on hold floats, whatever the type of the others. Their ranges
  /// start at `floats`, and are `pitch` floats apart.
  void* floats = nullptr;
  std::int64_t first_float = no_floats;
};

/// A parameter's state that is not an array.
struct Progress {
  std::int64_t updates = 0;
  double scalar = 1;          ///< one number for the method's own use; see Variant::scalar_name
  std::int64_t failures = 0;  ///< how many refreshes in a row have had a root that failed
};

/// The options of a parameter that kernels need, whatever its method is.
struct KernelOptions {
  bool maximize = false;
  double clip_value = 0;
  double scale = automatic;
  double max_step = 0;
  bool takes_logarithms = false;
};

/// What a method needs to know of one parameter in the current step, apart from its arrays.
struct ParameterStep {
  const Recipe* recipe = nullptr;
  KernelOptions options;
  Progress progress;
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();
  /// The factor that turns Piece::gradient into the gradient. With 0, that array is not read.
  double gradient_scale = 1;
  double largest_gradient = Range::unbounded;  ///< a larger entry would overflow the state
  bool active = true;                          ///< false if no rank has a gradient
  std::int64_t gradient_shift = 0;             ///< in bytes; see Pipeline::follow_gradients
};

/// Whether the updates of two parameters have the same coefficients.
inline bool same_coefficients(const ParameterStep& a, const ParameterStep& b) {
  return a.recipe == b.recipe && a.progress.updates == b.progress.updates &&
         a.progress.scalar == b.progress.scalar && a.lower == b.lower && a.upper == b.upper &&
         a.gradient_scale == b.gradient_scale && a.largest_gradient == b.largest_gradient;
}

/// A part of a parameter that this rank updates. All its tensors have one shape.
struct Piece {
  std::int64_t owner;  ///< the parameter's index in Batch::parameters
  Tensor values;
  Tensor gradient;
  std::vector<Tensor> state;
  Shape offset{};                               ///< of its first element, in the global array
  Tensor lower{}, upper{}, weights{}, scale{};  ///< empty unless the parameter has such an array
  /// For each constraint, its gradient or its coefficients. An empty Tensor stands for zeros.
  std::vector<Tensor> constraint_gradients{};
};

/// What a solver keeps for a parameter that has logarithms among its unknowns. See
/// methods/logarithms.hpp.
struct Logarithms {
  Tensor reference;  ///< each entry's size at the start, negated unless the entry is logarithmic
  Tensor unknowns;   ///< what the solver takes for the parameter's values
  Tensor accepted;   ///< the solver's accepted point, in the caller's units
  Tensor flags{};    ///< not 0 where an entry is logarithmic; without them, every entry is
};

/// How this rank's pieces of a parameter count in a norm over all ranks.
enum class Role {
  counted,   ///< they are a term of the sum over ranks
  repeated,  ///< they are copies of pieces that another rank counts
  local,     ///< they are the whole norm, because each rank takes this step alone
};

/// What a method that keeps state by block knows of a parameter.
struct BlockedParameter {
  std::string name;
  std::shared_ptr<const BlockGrid> blocks;
  Holders holders;
};

/// The parameters that share a method's variant and a type, and so share their kernel launches.
struct Batch {
  std::string_view method_name;
  ScalarType type = ScalarType::none;
  std::vector<ParameterStep*> parameters;
  std::vector<Piece> pieces;
  std::map<std::size_t, Logarithms> logarithms;  ///< by the index of each piece that has any

  // Each of these has an element for each parameter.
  std::vector<Role> roles;
  std::vector<Shape> shapes;              ///< of this rank's arrays
  std::vector<Span> spans;                ///< of this rank's state arrays
  std::vector<BlockedParameter> blocked;  ///< empty unless the variant has blocks

  std::int64_t state_arrays = 0;  ///< how many each parameter has
  std::int64_t unknowns = 0;      ///< the parameters' elements, over all ranks
  /// Whether any parameter of the optimizer has an array of weights, or of scales.
  bool has_weights = false, has_scales = false;
  bool has_gradients = false;  ///< whether this rank has bound any
  Summation summation = Summation::plain;
  const Comm* comm = nullptr;
  const BoundRows* rows = nullptr;  ///< for a method that takes rows; each step refreshes them
  bool gpu_aware = false;
  bool portable = false;  ///< whether dense algebra does without the vendor's library
};

/// Returns "talweg::METHOD::PHASE".
inline std::string kernel_label(const Batch& batch, std::string_view phase) {
  return concat("talweg::", batch.method_name, "::", phase);
}

}  // namespace talweg::detail
