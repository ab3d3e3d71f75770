#include "optimizer/option_reference.hpp"

#include "core/text.hpp"
#include "methods/kfac/cotangents.hpp"
#include "methods/kfac/layer.hpp"
#include "problem/taylor.hpp"

namespace talweg {
namespace detail {

OptionSection section_of(const Method& method) {
  return {method.name, method.summary, &method.options, true};
}

std::vector<OptionSection> option_sections() {
  std::vector<OptionSection> sections{
      {"The optimizer", "These cannot be set on one parameter.", &optimizer_options(), false},
      {"Checkpoints", "For `talweg::Checkpoints`.", &checkpoint_options(), false},
      {"Every method", "A parameter inherits these even if it names its own method.",
       &common_options(), false}};
  for (const Method& method : methods()) sections.push_back(section_of(method));
  sections.push_back({"Layers", "For `Optimizer::add_layer`.", &layer_options(), false});
  sections.push_back({"Cotangents", "For `talweg::fill_cotangents`.", &cotangent_options(), false});
  sections.push_back({"Taylor tests", "For `Optimizer::taylor_test`.", &taylor_options(), false});
  return sections;
}

std::string_view name_of(Lifetime lifetime) {
  return lifetime == Lifetime::changeable   ? "changeable"
         : lifetime == Lifetime::structural ? "structural"
                                            : "setup";
}

std::string as_markdown(const std::vector<OptionSection>& sections) {
  std::string text;
  for (const auto& [name, summary, table, is_method] : sections) {
    const std::string_view mark = is_method ? "`" : "";
    text += concat(text.empty() ? "" : "\n", "## ", mark, name, mark, "\n\n", summary,
                   "\n\n| Option | Default | Takes | Changes | Meaning |\n|---|---|---|---|---|\n");
    for (const Option& option : *table) {
      const std::string alias = option.alias.empty() ? "" : concat(" or `", option.alias, "`");
      text +=
          concat("| `", option.name, "`", alias, " | ", option.format(option.fallback), " | ",
                 option.allowed(), " | ", name_of(option.lifetime), " | ", option.meaning, " |\n");
    }
  }
  return text;
}

}  // namespace detail

std::vector<std::string> method_names() {
  std::vector<std::string> names;
  for (const detail::Method& method : detail::methods()) names.emplace_back(method.name);
  return names;
}

std::string option_reference() { return detail::as_markdown(detail::option_sections()); }

}  // namespace talweg
