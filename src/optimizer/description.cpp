#include "optimizer/description.hpp"

#include "core/hash.hpp"

namespace talweg::detail {
namespace {

void describe_options(std::string& text, const Settings& settings, const std::string& suffix) {
  for (const Settings::Entry& entry : settings) {
    if (!suffix.empty() && find_option(optimizer_options(), entry.option->name) != nullptr)
      continue;
    text +=
        concat("option ", quote(entry.option->name), suffix, "\t", entry.assignment().value, "\n");
  }
}

}  // namespace

std::uint64_t configuration_hash(ParameterSet& parameters) {
  Hash hash;
  for (const Settings::Entry& setting : parameters.settings()) hash.real(setting.value);
  for (const Entry* entry : parameters.entries()) {
    hash.text(entry->name).integer(static_cast<int>(entry->values.type));
    hash.integer(entry->values.rank());
    for (const std::int64_t extent : entry->values.shape) hash.integer(extent);
    hash.word(entry->recipe().hash);
    hash.real(entry->turn.lower).real(entry->turn.upper);
    hash.word(entry->bounds ? entry->bounds->checksum : 0);
  }
  return hash.value();
}

std::string describe(ParameterSet& parameters) {
  std::string text;
  describe_options(text, parameters.settings(), "");
  for (const Entry* entry : parameters.entries()) {
    text += concat("parameter \"", entry->name, "\"\t", entry->values.shape, " of ",
                   entry->values.type, "\n");
  }
  for (const Entry* entry : parameters.entries()) {
    const std::string suffix = concat(" of \"", entry->name, "\"");
    describe_options(text, entry->recipe().settings, suffix);
    text += concat("the feasible box", suffix, "\t",
                   entry->bounds ? concat("per entry, with checksum ", entry->bounds->checksum, ",")
                                 : concat("[", entry->turn.lower, ", ", entry->turn.upper, "]"),
                   "\n");
  }
  return text;
}

}  // namespace talweg::detail
