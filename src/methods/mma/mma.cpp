// The method of moving asymptotes (Svanberg 1987), and its globally convergent form (Svanberg
// 2002).

#include "methods/mma/search.hpp"
#include "methods/solver_kinds.hpp"

namespace talweg::detail {
namespace {

class Mma final : public ConstrainedSolver {
 public:
  static std::unique_ptr<Solver> make() { return std::make_unique<Mma>(); }

 private:
  void allocate_own(const Recipe&) override { own_.allocate(*constraints_); }

  void declare(StateRecord& record) override {
    record.name = "mma";
    constrained_.declare(record, search_, *constraints_);
    own_.declare(record);
  }

  void reset() override {
    constrained_ = {};
    own_ = {};
  }

  std::unique_ptr<Search> make_search(const Search::Setup& setup) override {
    return std::make_unique<MmaSearch>(setup, constrained_, own_);
  }

  MmaState own_;
};

const Variant& select(const Recipe&) {
  static const Variant variant = constrained_variant("last_step", {"asymptotes"});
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
