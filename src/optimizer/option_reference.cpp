#include "core/text.hpp"
#include "optimizer/configuration.hpp"

namespace talweg {
namespace {

using detail::concat;
using detail::Lifetime;

std::string section(std::string_view title, std::string_view summary,
                    const detail::OptionTable& table) {
  std::string text = concat("## ", title, "\n\n", summary,
                            "\n\n| Option | Default | Takes | Changes | Meaning |\n"
                            "|---|---|---|---|---|\n");
  for (const detail::Option& option : table) {
    const char* lifetime = option.lifetime == Lifetime::changeable   ? "changeable"
                           : option.lifetime == Lifetime::structural ? "structural"
                                                                     : "setup";
    const std::string alias = option.alias.empty() ? "" : concat(" or `", option.alias, "`");
    text += concat("| `", option.name, "`", alias, " | ", option.format(option.fallback), " | ",
                   option.allowed(), " | ", lifetime, " | ", option.meaning, " |\n");
  }
  return text;
}

}  // namespace

std::vector<std::string> method_names() {
  std::vector<std::string> names;
  for (const detail::Method& method : detail::methods()) names.emplace_back(method.name);
  return names;
}

std::string option_reference() {
  std::string text =
      concat(section("The optimizer", "These cannot be set on one parameter.",
                     detail::optimizer_options()),
             "\n",
             section("Every method", "A parameter inherits these even if it names its own method.",
                     detail::common_options()));
  for (const detail::Method& method : detail::methods()) {
    text += concat("\n", section(concat("`", method.name, "`"), method.summary, method.options));
  }
  return text;
}

}  // namespace talweg
