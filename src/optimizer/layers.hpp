#pragma once

// K-FAC's layers among an optimizer's parameters, and in its checkpoints.

#include <functional>

#include "checkpoint/contents.hpp"
#include "optimizer/parameter_set.hpp"

namespace talweg::detail {

/// `bias` may be empty.
void add_layer(const Executor& executor, ParameterSet& parameters, const std::string& name,
               const std::string& weight, const std::string& bias, const Options& options);

/// Throws unless the optimizer has such a layer.
LayerState& layer_named(ParameterSet& parameters, const std::string& name);

/// Throws if options that have been set since do not suit the layers.
void check_layers(ParameterSet& parameters);

/// Adds what the layers keep, and need in a step.
void add_layer_estimate(const Executor& executor, const Comm& comm, const Curvature& curvature,
                        MemoryEstimate& estimate);

/// Adds the layers' records. Collective.
void store_layers(const Executor& executor, const Comm& comm, Curvature& curvature,
                  Contents& contents);

/// Checks those records, and tells the reader where their arrays go. What it returns completes the
/// load, once they have been read.
std::function<void()> direct_layers(const Executor& executor, const Comm& comm,
                                    Curvature& curvature, Contents& contents);

}  // namespace talweg::detail
