#include "methods/lbfgs/upgrade.hpp"

#include <limits>

#include "algebra/search_state.hpp"
#include "methods/stored_options.hpp"

namespace talweg::detail {
namespace {

/// Numbers that version 1 lacks get the values of a new search. The line search starts again from
/// the trial in hand, since version 1 did not keep the gradient of any earlier trial.
void upgrade_numbers(Record& stored) {
  SearchState fresh;
  StateRecord declared;
  fresh.declare(declared);
  for (const StateRecord::Number& number : declared.numbers) {
    const std::string& name = number.name;
    const bool is_stale = name == "trials" || name == "is_bracketed" ||
                          name.rfind("low_", 0) == 0 || name.rfind("high_", 0) == 0;
    if (is_stale || stored.attributes.count(name) == 0) stored.attributes[name] = number.get();
  }
  stored.attributes["preconditioned_scale"] = stored.get<double>("scale");
  stored.attributes["low_slope"] = stored.get<double>("origin_slope");
  stored.attributes["least_gradient"] = std::numeric_limits<double>::max();
}

/// Version 1 did not record where the run stood, but the search's numbers tell.
void fill_run_record(Contents& contents) {
  const Record& search = contents.shared["lbfgs"];
  auto& run = contents.shared[run_record].attributes;
  if (search.get<double>("is_searching") != 0) run["best_array"] = "accepted";
  if (search.get<double>("has_best") == 0) return;
  const bool maximizes =
      has_value(Assignments(contents.root.get<std::string>("options")), "maximize", "true");
  run["objective"] = (maximizes ? -1 : 1) * search.get<double>("best_objective");
  run["iterations"] = static_cast<std::int64_t>(search.get<double>("iterations"));
}

}  // namespace

void upgrade_lbfgs(Contents& contents) {
  bool is_version_1 = false;
  for (auto& [name, record] : contents.parameters) {
    if (record.get<std::string>("method") != "lbfgs" ||
        record.get<std::int64_t>("state_version") != 1)
      continue;
    is_version_1 = true;
    record.attributes["state_version"] = std::int64_t{2};
    record.attributes["start_size"] = 0.0;
  }
  if (!is_version_1) return;
  // These were the defaults of version 1. A program that names them still gets them.
  edit_stored_options(contents, [](Assignments& options) {
    for (const auto& [key, value] :
         {std::pair{"gradient_tolerance", "1e-05"}, std::pair{"objective_tolerance", "1e-12"},
          std::pair{"nonfinite", "error"}}) {
      if (has_value(options, key, value)) options.erase(key);
    }
  });
  upgrade_numbers(contents.shared["lbfgs"]);
  fill_run_record(contents);
}

}  // namespace talweg::detail
