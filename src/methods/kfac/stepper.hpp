#pragma once

#include "methods/kfac/solver.hpp"

namespace talweg::detail {

/// `batch` has the parameters of every layer.
std::unique_ptr<Stepper> make_kfac_stepper(const Executor& executor, const Batch& batch,
                                           KfacSolver& solver);

}  // namespace talweg::detail
