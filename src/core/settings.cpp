#include "core/settings.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/errors.hpp"

namespace talweg::detail {
namespace {

/// What other libraries call our options, where the spelling is no guide.
constexpr std::array<std::pair<std::string_view, std::string_view>, 16> foreign_names{{
    {"learning_rate", "lr"},
    {"learningrate", "lr"},
    {"epsilon", "eps"},
    {"b1", "beta1"},
    {"b2", "beta2"},
    {"wd", "weight_decay"},
    {"gtol", "gradient_tolerance"},
    {"ftol", "objective_tolerance"},
    {"xtol", "step_tolerance"},
    {"maxfun", "max_evaluations"},
    {"maxcor", "history"},
    {"maxls", "max_line_search"},
    {"max_norm", "clip_norm"},
    {"max_grad_norm", "clip_norm"},
    {"optimizer", "method"},
    {"warmup", "warmup_steps"},
}};

}  // namespace

Settings::Settings(std::initializer_list<const OptionTable*> tables, const Assignments& given,
                   std::string_view owner, const std::vector<std::string_view>& unlisted) {
  for (const OptionTable* table : tables) {
    for (const Option& option : *table) entries_.push_back({&option, option.default_value});
  }
  for (const auto& [key, value] : given) {
    const Entry* entry = find(key);
    if (entry == nullptr) reject_key(key, owner, unlisted);
    Entry& own = entries_[static_cast<std::size_t>(entry - entries_.data())];
    own.value = own.option->parse(value);
    if (own.option->kind == Option::Kind::text && own.value != 0) own.text = value;
  }
}

const Settings::Entry* Settings::find(std::string_view key) const {
  for (const Entry& entry : entries_) {
    if (entry.option->name == key || (!key.empty() && entry.option->alias == key)) return &entry;
  }
  return nullptr;
}

const Settings::Entry& Settings::at(std::string_view key) const {
  const Entry* entry = find(key);
  if (entry == nullptr) reject_key(key, "this method");
  return *entry;
}

std::string_view Settings::choice(std::string_view key) const {
  const Entry& entry = at(key);
  return entry.option->choices[static_cast<std::size_t>(entry.value)];
}

Assignments Settings::assignments() const {
  Assignments all;
  for (const Entry& entry : entries_) all.set(entry.assignment());
  return all;
}

void Settings::reject_key(std::string_view key, std::string_view owner,
                          const std::vector<std::string_view>& unlisted) const {
  std::vector<std::string_view> names;
  for (const Entry& entry : entries_) {
    if (std::count(unlisted.begin(), unlisted.end(), entry.option->name) == 0)
      names.push_back(entry.option->name);
  }
  std::string_view suggestion = closest(key, names);
  for (const auto& [foreign, ours] : foreign_names) {
    if (key == foreign && std::count(names.begin(), names.end(), ours) > 0) suggestion = ours;
  }
  fail(ErrorCode::invalid_option, "unknown option ", quote(key), " for ", owner, "; ",
       suggestion.empty() ? concat("it takes ", enumerate(names, "and"))
                          : concat("did you mean ", quote(suggestion), "?"));
}

}  // namespace talweg::detail
