// The method of moving asymptotes (Svanberg 1987), and its globally convergent form (Svanberg
// 2002).

#include "methods/constrained_solver.hpp"
#include "methods/mma/search.hpp"

namespace talweg::detail {
namespace {

class Mma final : public ConstrainedSolver {
 public:
  static std::unique_ptr<Solver> make() { return std::make_unique<Mma>(); }

  void allocate(const Executor&, const Comm&, const Recipe&) override {
    search_.allocate(*constraints_);
    own_.allocate(*constraints_);
  }

  std::vector<StateRecord> state() override {
    StateRecord record{"mma"};
    search_.declare(record, *constraints_);
    own_.declare(record);
    return {record};
  }

  void restart(const Executor&) override {
    search_ = {};
    own_ = {};
  }

 private:
  std::unique_ptr<ConstrainedSearch> make_search(const Executor& executor,
                                                 const std::vector<Batch>& batches) override {
    return std::make_unique<MmaSearch>(executor, batches, *constraints_, search_, own_);
  }

  MmaState own_;
};

const Variant& select(const Recipe&) {
  static const Variant variant = constrained_variant({"last_step", "asymptotes"});
  return variant;
}

}  // namespace

Method mma() {
  Method method = constrained_method(
      "mma",
      "The method of moving asymptotes, for design within bounds and inequalities. Each step "
      "consumes one evaluation. Unless you name them, `nonfinite` is `back_off` and `first_step` "
      "is 0.5.",
      table_of<MmaOptions>(), select, Mma::make);
  method.implied_options = "nonfinite=back_off first_step=0.5";
  return method;
}

}  // namespace talweg::detail
