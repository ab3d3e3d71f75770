#pragma once

// K-FAC's layers among an optimizer's parameters.

#include "problem/parameter_set.hpp"

namespace talweg::detail {

/// For messages.
std::string layer_title(const std::string& name);

/// `bias` may be empty.
void add_layer(const Executor& executor, ParameterSet& parameters, const std::string& name,
               const std::string& weight, const std::string& bias, const Options& options);

/// Throws unless the optimizer has such a layer.
LayerState& layer_named(ParameterSet& parameters, const std::string& name);

/// Refuses the step after `completed` ones if K-FAC would only run its companion.
void check_kfac_has_layers(ParameterSet& parameters, std::int64_t completed);

/// Throws if options that have been set since do not suit the layers.
void check_layers(ParameterSet& parameters);

}  // namespace talweg::detail
