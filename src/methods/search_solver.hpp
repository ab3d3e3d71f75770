#pragma once

#include "methods/solver.hpp"
#include "solvers/search/search.hpp"

namespace talweg::detail {

/// The base of a solver that is a Search. Its options derive from SearchOptions, and its variant's
/// state arrays begin with those of Vector.
class SearchSolver : public Solver {
 public:
  void use_constraints(const BoundConstraints& constraints) final { constraints_ = &constraints; }
  void allocate(const Executor&, const Comm&, const Recipe& recipe) final;
  std::vector<StateRecord> state() final;
  std::unique_ptr<Stepper> make_stepper(const Executor& executor,
                                        const std::vector<Batch>& batches) final;
  void restart(const Executor&) final;
  bool has_begun() const final { return search_.evaluations > 0; }
  Request request() const final { return search_.verdict ? Request::none : search_.request; }
  bool wants_derivatives(const Recipe&) const final {
    return search_.wants_derivatives && !search_.by_differences.is_open;
  }
  bool is_differencing() const final { return search_.by_differences.is_open; }
  bool takes_differences() const final { return takes_differences_; }
  std::int64_t batch(const Recipe& recipe) const final {
    const auto& options = recipe.options<SearchOptions>();
    return options.takes_differences() ? options.batch : 0;
  }
  std::string_view best_point_array() const final {
    return search_.has_best && (search_.is_searching || search_.by_differences.is_open) ? "accepted"
                                                                                        : "";
  }
  std::int64_t scratch_arrays() const final { return Vectors::scratch_vectors(*constraints_); }

  void forget_point() final {
    search_.has_best = false;
    search_.break_off();
  }

  /// Lists the state, under the method's name.
  virtual void declare(StateRecord& record) = 0;

 protected:
  /// These two concern the method's own state.
  virtual void allocate_own(const Recipe&) {}
  virtual void reset() = 0;

  virtual std::unique_ptr<Search> make_search(const Search::Setup& setup) = 0;

  static inline const BoundConstraints no_constraints;
  const BoundConstraints* constraints_ = &no_constraints;
  SearchState search_;

 private:
  bool takes_differences_ = false;
};

/// Declares such a solver, with what they all can and cannot take.
Method search_method(std::string_view name, std::string_view summary,
                     const DeclaredOptions& options, const Variant& (*select)(const Recipe&),
                     std::unique_ptr<Solver> (*make_solver)());

}  // namespace talweg::detail
