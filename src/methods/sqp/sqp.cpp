// Sequential quadratic programming, with a limited-memory model of the Lagrangian.

#include "methods/constrained_solver.hpp"
#include "methods/sqp/search.hpp"

namespace talweg::detail {
namespace {

class Sqp final : public ConstrainedSolver {
 public:
  static std::unique_ptr<Solver> make() { return std::make_unique<Sqp>(); }

  void allocate(const Executor&, const Comm&, const Recipe& recipe) override {
    history_ = static_cast<int>(recipe.options<SqpOptions>().history);
    search_.allocate(*constraints_);
    own_.allocate(*constraints_);
  }

  std::vector<StateRecord> state() override {
    StateRecord record{"sqp"};
    search_.declare(record, *constraints_);
    own_.declare(record, history_);
    return {record};
  }

  void restart(const Executor&) override {
    search_ = {};
    own_ = {};
  }

 private:
  std::unique_ptr<ConstrainedSearch> make_search(const Executor& executor,
                                                 const std::vector<Batch>& batches) override {
    return std::make_unique<SqpSearch>(executor, batches, *constraints_, search_, own_, history_);
  }

  int history_ = 1;
  SqpState own_;
};

const Variant& select(const Recipe& recipe) {
  static const Variant without_pairs = constrained_variant({"target"});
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
