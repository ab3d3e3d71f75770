// Truncated Newton (Dembo and Steihaug 1983) within bounds. With H the caller's Hessian or
// Gauss-Newton matrix, conjugate gradients
//   minimize gᵀp + ½·pᵀHp within the bounds and a trust region, until ‖g + Hp‖ ≤ η·‖g‖.
// Then x ← x + t·p. The first trial has t = 1. If that fails, a line search shortens the step, so
// that the products are not wasted (Nocedal and Yuan 1998).

#include "methods/newton/trust_region.hpp"
#include "methods/solver_kinds.hpp"

namespace talweg::detail {
namespace {

class Newton final : public SearchSolver {
 public:
  static std::unique_ptr<Solver> make() { return std::make_unique<Newton>(); }

  std::optional<RequestVectors> request_vectors(Request request) const override {
    return request == Request::product
               ? RequestVectors{CgVector::conjugate, CgVector::product}
               : RequestVectors{CgVector::free_residual, CgVector::scaled_residual};
  }

 private:
  void declare(StateRecord& record) override {
    record.name = "newton";
    descent_.declare(record, search_);
    trust_region_.declare(record);
  }

  void reset() override {
    descent_ = {};
    trust_region_ = {};
  }

  std::unique_ptr<Search> make_search(const Search::Setup& setup) override {
    return std::make_unique<TrustRegion>(setup, descent_, trust_region_);
  }

  DescentState descent_;
  TrustRegionState trust_region_;
};

const Variant& select(const Recipe& recipe) {
  recipe.options<NewtonOptions>().check();
  static const Variant variant = descent_variant({"s0", "y0", "conjugate", "product", "residual"});
  return variant;
}

}  // namespace

Method newton() {
  return descent_method(
      "newton",
      "Truncated Newton within bounds, for a whole optimizer. It asks for products with your "
      "Hessian or Gauss-Newton matrix. Unless you name `nonfinite`, it is `back_off`.",
      table_of<NewtonOptions>(), select, Newton::make);
}

}  // namespace talweg::detail
