#pragma once

#include "command/coupling/inputs.hpp"

namespace talweg::command {

/// Reads what the solver has computed into the optimizer's arrays, and takes the step. Collective.
StepReport answer_request(Run& run, Inputs& inputs, const Arguments& arguments);

}  // namespace talweg::command
