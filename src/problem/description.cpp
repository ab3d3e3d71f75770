#include "problem/description.hpp"

#include "core/hash.hpp"
#include "core/text.hpp"

namespace talweg::detail {
namespace {

void describe_options(std::string& text, const Settings& settings, const std::string& suffix) {
  for (const Settings::Entry& entry : settings) {
    text +=
        concat("option ", quote(entry.option->name), suffix, "\t", entry.assignment().value, "\n");
  }
}

/// The checksum of a replicated parameter's bound arrays. It is 0 for any other parameter, because
/// the ranks then hold different parts of the arrays.
std::uint64_t bounds_checksum(const Entry& entry) {
  return entry.bounds && entry.placement.replicated() ? entry.bounds->checksum : 0;
}

}  // namespace

std::uint64_t configuration_hash(const Recipe& optimizer, const std::vector<Entry*>& entries) {
  Hash hash;
  hash.word(optimizer.hash);
  for (const Entry* entry : entries) {
    const Placement& placement = entry->placement;
    hash.text(entry->name).integer(static_cast<int>(entry->values.type));
    hash.integer(static_cast<int>(placement.kind)).integer(placement.owner);
    if (placement.kind != Placement::Kind::owned) hash.integer(placement.global_shape.rank());
    if (placement.replicated() || placement.kind == Placement::Kind::box) {
      for (const std::int64_t extent : placement.global_shape) hash.integer(extent);
    }
    hash.word(entry->recipe().hash).real(entry->step.lower).real(entry->step.upper);
    hash.word(bounds_checksum(*entry));
  }
  return hash.value();
}

std::string describe(const Recipe& optimizer, const std::vector<Entry*>& entries) {
  std::string text;
  describe_options(text, optimizer.settings, "");
  for (const Entry* entry : entries) {
    text += concat("parameter \"", entry->name, "\"\t", describe(entry->placement), " of ",
                   entry->values.type, "\n");
  }
  for (const Entry* entry : entries) {
    const std::string suffix = concat(" of \"", entry->name, "\"");
    describe_options(text, entry->recipe().settings, suffix);
    const std::uint64_t checksum = bounds_checksum(*entry);
    text += concat("the feasible box", suffix, "\t",
                   checksum != 0 ? concat("per entry, with checksum ", checksum, ",")
                                 : concat("[", entry->step.lower, ", ", entry->step.upper, "]"),
                   "\n");
  }
  return text;
}

std::string describe_extras(const Extras& extras) {
  std::string text;
  for (const auto& [name, extra] : extras)
    text += concat("extra \"", name, "\"\t", describe(extra.placement), " of ", extra.values.type,
                   "\n");
  return text;
}

}  // namespace talweg::detail
