#include "optimizer/searching.hpp"

#include "problem/state.hpp"
#include "persistence/stored_arrays.hpp"

namespace talweg::detail {
namespace {

bool differs_only_in_sizes(const Recipe& own, const Recipe& whole) {
  const auto is_alike = [](const Settings::Entry& a, const Settings::Entry& b) {
    return a.value == b.value || (is_automatic(a.value) && is_automatic(b.value)) ||
           a.option->name == "scale" || a.option->name == "max_step";
  };
  return own.method == whole.method &&
         std::equal(own.settings.begin(), own.settings.end(), whole.settings.begin(), is_alike);
}

/// A checkpoint holds every number of a search as a double.
template <class Number>
auto plain(Number number) {
  if constexpr (std::is_enum_v<Number>) {
    return static_cast<int>(number);
  } else {
    return number;
  }
}

}  // namespace

void check_search(ParameterSet& parameters) {
  const Recipe& whole = *parameters.configuration().recipe;
  const bool searches = is_searching(whole.settings);
  for (const Entry* entry : parameters.entries()) {
    if (searches ? !differs_only_in_sizes(entry->recipe(), whole)
                 : is_searching(entry->recipe().settings)) {
      fail(ErrorCode::invalid_option, "lbfgs owns its whole optimizer, but parameter ",
           quote(entry->name),
           " has a method of its own, or options other than scale and max_step; give it another "
           "optimizer");
    }
    if (!searches && (entry->weights || entry->scales))
      fail(ErrorCode::invalid_argument, "parameter ", quote(entry->name), " has ",
           entry->weights ? "weights" : "scales", ", which only lbfgs uses");
  }
  if (parameters.preconditioner() && (!searches || whole.settings.flag("shard_state")))
    fail(ErrorCode::invalid_argument, "a preconditioner needs method=lbfgs, without shard_state");
}

std::map<std::string, ProductArrays> preconditioner_arrays(const std::vector<Entry*>& entries) {
  std::map<std::string, ProductArrays> arrays;
  for (const Entry* entry : entries) {
    if (entry->state.shard) continue;
    const std::vector<Tensor> state = state_arrays(*entry, whole(entry->values.shape));
    arrays[entry->name] = {state[Vector::work], state[Vector::direction]};
  }
  return arrays;
}

void store_search(Search& search, Contents& contents) {
  Record& record = contents.shared["lbfgs"];
  search.for_numbers([&](const std::string& name, auto number) {
    record.attributes[name] = static_cast<double>(plain(number));
  });
  record.arrays["products"] =
      stored_extra(Tensor(search.products.data(), {length(search.products)}));
}

void upgrade_search(Contents& contents) {
  Record& record = contents.shared["lbfgs"];
  Search fresh;
  fresh.for_numbers([&](const std::string& name, auto number) {
    // The line search starts again from the trial in hand, since no earlier one's gradient was
    // kept.
    const bool is_stale = name == "trials" || name == "is_bracketed" ||
                          name.rfind("low_", 0) == 0 || name.rfind("high_", 0) == 0;
    if (is_stale || record.attributes.count(name) == 0)
      record.attributes[name] = static_cast<double>(plain(number));
  });
  record.attributes["low_slope"] = record.get<double>("origin_slope");
  record.attributes["least_gradient"] = std::numeric_limits<double>::max();
}

bool holds_trial_point(const Contents& contents) {
  const auto found = contents.shared.find("lbfgs");
  return found != contents.shared.end() && found->second.get<double>("is_searching") != 0;
}

void direct_search(Search& search, const Settings& settings, Contents& contents) {
  Record& record = contents.shared["lbfgs"];
  search.for_numbers([&](const std::string& name, auto& number) {
    using Number = std::decay_t<decltype(number)>;
    number = static_cast<Number>(static_cast<decltype(plain(number))>(record.get<double>(name)));
  });
  const std::int64_t history = settings.integer("history");
  search.products.resize(static_cast<std::size_t>(history * history));
  const bool fits = search.pairs >= 0 && search.pairs <= history && search.next_slot >= 0 &&
                    search.next_slot < history;
  if (!fits) fail(ErrorCode::checkpoint_damaged, "the history of lbfgs has the wrong size");
  read_array_into(record, "lbfgs", "products",
               stored_extra(Tensor(search.products.data(), {length(search.products)})));
}

}  // namespace talweg::detail
