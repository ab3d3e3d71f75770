#include <iostream>

#include "command/commands.hpp"
#include "command/json.hpp"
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
  std::vector<std::string> items;
  for (const OptionSection& section : sections) {
    std::vector<std::string> options;
    for (const Option& option : *section.table) {
      options.push_back(json::object({{"name", json::string(option.name)},
                                      {"default", json::string(option.format(option.fallback))},
                                      {"takes", json::string(option.allowed())},
                                      {"changes", json::string(name_of(option.lifetime))},
                                      {"meaning", json::string(option.meaning)}}));
    }
    items.push_back(json::object({{"name", json::string(section.name)},
                                  {"is_method", section.is_method ? "true" : "false"},
                                  {"summary", json::string(section.summary)},
                                  {"options", json::array(options)}}));
  }
  std::cout << (arguments.json ? json::array(items) + "\n" : as_markdown(sections));
  return fine;
}

}  // namespace talweg::command
