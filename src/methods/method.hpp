#pragma once

// What a method declares, and what it is given at each step.

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string_view>
#include <vector>

#include <talweg/report.hpp>

#include "comm/comm.hpp"
#include "core/errors.hpp"
#include "core/executor.hpp"
#include "core/settings.hpp"
#include "kernels/multivector.hpp"
#include "methods/blocks.hpp"

namespace talweg::detail {

struct Curvature;
struct Recipe;

/// A parameter's state that is not an array.
struct Progress {
  std::int64_t step = 0;      ///< updates so far
  double scalar = 1;          ///< see Variant::scalar_name
  std::int64_t failures = 0;  ///< the latest refreshes in a row in which a root failed
};

/// One parameter's part in the current step.
struct ParameterStep {
  const Recipe* recipe = nullptr;
  Progress progress;
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();
  /// Turns what a Piece holds into the gradient. Zero means that it is not to be read.
  double gradient_scale = 1;
  bool active = true;  ///< false if no rank has a gradient
};

/// Whether two parameters get the same coefficients.
inline bool same_coefficients(const ParameterStep& a, const ParameterStep& b) {
  return a.recipe == b.recipe && a.progress.updates == b.progress.updates &&
         a.progress.scalar == b.progress.scalar && a.lower == b.lower && a.upper == b.upper &&
         a.gradient_scale == b.gradient_scale;
}

/// A part of a parameter that this rank updates. All its tensors have one shape.
struct Piece {
  std::int64_t owner;  ///< indexes Batch::parameters
  Tensor values;
  Tensor gradient;
  std::vector<Tensor> state;
  Shape offset{};                               ///< in the global array
  Tensor lower{}, upper{}, weights{}, scale{};  ///< for L-BFGS, where the parameter has them
};

/// What this rank's pieces of a parameter are to its norm.
enum class Role {
  counted,   ///< a term in a sum over ranks
  repeated,  ///< a copy of what another rank counts
  local,     ///< all of it, in a step that each rank takes alone
};

/// What a variant with blocks knows of a parameter.
struct BlockedParameter {
  std::string name;
  std::shared_ptr<const Blocks> blocks;
  std::vector<Holder> holders;  ///< none if every rank updates all of it
};

/// The parameters that share a method's variant and a type, and so share their launches.
struct Batch {
  ScalarType type = ScalarType::none;
  std::vector<ParameterStep*> parameters;
  std::vector<Role> roles;  ///< one for each parameter
  Summation summation = Summation::plain;
  std::vector<Piece> pieces;
  std::vector<BlockedParameter> blocked;         ///< one for each parameter, if the variant has blocks
  std::vector<Shape> shapes;                     ///< of this rank's arrays, one for each parameter
  std::vector<Span> spans;                       ///< for L-BFGS: the state, one for each parameter
  bool has_weights = false, has_scales = false;  ///< likewise: as arrays, on any rank
  Curvature* curvature = nullptr;
  const Comm* comm = nullptr;
  bool gpu_aware = false;
  bool portable = false;  ///< dense algebra forgoes the vendor's library
};

/// "talweg::METHOD::PHASE".
std::string kernel_label(const Batch& batch, std::string_view phase);

struct StepContext {
  const Comm& comm;
  std::int64_t step;   ///< completed by the optimizer; it drives the schedules
  double clip_factor;  ///< from `clip_norm`
  StepReport& report;

  // For a method that works on the optimizer as a whole.
  const Settings* settings = nullptr;
  bool has_objective = false;
  double total_weight = 1;          ///< what a mean over ranks has divided the objective by
  double share = 1;                 ///< this rank's weight in the reduced objective
  double gradient_share = 1;        ///< and in the reduced gradient
  std::function<void()> project{};  ///< onto the arrays of bounds, for this method's parameters
};

[[noreturn]] inline void refuse_step(ErrorCode code, std::int64_t completed, std::string_view why) {
  fail(code, "step ", completed + 1, " refused: ", why, ". Nothing was changed.");
}

/// Runs one Batch through its method, without allocating.
class Updater {
 public:
  virtual ~Updater() = default;

  /// May communicate, or refuse or skip the step. Writes only scratch.
  virtual void prepare(const StepContext& context) = 0;

  /// Updates values, state and progress.
  virtual void apply(const StepContext& context) = 0;

  /// After `prepare`: whether the other methods are to leave their parameters alone in this step.
  virtual bool holds_others() const { return false; }

  /// Waits for work in the background, so that the state is complete.
  virtual void settle() {}
};

/// One form of a method, such as Adam with `amsgrad`. Its state starts as zeros.
struct Variant {
  std::vector<std::string_view> state_names;
  std::string_view scalar_name;  ///< empty unless it keeps Progress::scalar
  std::unique_ptr<Updater> (*make_updater)(const Executor&, const Batch&);
  const Blocking* blocking = nullptr;  ///< if it also keeps state by block
};

/// The largest entry of a gradient that a method's state can take, for each type.
struct GradientLimit {
  double in_float, in_double;

  double in(ScalarType type) const { return type == ScalarType::float32 ? in_float : in_double; }
};

namespace gradient_limit {
inline constexpr GradientLimit none{Range::unbounded, Range::unbounded};
/// The state holds the squares of entries.
inline constexpr GradientLimit squares{1e18, 1e150};
/// It holds sums of many squares, whose own squares are taken in double.
inline constexpr GradientLimit factors{1e16, 1e70};
}  // namespace gradient_limit

struct Method {
  std::string_view name;
  std::string_view summary;
  OptionTable options;

  /// The variant that the options call for. Throws if they contradict each other.
  const Variant& (*select)(const Settings&);

  GradientLimit largest_gradient = gradient_limit::squares;

  /// Checkpoints record it. Raise it when the meaning of the state changes.
  int state_version = 1;

  /// For a method that suits only some global shapes: which, and the recipe of the others.
  bool (*suits)(const Settings&, const Shape&) = nullptr;
  Recipe (*companion)(const Recipe&) = nullptr;

  /// The options of every method, or of the optimizer, that mean nothing to this one.
  std::vector<std::string_view> unused_options{};

  /// Values that take the place of the tables' defaults, given what the caller has named.
  Assignments (*implied_options)(const Assignments& given) = nullptr;
};

/// Every method, the default first.
const std::vector<Method>& methods();

/// The first of those.
const std::vector<Method>& elementwise_methods();

inline bool is_elementwise(const Method& method) {
  return &method - methods().data() < length(elementwise_methods());
}

}  // namespace talweg::detail
