#pragma once

// What a method declares, and what it is given at each step.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include <talweg/report.hpp>

#include "algebra/batch.hpp"
#include "core/errors.hpp"
#include "core/option_struct.hpp"
#include "methods/blocks.hpp"

namespace talweg::detail {

class Solver;
struct Contents;

/// Which requests the caller has given a function for.
struct GivenFunctions {
  bool objective = false, product = false, preconditioner = false;
};

struct StepContext {
  const Comm& comm;
  std::int64_t step;   ///< how many steps the optimizer has completed; this drives the schedules
  double clip_factor;  ///< from `clip_norm`
  StepReport& report;

  // Only a Solver needs the rest.
  const Recipe* recipe = nullptr;  ///< the optimizer's own
  bool has_objective = false;
  double total_weight = 1;    ///< what a mean over ranks has divided the objective by
  double gradient_share = 1;  ///< this rank's weight in the reduced gradient
  GivenFunctions functions{};
};

[[noreturn]] inline void refuse_step(ErrorCode code, std::int64_t completed, std::string_view why) {
  fail(code, "step ", completed + 1, " refused: ", why, ". Nothing was changed.");
}

/// Runs one Batch through an element-wise or matrix method, without allocating.
class Updater {
 public:
  virtual ~Updater() = default;

  /// May communicate, or refuse the step. It writes only scratch memory.
  virtual void prepare(const StepContext& context) = 0;

  /// Updates values, state and progress.
  virtual void apply(const StepContext& context) = 0;

  /// Waits for work in the background, so that the state is complete.
  virtual void wait_for_background() {}

  /// Each gradient has moved in memory, by its ParameterStep::gradient_shift.
  virtual void follow_gradients() = 0;
};

/// One form of a method, such as Adam with `amsgrad`.
struct Variant {
  /// The state arrays that each parameter gets. They have its shape, and start as zeros.
  std::vector<std::string_view> state_names;
  std::string_view scalar_name;  ///< what checkpoints call Progress::scalar; empty if it is unused
  /// Null if the method's Solver updates the parameters.
  std::unique_ptr<Updater> (*make_updater)(const Executor&, const Batch&) = nullptr;
  const Blocking* blocking = nullptr;  ///< set if it also keeps state by block
  /// The state arrays from this index on hold floats. The others have the parameter's type.
  std::int64_t first_float = Span::no_floats;

  ScalarType type_of(std::int64_t array, ScalarType parameter) const {
    return array < first_float ? parameter : ScalarType::float32;
  }

  /// The bytes that the first `arrays` state arrays take for each element of a parameter.
  std::int64_t bytes_before(std::int64_t arrays, ScalarType parameter) const {
    const std::int64_t plain = std::min(arrays, first_float);
    return plain * size_of(parameter) + (arrays - plain) * size_of(ScalarType::float32);
  }

  std::int64_t element_bytes(ScalarType parameter) const {
    return bytes_before(length(state_names), parameter);
  }
};

/// The same variant with more state arrays: each stem followed by 0, then each followed by 1, and
/// so on for `count` numbers. A variant must always come with the same stems.
const Variant& with_numbered_arrays(const Variant& variant,
                                    std::initializer_list<std::string_view> stems,
                                    std::int64_t count);

/// The largest entry of a gradient that a method's state can take, for each type.
struct GradientLimit {
  double in_float, in_double;

  /// In float, a small parameter has fewer squares to add up, and so may go up to this.
  double in_small_float = in_float;

  double in(ScalarType type, std::int64_t elements) const {
    if (type != ScalarType::float32) return in_double;
    return std::clamp(1e19 / std::sqrt(static_cast<double>(elements)), in_float, in_small_float);
  }
};

namespace gradient_limit {
inline constexpr GradientLimit none{Range::unbounded, Range::unbounded};
/// The state holds the squares of entries.
inline constexpr GradientLimit squares{1e18, 1e150};
/// It holds sums of many squares, and those sums are squared again, in double.
inline constexpr GradientLimit factors{1e16, 1e70, 1e18};
}  // namespace gradient_limit

/// What a method can take. Every method takes bounds. The refusals, their texts and the manual's
/// table all follow from this.
struct Capabilities {
  bool clipping = true;
  bool schedule = true;
  bool local_steps = true;
  bool weights = false;  ///< the diagonal of an inner product
  bool scales = false;
  bool preconditioner = false;
  bool layers = false;
  bool rows = false;  ///< residuals and a Jacobian, in place of gradients
  bool inequalities = false, equalities = false;  ///< as constraints
};

/// A table of options that is not a method's own, with its heading in the manual.
struct OptionSection {
  std::string_view name, summary;
  const OptionTable* table;
  bool is_method = false;
};

struct Method {
  std::string_view name;
  std::string_view summary;
  DeclaredOptions options;

  /// Returns the variant that the recipe's options call for. Throws if they contradict each other.
  const Variant& (*select)(const Recipe&);

  GradientLimit largest_gradient = gradient_limit::squares;
  Capabilities takes{};

  /// Set for a method that keeps state across parameters.
  std::unique_ptr<Solver> (*make_solver)() = nullptr;

  /// Whether the method works on all of the optimizer's parameters, and decides when it is done.
  bool ends = false;

  /// Checkpoints record this number. Raise it when the meaning of the state changes.
  int state_version = 1;

  /// Rewrites what an earlier release has stored for this method, so that the run carries on.
  void (*upgrade)(Contents&, const Method&) = nullptr;

  /// For a method that suits only some global shapes: whether it suits a shape, and the recipe
  /// for the parameters that it does not suit.
  bool (*suits)(const Recipe&, const Shape&) = nullptr;
  Recipe (*companion)(const Recipe&) = nullptr;

  /// Options whose values take the place of the tables' defaults.
  const char* implied_options = "";

  /// The same for a run that begins on a device. It keeps them wherever it is resumed.
  const char* options_on_device = "";

  /// The options of other calls that belong to this method.
  std::vector<OptionSection> other_options{};

  /// Whether all of the optimizer's parameters must have this method.
  bool owns_optimizer() const { return ends || takes.rows; }
};

/// Every method, with the default one first.
const std::vector<Method>& methods();

/// The element-wise methods, which are the first ones of methods().
const std::vector<Method>& elementwise_methods();

inline bool is_elementwise(const Method& method) {
  return &method - methods().data() < length(elementwise_methods());
}

/// Returns words such as "method=a or method=b", for the methods that have a capability.
std::string methods_that_take(bool Capabilities::*capability);

}  // namespace talweg::detail
