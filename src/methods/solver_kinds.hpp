#pragma once

// The two kinds of SearchSolver.

#include "methods/search_solver.hpp"
#include "solvers/search/constrained_search.hpp"
#include "solvers/search/descent_search.hpp"

namespace talweg::detail {

/// The variant of a DescentSearch: the vectors that every one has, and then `own_vectors`.
Variant descent_variant(const std::vector<std::string_view>& own_vectors);

/// A search_method that also takes weights and a preconditioner.
Method descent_method(std::string_view name, std::string_view summary,
                      const DeclaredOptions& options, const Variant& (*select)(const Recipe&),
                      std::unique_ptr<Solver> (*make_solver)());

/// The base of a solver that is a ConstrainedSearch.
class ConstrainedSolver : public SearchSolver {
 protected:
  ConstrainedState constrained_;
};

/// The variant of such a solver, which has a name of its own for Vector::direction.
Variant constrained_variant(std::string_view direction,
                            const std::vector<std::string_view>& own_vectors);

/// A search_method that also takes inequalities.
Method constrained_method(std::string_view name, std::string_view summary,
                          const DeclaredOptions& options, const Variant& (*select)(const Recipe&),
                          std::unique_ptr<Solver> (*make_solver)());

}  // namespace talweg::detail
