#include "optimizer/persistence.hpp"

#include <set>

#include "checkpoint/checkpoint.hpp"
#include "comm/agreement.hpp"
#include "optimizer/state.hpp"

namespace talweg::detail {
namespace {

/// The parameter and its state, by the names that they have in a file.
std::map<std::string, StoredArray> arrays_of(const Entry& entry) {
  const Tensor& values = entry.values;
  std::map<std::string, StoredArray> arrays{{"values", {values.type, values.shape, 0, values}}};
  const std::vector<Tensor> state = state_arrays(entry);
  for (std::size_t k = 0; k < state.size(); ++k) {
    arrays[std::string(entry.state.variant->state_names[k])] = {values.type, values.shape, 0,
                                                                state[k]};
  }
  return arrays;
}

Record record_of(const Entry& entry) {
  const Recipe& recipe = entry.recipe();
  Record record{{{"method", std::string(recipe.method->name)},
                 {"state_version", std::int64_t{recipe.method->state_version}},
                 {"options", own_options(entry.configuration).text()},
                 {"step", entry.turn.progress.step}},
                arrays_of(entry)};
  if (!recipe.variant->scalar_name.empty()) {
    record.attributes[std::string(recipe.variant->scalar_name)] = entry.turn.progress.scalar;
  }
  return record;
}

template <class... Parts>
[[noreturn]] void mismatch(const Parts&... parts) {
  fail(ErrorCode::checkpoint_mismatch, parts...);
}

void check_same_structure(const Recipe& stored, const Recipe& own, const std::string& where) {
  if (const auto* change = first_change(stored, own, Lifetime::structural)) {
    const std::string_view name = change->option->name;
    mismatch("option ", quote(name), where, " is ", stored.settings.find(name)->assignment().value,
             " in the file and ", change->assignment().value, " here");
  }
}

void check_same_arrays(const Contents& contents, const std::vector<Entry*>& entries) {
  std::set<std::string> surplus;
  for (const auto& [name, record] : contents.parameters) surplus.insert(name);
  for (const Entry* entry : entries) surplus.erase(entry->name);
  const std::string first_surplus =
      surplus.empty() ? "" : concat(quote(*surplus.begin()), " is in the file but not here");
  for (const Entry* entry : entries) {
    const auto found = contents.parameters.find(entry->name);
    if (found == contents.parameters.end()) {
      mismatch(quote(entry->name), " is here but not in the file", surplus.empty() ? "" : ", and ",
               first_surplus);
    }
    for (const auto& [name, array] : found->second.arrays) {
      if (array.shape != entry->values.shape) {
        mismatch(quote(entry->name), " is ", array.shape, " in the file and ", entry->values.shape,
                 " here");
      }
      if (array.type != entry->values.type) {
        mismatch(quote(entry->name), " is of ", array.type, " in the file and ", entry->values.type,
                 " here");
      }
    }
  }
  if (!surplus.empty()) mismatch(first_surplus);
}

/// The entry as it will be after the load, with the state that it has now.
Entry restored_entry(const Entry& entry, const Record& record,
                     const Configuration& stored_optimizer, const Configuration& next_optimizer) {
  const std::string where = concat(" of ", quote(entry.name));
  Configuration stored =
      configure_parameter(stored_optimizer, {}, Assignments(record.get<std::string>("options")));
  check_same_structure(*stored.recipe, entry.recipe(), where);
  const Method& method = *stored.recipe->method;
  if (record.get<std::int64_t>("state_version") != method.state_version) {
    mismatch("the state", where, " is version ", record.get<std::int64_t>("state_version"), " of ",
             method.name, ", and this Talweg has version ", method.state_version);
  }
  // A parameter that names its method inherits none of that method's options, so all are restored.
  if (const std::string* named = entry.configuration.given.find("method")) {
    stored.given.set({"method", *named});
  }
  Entry next;
  next.name = entry.name;
  next.values = entry.values;
  next.state = entry.state;
  next.install(
      configure_entry(entry, next_optimizer, own_options(stored), entry.configuration.given));
  const Variant& variant = *next.recipe().variant;
  if (&variant != stored.recipe->variant) {
    mismatch("option \"momentum\"", where, " is 0 on one side only, so the state differs");
  }
  next.turn.progress.step = record.get<std::int64_t>("step");
  if (!variant.scalar_name.empty()) {
    next.turn.progress.scalar = record.get<double>(std::string(variant.scalar_name));
  }
  return next;
}

/// The stored options, without those that describe the run that saved them.
Assignments restorable(const Configuration& stored) {
  Assignments kept;
  for (const Settings::Entry& entry : stored.recipe->settings) {
    if (entry.option->lifetime != Lifetime::setup) kept.set(entry.assignment());
  }
  return kept;
}

/// Tells the reader where each of the entry's arrays goes.
void direct_arrays(Record& record, const Entry& entry) {
  const std::map<std::string, StoredArray> arrays = arrays_of(entry);
  const auto same_name = [](const auto& a, const auto& b) { return a.first == b.first; };
  if (!std::equal(arrays.begin(), arrays.end(), record.arrays.begin(), record.arrays.end(),
                  same_name)) {
    fail(ErrorCode::checkpoint_damaged, quote(entry.name), " lacks the arrays of its method");
  }
  for (auto& [name, array] : record.arrays) array.data = arrays.at(name).data;
}

}  // namespace

void save_parameters(const Executor& executor, const Comm& comm, const std::string& path,
                     ParameterSet& parameters, std::int64_t step) {
  Contents contents;
  contents.root.attributes = {{"step", step},
                              {"options", parameters.settings().assignments().text()}};
  for (const Entry* entry : parameters.entries())
    contents.parameters[entry->name] = record_of(*entry);
  write_checkpoint(executor, comm, path, std::move(contents));
}

std::int64_t load_parameters(const Executor& executor, const Comm& comm, const std::string& path,
                             ParameterSet& parameters) {
  CheckpointReader reader(executor, comm, path);
  Contents& contents = reader.contents();
  const std::vector<Entry*>& entries = parameters.entries();

  // Every rank has the same contents and configuration here, and so throws alike.
  const auto step = contents.root.get<std::int64_t>("step");
  const Configuration stored =
      configure_optimizer({}, Assignments(contents.root.get<std::string>("options")));
  check_same_structure(*stored.recipe, *parameters.configuration().recipe, "");
  check_same_arrays(contents, entries);
  Configuration next = configure_optimizer(restorable(stored), parameters.configuration().given);
  std::vector<Entry> restored;
  std::vector<Entry*> pointers;
  restored.reserve(entries.size());
  for (const Entry* entry : entries) {
    restored.push_back(restored_entry(*entry, contents.parameters.at(entry->name), stored, next));
    pointers.push_back(&restored.back());
  }
  collectively(comm, [&] {
    allocate_state(executor, pointers);
    for (const Entry& entry : restored) direct_arrays(contents.parameters.at(entry.name), entry);
  });
  reader.verify();

  with_context([&] { reader.read(); },
               [] { return "it verified, but then failed to read, so arrays are partly loaded"; });
  parameters.configuration() = std::move(next);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    entries[i]->install(std::move(restored[i].configuration));
    entries[i]->state = std::move(restored[i].state);
    entries[i]->turn.progress = restored[i].turn.progress;
    entries[i]->replicas_compared = true;
  }
  return step;
}

}  // namespace talweg::detail
