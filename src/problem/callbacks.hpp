#pragma once

#include <talweg/curvature.hpp>

#include "methods/solver.hpp"

namespace talweg::detail {

/// Runs one of the caller's functions, once Talweg's own kernels have finished. If the function
/// throws on any rank, every rank throws. Collective.
void call_user(const Executor& executor, const Comm& comm, const std::function<void()>& function);

/// The functions that the caller has given, to answer a solver's requests within a step.
struct Callbacks {
  LossFunction objective;
  CurvatureProduct product, preconditioner;

  GivenFunctions given() const {
    return {objective != nullptr, product != nullptr, preconditioner != nullptr};
  }

  bool can_answer(Request request) const;

  /// Calls the function for the request. Returns this rank's objective, if that was asked for.
  /// Collective.
  double answer(const Executor& executor, const Comm& comm, Request request,
                const RequestArrays* arrays) const;

  /// Says which functions are set, in lines of "subject<tab>fact", for the ranks to compare.
  std::string describe() const;
};

}  // namespace talweg::detail
