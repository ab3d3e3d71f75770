#include "optimizer/option_reference.hpp"

#include "core/text.hpp"
#include "optimizer/network_options.hpp"
#include "persistence/checkpoint_options.hpp"
#include "problem/jacobian_check.hpp"
#include "problem/taylor.hpp"

namespace talweg {
namespace detail {

OptionSection section_of(const Method& method) {
  return {method.name, method.summary, &method.options, true};
}

std::vector<OptionSection> option_sections() {
  std::vector<OptionSection> sections{
      {"The optimizer", "These cannot be set on one parameter.", &table_of<OptimizerOptions>(),
       false},
      {"Checkpoints", "For `talweg::Checkpoints`.", &table_of<CheckpointOptions>(), false},
      {"Networks", "For `talweg::Network`.", &table_of<NetworkOptions>(), false},
      {"Every method", "A parameter inherits these even if it names its own method.",
       &common_options(), false}};
  for (const Method& method : methods()) sections.push_back(section_of(method));
  for (const Method& method : methods())
    sections.insert(sections.end(), method.other_options.begin(), method.other_options.end());
  sections.push_back(
      {"Taylor tests", "For `Optimizer::taylor_test`.", &table_of<TaylorOptions>(), false});
  sections.push_back({"Jacobian checks", "For `Optimizer::check_jacobian`.",
                      &table_of<JacobianCheckOptions>(), false});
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
          concat("| `", option.name, "`", alias, " | ", option.format(option.default_value), " | ",
                 option.allowed(), " | ", name_of(option.lifetime), " | ", option.meaning, " |\n");
    }
  }
  return text;
}

std::string capabilities_as_markdown() {
  std::string text =
      "## What each method takes\n\nEvery method takes bounds.\n\n"
      "| Method | Clipping | A schedule | Local steps | Weights | Scales | A preconditioner | "
      "Layers | Rows | Inequalities | Equalities | Ends by itself |\n"
      "|---|---|---|---|---|---|---|---|---|---|---|---|\n";
  std::vector<std::pair<std::string, std::string>> rows;  // names, and the cells that they share
  for (const Method& method : methods()) {
    const Capabilities& takes = method.takes;
    std::string cells;
    for (const bool has : {takes.clipping, takes.schedule, takes.local_steps, takes.weights,
                           takes.scales, takes.preconditioner, takes.layers, takes.rows,
                           takes.inequalities, takes.equalities, method.ends})
      cells += has ? " yes |" : " no |";
    if (rows.empty() || rows.back().second != cells) rows.emplace_back("", cells);
    rows.back().first += concat(rows.back().first.empty() ? "`" : ", `", method.name, "`");
  }
  for (const auto& [names, cells] : rows) text += concat("| ", names, " |", cells, "\n");
  return text;
}

}  // namespace detail

std::vector<std::string> method_names() {
  std::vector<std::string> names;
  for (const detail::Method& method : detail::methods()) names.emplace_back(method.name);
  return names;
}

std::string option_reference() {
  return detail::capabilities_as_markdown() + "\n" + detail::as_markdown(detail::option_sections());
}

}  // namespace talweg
