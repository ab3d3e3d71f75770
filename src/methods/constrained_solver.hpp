#pragma once

#include "constrained/search.hpp"
#include "methods/solver.hpp"

namespace talweg::detail {

/// The base of a solver that is a ConstrainedSearch. Its options derive from ConstrainedOptions,
/// and its variant comes from `constrained_variant`.
class ConstrainedSolver : public Solver {
 public:
  void use_constraints(const BoundConstraints& constraints) final { constraints_ = &constraints; }
  std::unique_ptr<Stepper> make_stepper(const Executor& executor,
                                        const std::vector<Batch>& batches) final;
  bool has_begun() const final { return search_.evaluations > 0; }
  Request request() const final {
    return search_.ending == Ending::none ? Request::evaluation : Request::none;
  }
  bool wants_derivatives(const Recipe&) const final { return search_.wants_derivatives; }
  std::string_view best_point_array() const final { return search_.is_searching ? "accepted" : ""; }

  std::int64_t scratch_arrays() const final { return Planes::scratch_planes(*constraints_); }

  void forget_point() final {
    search_.has_best = false;
    search_.break_off();
  }

 protected:
  virtual std::unique_ptr<ConstrainedSearch> make_search(const Executor& executor,
                                                         const std::vector<Batch>& batches) = 0;

  const BoundConstraints* constraints_ = nullptr;
  ConstrainedState search_;
};

/// The variant of such a solver: the planes that every search has, and then `own_planes`.
Variant constrained_variant(const std::vector<std::string_view>& own_planes);

/// Declares such a solver, with what they all can and cannot take.
Method constrained_method(std::string_view name, std::string_view summary,
                          const DeclaredOptions& options, const Variant& (*select)(const Recipe&),
                          std::unique_ptr<Solver> (*make_solver)());

}  // namespace talweg::detail
