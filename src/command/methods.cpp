#include <iostream>

#include "command/commands.hpp"
#include "optimizer/option_reference.hpp"

namespace talweg::command {

using namespace detail;

ExitCode methods(const Arguments& arguments) {
  std::vector<OptionSection> sections =
      arguments.words.empty() ? option_sections() : std::vector<OptionSection>();
  for (const std::string& name : arguments.words) {
    const auto number = static_cast<std::size_t>(common_options().front().parse(name));
    sections.push_back(section_of(detail::methods()[number]));
  }
  Json items = Json::array();
  for (const OptionSection& section : sections) {
    Json options = Json::array();
    for (const Option& option : *section.table) {
      options.push_back({{"name", option.name},
                         {"default", option.format(option.default_value)},
                         {"takes", option.allowed()},
                         {"changes", name_of(option.lifetime)},
                         {"meaning", option.meaning}});
    }
    items.push_back({{"name", section.name},
                     {"is_method", section.is_method},
                     {"summary", section.summary},
                     {"options", options}});
  }
  if (arguments.json) {
    print_json(items);
  } else {
    std::cout << as_markdown(sections);
  }
  return fine;
}

}  // namespace talweg::command
