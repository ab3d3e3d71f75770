#pragma once

// K-FAC's layers in a checkpoint.

#include <functional>

#include "checkpoint/contents.hpp"
#include "methods/kfac/curvature.hpp"

namespace talweg::detail {

/// Adds the layers' records. Collective.
void store_layers(const Executor& executor, const Comm& comm, Curvature& curvature,
                  Contents& contents);

/// Checks those records, and tells the reader where their arrays go. What it returns completes the
/// load, once they have been read.
std::function<void()> direct_layers(const Executor& executor, const Comm& comm,
                                    Curvature& curvature, Contents& contents);

}  // namespace talweg::detail
