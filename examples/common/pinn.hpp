#pragma once

// What the physics-informed examples share: their flags, and their loop.

#include "common/training.hpp"

namespace example {

/// --steps, --log-every, --until-error and --hidden.
std::vector<Flag> pinn_flags();

/// Two inputs, the widths of --hidden or else the usual ones, and one output.
std::vector<std::int64_t> chosen_widths(const CommandLine& flags,
                                        const std::vector<std::int64_t>& usual);

struct PinnProblem {
  std::function<talweg::StepReport()> step;
  std::function<double()> own_loss;  ///< this rank's terms
  std::function<double()> rms_error;
  std::int64_t usual_log_period = 250;
};

/// Steps up to --steps or --until-error, with checkpoints and a history, and prints the results.
void train_pinn(const World& world, const CommandLine& flags, talweg::Optimizer& optimizer,
                const PinnProblem& problem);

}  // namespace example
