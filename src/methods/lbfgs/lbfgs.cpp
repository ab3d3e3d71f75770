// L-BFGS (Nocedal 1980), projected onto a box. With sᵢ the steps, yᵢ the changes of the gradient
// and ρᵢ = 1/sᵢᵀyᵢ, and from q = g on the entries that no bound holds:
//   newest first:  αᵢ = ρᵢ·sᵢᵀq,   q ← q − αᵢ·yᵢ;     then r = (sᵀy/yᵀH₀y)·H₀·q for the newest pair
//   oldest first:  βᵢ = ρᵢ·yᵢᵀr,   r ← r + (αᵢ − βᵢ)·sᵢ
//   x ← project(x − t·r), with t from a strong-Wolfe search.

#include "methods/lbfgs/two_loop.hpp"
#include "methods/solver_kinds.hpp"

namespace talweg::detail {
namespace {

struct LbfgsOptions : DescentOptions {
  enum class Precision { of_parameter, always_float };

  using DescentOptions::DescentOptions;
  std::int64_t history = declare(
      Option::integer("history", 10, {1, 500}, "Pairs of steps and gradient changes that are kept")
          .structural());
  Precision history_precision = declare(
      Option::choice("history_precision", {"parameter", "float"},
                     "The type of those pairs; `float` saves memory and time for double parameters")
          .structural());

  bool keeps_floats() const { return history_precision == Precision::always_float; }
};

class Lbfgs final : public SearchSolver {
 public:
  static std::unique_ptr<Solver> make() { return std::make_unique<Lbfgs>(); }

  std::optional<RequestVectors> request_vectors(Request) const override {
    return RequestVectors{work_vector, Vector::direction};
  }

 private:
  void allocate_own(const Recipe& recipe) override {
    const auto& options = recipe.options<LbfgsOptions>();
    const std::int64_t count = options.history;
    history_.ratios.resize(options.keeps_floats() ? count : 0);
    history_.s_dot_y.resize(count * count);
    history_.s_dot_gradient.resize(count);
  }

  void declare(StateRecord& record) override {
    record.name = "lbfgs";
    descent_.declare(record, search_);
    history_.declare(record);
  }

  void reset() override {
    descent_ = {};
    history_ = {};
  }

  std::unique_ptr<Search> make_search(const Search::Setup& setup) override {
    return std::make_unique<TwoLoop>(setup, descent_, history_);
  }

  DescentState descent_;
  LbfgsHistory history_;
};

/// Each length of the history has a variant, whose state arrays end with s0, y0, s1, y1 and so on.
const Variant& select(const Recipe& recipe) {
  const auto& options = recipe.options<LbfgsOptions>();
  options.check();
  static const Variant without_pairs = descent_variant({});
  static const Variant before_floats = [] {
    Variant variant = descent_variant({"trial_s", "trial_y"});
    variant.first_float = length(variant.state_names);
    return variant;
  }();
  return with_numbered_arrays(options.keeps_floats() ? before_floats : without_pairs, {"s", "y"},
                              options.history);
}

}  // namespace

Method lbfgs() {
  return descent_method(
      "lbfgs",
      "Limited-memory BFGS within bounds, for a whole optimizer. Each step consumes one "
      "evaluation. Unless you name `nonfinite`, it is `back_off`.",
      table_of<LbfgsOptions>(), select, Lbfgs::make);
}

}  // namespace talweg::detail
