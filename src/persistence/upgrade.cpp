#include "persistence/upgrade.hpp"

#include "methods/method.hpp"

namespace talweg::detail {

void upgrade(Contents& contents) {
  auto& run = contents.shared[run_record].attributes;
  run.try_emplace("opening_options", "");
  run.try_emplace("objective", StepReport::unknown);
  run.try_emplace("iterations", std::int64_t{-1});
  run.try_emplace("ending", std::int64_t{0});
  run.try_emplace("cause", std::int64_t{0});
  run.try_emplace("best_array", "values");
  for (auto& [name, record] : contents.parameters)
    record.attributes.try_emplace("opening_options", "");
  for (const Method& method : methods()) {
    if (method.upgrade != nullptr) method.upgrade(contents, method);
  }
}

Position stored_position(const Contents& contents) {
  const Record& run = contents.shared.at(run_record);
  return {contents.root.get<std::int64_t>("step"),
          0,
          run.get<double>("objective"),
          run.get<std::int64_t>("iterations"),
          static_cast<Ending>(run.get<std::int64_t>("ending")),
          static_cast<Cause>(run.get<std::int64_t>("cause"))};
}

}  // namespace talweg::detail
