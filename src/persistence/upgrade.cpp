#include "persistence/upgrade.hpp"

#include "optimizer/searching.hpp"

namespace talweg::detail {
namespace {

bool has(const Assignments& options, std::string_view key, std::string_view value) {
  const std::string* found = options.find(key);
  return found != nullptr && *found == value;
}

void upgrade_options(Record& record, bool is_first_lbfgs) {
  Assignments options(record.get<std::string>("options"));
  if (has(options, "method", "soap") && options.find("rotate_second_moment") == nullptr)
    options.set({"rotate_second_moment", "false"});
  // These were the defaults. A program that names them still gets them.
  for (const auto& [key, value] : {std::pair{"gradient_tolerance", "1e-05"},
                                   {"objective_tolerance", "1e-12"},
                                   {"nonfinite", "error"}}) {
    if (is_first_lbfgs && has(options, key, value)) options.erase(key);
  }
  record.attributes["options"] = options.text();
}

}  // namespace

void upgrade(Contents& contents) {
  bool is_first_lbfgs = false;
  for (auto& [name, record] : contents.parameters) {
    record.attributes.try_emplace("opening_options", "");
    if (record.get<std::string>("method") == "lbfgs" &&
        record.get<std::int64_t>("state_version") == 1) {
      is_first_lbfgs = true;
      record.attributes["state_version"] = std::int64_t{2};
      record.attributes["start_size"] = 0.0;
    }
    upgrade_options(record, is_first_lbfgs);
  }
  upgrade_options(contents.root, is_first_lbfgs);
  if (is_first_lbfgs) upgrade_search(contents);

  auto& root = contents.root.attributes;
  const auto search = contents.shared.find("lbfgs");
  if (is_first_lbfgs && search->second.get<double>("has_best") != 0) {
    const bool maximizes =
        has(Assignments(contents.root.get<std::string>("options")), "maximize", "true");
    root["objective"] = (maximizes ? -1 : 1) * search->second.get<double>("best_objective");
    root["iterations"] = static_cast<std::int64_t>(search->second.get<double>("iterations"));
  }
  root.try_emplace("opening_options", "");
  root.try_emplace("objective", StepReport::unknown);
  root.try_emplace("iterations", std::int64_t{-1});
  root.try_emplace("ending", std::int64_t{0});
  root.try_emplace("cause", std::int64_t{0});
}

}  // namespace talweg::detail
