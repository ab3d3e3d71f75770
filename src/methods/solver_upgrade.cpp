#include "methods/solver_upgrade.hpp"

#include "methods/solver.hpp"
#include "methods/stored_options.hpp"

namespace talweg::detail {
namespace {

/// The first L-BFGS had other defaults, and did not record where the run stood.
void upgrade_first_lbfgs(Contents& contents, Record& search) {
  // A program that names these values still gets them.
  edit_stored_options(contents, [](Assignments& options) {
    for (const auto& [key, value] :
         {std::pair{"gradient_tolerance", "1e-05"}, std::pair{"objective_tolerance", "1e-12"},
          std::pair{"nonfinite", "error"}}) {
      if (has_value(options, key, value)) options.erase(key);
    }
  });
  search.attributes["preconditioned_scale"] = search.get<double>("scale");
  auto& run = contents.shared[run_record].attributes;
  if (search.get<double>("is_searching") != 0) run["best_array"] = "accepted";
  if (search.get<double>("has_best") == 0) return;
  const bool maximizes =
      has_value(Assignments(contents.root.get<std::string>("options")), "maximize", "true");
  run["objective"] = (maximizes ? -1 : 1) * search.get<double>("best_objective");
  run["iterations"] = static_cast<std::int64_t>(search.get<double>("iterations"));
}

}  // namespace

std::int64_t upgrade_solver(Contents& contents, const Method& method) {
  std::int64_t version = 0;
  for (auto& [name, record] : contents.parameters) {
    const std::int64_t stored = record.get<std::int64_t>("state_version");
    if (record.get<std::string>("method") != method.name || stored >= method.state_version)
      continue;
    version = stored;
    record.attributes["state_version"] = std::int64_t{method.state_version};
    record.attributes.try_emplace("start_size", 0.0);
    record.may_lack_arrays = true;
  }
  if (version == 0) return 0;
  const std::unique_ptr<Solver> fresh = method.make_solver();
  const std::vector<StateRecord> declared = fresh->state();
  auto& numbers = contents.shared[std::string(method.name)].attributes;
  for (const StateRecord::Number& number : declared.front().numbers)
    numbers.try_emplace(number.name, number.get());
  return version;
}

/// The line search starts again from the trial in hand, since any gradient that it has kept lies
/// where the trial's own pair now goes.
void upgrade_descent(Contents& contents, const Method& method) {
  const std::int64_t version = upgrade_solver(contents, method);
  if (version == 0) return;
  Record& search = contents.shared[std::string(method.name)];
  auto& numbers = search.attributes;
  for (const char* name : {"trials", "refinements", "is_bracketed", "low_step", "low_value",
                           "low_mismatch", "kept_step", "kept_value"})
    numbers[name] = 0.0;
  numbers["low_slope"] = numbers["origin_slope"];
  numbers["standing_objective"] = numbers["lowest_objective"] = numbers["best_objective"];
  if (version == 1 && method.name == "lbfgs") upgrade_first_lbfgs(contents, search);
}

/// A probe of the earlier kind becomes a new starting point, which lies right beside the old one.
void upgrade_constrained(Contents& contents, const Method& method) {
  if (upgrade_solver(contents, method) == 0) return;
  Record& search = contents.shared[std::string(method.name)];
  if (search.get<std::int64_t>("probed_ending") != 0) search.attributes["is_searching"] = 0.0;
}

}  // namespace talweg::detail
