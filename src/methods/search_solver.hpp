#pragma once

#include "algebra/descent_search.hpp"
#include "methods/solver.hpp"

namespace talweg::detail {

/// The base of a solver that is a DescentSearch with a CurvatureModel of its own. Its options
/// derive from SearchOptions, and its variant's state arrays begin with those of Vector.
class SearchSolver : public Solver {
 public:
  std::unique_ptr<Stepper> make_stepper(const Executor& executor,
                                        const std::vector<Batch>& batches) final;
  bool has_begun() const final { return search_.evaluations > 0; }
  Request request() const final {
    return search_.ending == Ending::none ? search_.request : Request::none;
  }
  std::string_view best_point_array() const final { return search_.is_searching ? "accepted" : ""; }

  void forget_point() final {
    search_.break_off();
    search_.has_best = false;
  }

  /// How many pairs (s, y) the state has, and the most dot products or terms that the model queues.
  virtual std::int64_t slots() const { return 1; }
  virtual std::int64_t longest_queue() const { return 4; }

  virtual std::unique_ptr<CurvatureModel> make_model(const Executor& executor,
                                                     const std::vector<Batch>& batches,
                                                     SearchWorkspace& workspace) = 0;

 protected:
  SearchState search_;
};

/// The variant of such a solver: the vectors that every search has, and then `own_vectors`.
Variant search_variant(const std::vector<std::string_view>& own_vectors);

/// Refuses a step that lacks the objective, or some parameter's gradient.
void check_evaluation(const StepContext& context);

/// Throws if the options of the line search contradict each other.
void check_search_options(const SearchOptions& options);

/// Declares such a solver, with what they all can and cannot take.
Method search_method(std::string_view name, std::string_view summary,
                     const DeclaredOptions& options, const Variant& (*select)(const Recipe&),
                     std::unique_ptr<Solver> (*make_solver)());

}  // namespace talweg::detail
