// Sequential quadratic programming, with a limited-memory model of the Lagrangian.

#include "methods/solver_kinds.hpp"
#include "methods/sqp/search.hpp"

namespace talweg::detail {
namespace {

class Sqp final : public ConstrainedSolver {
 public:
  static std::unique_ptr<Solver> make() { return std::make_unique<Sqp>(); }

 private:
  void allocate_own(const Recipe& recipe) override {
    history_ = static_cast<int>(recipe.options<SqpOptions>().history);
    own_.allocate(*constraints_);
  }

  void declare(StateRecord& record) override {
    record.name = "sqp";
    constrained_.declare(record, search_, *constraints_);
    own_.declare(record, history_);
  }

  void reset() override {
    constrained_ = {};
    own_ = {};
  }

  std::unique_ptr<Search> make_search(const Search::Setup& setup) override {
    return std::make_unique<SqpSearch>(setup, constrained_, own_, history_);
  }

  int history_ = 1;
  SqpState own_;
};

const Variant& select(const Recipe& recipe) {
  static const Variant without_pairs = constrained_variant("target", {});
  return with_numbered_arrays(without_pairs, {"s", "y"}, recipe.options<SqpOptions>().history);
}

}  // namespace

Method sqp() {
  Method method = constrained_method(
      "sqp",
      "Sequential quadratic programming, for equalities, inequalities and bounds. Each step "
      "consumes one evaluation. Unless you name `nonfinite`, it is `back_off`.",
      table_of<SqpOptions>(), select, Sqp::make);
  method.takes.equalities = true;
  return method;
}

}  // namespace talweg::detail
