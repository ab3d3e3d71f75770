#pragma once

// What the physics-informed examples share: their flags, and their loop.

#include "common/training.hpp"

namespace example {

/// --steps, --log-every, --until-error and --hidden, with the defaults of the first and the last.
std::vector<Flag> pinn_flags(const std::string& steps, const std::string& hidden);

/// Two inputs, the widths of --hidden, and one output.
std::vector<std::int64_t> chosen_widths(const CommandLine& flags);

struct PinnProblem {
  std::function<talweg::StepReport()> step;
  std::function<double()> own_loss;  ///< this rank's terms
  std::function<double()> rms_error;
};

/// Steps up to --steps or --until-error, with checkpoints and a history, and prints the results.
void train_pinn(const World& world, const CommandLine& flags, talweg::Optimizer& optimizer,
                const PinnProblem& problem);

}  // namespace example
