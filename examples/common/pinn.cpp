#include "common/pinn.hpp"

#include <sstream>

namespace example {
namespace {

double chosen_error(const CommandLine& flags) {
  std::istringstream text(flags.text("until-error"));
  double error = 0;
  if (!(text >> error) || !(text >> std::ws).eof() || error < 0)
    throw std::invalid_argument("--until-error takes a number from 0 on, such as 1e-3");
  return error;
}

}  // namespace

std::vector<Flag> pinn_flags() {
  return {{"steps", "N", "10000", "in all, with any before a resume"},
          {"log-every", "N", "auto", "steps between the history's rows"},
          {"until-error", "X", "0", "ends at the first of those rows whose error is that small"},
          {"hidden", "N,N,...", "auto", "the hidden layers' widths"}};
}

std::vector<std::int64_t> chosen_widths(const CommandLine& flags,
                                        const std::vector<std::int64_t>& usual) {
  std::vector<std::int64_t> widths =
      flags.text("hidden") == "auto" ? usual : flags.integers("hidden", 1, 1 << 16);
  widths.insert(widths.begin(), 2);
  widths.push_back(1);
  return widths;
}

void train_pinn(const World& world, const CommandLine& flags, talweg::Optimizer& optimizer,
                const PinnProblem& problem) {
  const std::int64_t steps = flags.integer("steps", 0, 1'000'000'000);
  const std::int64_t log_every = flags.text("log-every") == "auto"
                                     ? problem.usual_log_period
                                     : flags.integer("log-every", 1, 1'000'000'000);
  const double enough = chosen_error(flags);
  Journal journal(world, flags, optimizer, "loss,rms_error", 250);
  while (optimizer.step_count() < steps) {
    const talweg::StepReport report = problem.step();
    // After a skipped step the same points would give the same gradient for ever.
    bool last = report.step == steps || report.skipped || !report.running();
    if (last || report.step % log_every == 0) {
      double error = journal.untimed(problem.rms_error);
      if (error <= enough) {
        optimizer.restore_best();  // that error may be of a solver's trial point
        error = journal.untimed(problem.rms_error);
      }
      last = last || error <= enough;
      journal.record({report.objective, error});
      if (last || report.step % 1000 == 0) {
        world.print("step %6lld   loss %.3e   error %.3e\n", static_cast<long long>(report.step),
                    report.objective, error);
      }
    }
    if (!journal.go_on(last)) break;
  }
  optimizer.restore_best();  // a solver has left its next trial point in the network
  const double seconds = journal.seconds();
  const double loss = World::sum(problem.own_loss());
  world.print("method=%s status=%s ranks=%d steps=%lld seconds=%.2f loss=%.10e rms_error=%.10e\n",
              flags.text("method").c_str(), journal.status(), world.size,
              static_cast<long long>(optimizer.step_count()), seconds, loss, problem.rms_error());
}

}  // namespace example
