#include "persistence/save_and_load.hpp"

#include "comm/agreement.hpp"
#include "kernels/copy.hpp"
#include "persistence/extras.hpp"
#include "persistence/mismatch.hpp"
#include "persistence/networks.hpp"
#include "persistence/plain_values.hpp"
#include "persistence/solver_records.hpp"
#include "persistence/stored_arrays.hpp"
#include "persistence/upgrade.hpp"
#include "problem/description.hpp"
#include "problem/state.hpp"

namespace talweg::detail {
namespace {

Record record_of(const Topology& topology, const Entry& entry, bool by_rank) {
  const Recipe& recipe = *entry.step.recipe;
  Record record{{{"method", std::string(recipe.method->name)},
                 {"state_version", std::int64_t{recipe.method->state_version}},
                 {"options", own_options(entry.configuration).text()},
                 {"opening_options", entry.opening.value_or(OpeningOptions()).text()},
                 {"step", entry.step.progress.updates}},
                stored_arrays(topology, entry)};
  if (!recipe.variant->scalar_name.empty()) {
    record.attributes[std::string(recipe.variant->scalar_name)] = entry.step.progress.scalar;
  }
  if (entry.state.blocks) record.attributes["failed_refreshes"] = entry.step.progress.failures;
  if (entry.placement.index) record.arrays["ids"] = stored_ids(topology, entry);
  if (by_rank && entry.placement.replicated()) {
    record.arrays.merge(stored_arrays_by_rank(topology, entry));
    record.attributes["apart"] = std::int64_t{entry.apart ? 1 : 0};
  }
  return record;
}

/// The options that the caller has given, except those with the same value as at the start of the
/// stored run. See OpeningOptions.
Assignments given_anew(const Configuration& own, const Record& record, const Assignments& stored) {
  return OpeningOptions(record.get<std::string>("opening_options"))
      .remove_from(own.given, own.recipe->settings, stored);
}

/// Broadcasts rank 0's opening options, because ranks may differ in which options they spelled out.
void share_opening_options(const Comm& comm, Contents& contents) {
  std::vector<Record*> records{&contents.shared[run_record]};
  for (auto& [name, record] : contents.parameters) records.push_back(&record);
  std::string lines;
  for (const Record* record : records) lines += record->get<std::string>("opening_options") + "\n";
  comm.broadcast(lines, 0);
  const std::vector<std::string_view> shared = split(lines, '\n');
  for (std::size_t i = 0; i < records.size(); ++i)
    records[i]->attributes["opening_options"] = std::string(shared[i]);
}

/// Returns the entry with the options and progress that it will have after the load. It still has
/// its current state arrays.
Entry restored_entry(const Entry& entry, const Record& record,
                     const Configuration& stored_optimizer, const Configuration& next_optimizer) {
  const std::string where = concat(" of ", quote(entry.name));
  Configuration stored =
      configure_parameter(stored_optimizer, {}, Assignments(record.get<std::string>("options")));
  check_same_structure(*stored.recipe, entry.recipe(), where);
  const Method& method = *entry.part_of(*stored.recipe).method;
  if (record.get<std::int64_t>("state_version") != method.state_version) {
    mismatch("the state", where, " is version ", record.get<std::int64_t>("state_version"), " of ",
             method.name, ", and this Talweg has version ", method.state_version);
  }
  // A parameter that names its own method inherits none of that method's options from the
  // optimizer, so all of them are restored from the file.
  if (const std::string* named = entry.configuration.given.find("method")) {
    stored.given.set({"method", *named});
  }
  Entry next;
  next.name = entry.name;
  next.values = entry.values;
  next.placement = entry.placement;
  next.state = entry.state;
  next.constraint_arrays = entry.constraint_arrays;
  next.in_layer = entry.in_layer;
  next.log_flags = entry.log_flags;
  const Assignments restored = own_options(stored);
  next.install(configure_entry(entry, next_optimizer, restored,
                               given_anew(entry.configuration, record, restored)));
  if (next.has_logarithms() != (record.arrays.count("log_unknowns") > 0))
    mismatch(quote(entry.name), " has logarithmic entries on one side only");
  if (next.recipe().variant != stored.recipe->variant) {
    mismatch("option \"momentum\"", where, " is 0 on one side only, so the state differs");
  }
  if (!next.recipe().same_state(*stored.recipe)) {
    const auto conditions = stored.recipe->variant->blocking->conditions;
    mismatch("the state", where, " was made for ", conditions(*stored.recipe),
             ", and here it must serve ", conditions(next.recipe()));
  }
  const Variant& variant = next.variant();
  if (variant.blocking != nullptr)
    next.step.progress.failures = record.get<std::int64_t>("failed_refreshes");
  next.step.progress.updates = record.get<std::int64_t>("step");
  if (!variant.scalar_name.empty()) {
    next.step.progress.scalar = record.get<double>(std::string(variant.scalar_name));
  }
  return next;
}

/// The stored options, without the setup options, which describe only the run that saved them.
Assignments restorable(const Configuration& stored) {
  Assignments kept;
  for (const Settings::Entry& entry : stored.recipe->settings) {
    if (entry.option->lifetime != Lifetime::setup) kept.set(entry.assignment());
  }
  return kept;
}

/// This rank's Position::period_weight, or 0 if the file has none for this number of ranks.
double stored_period_weight(const Record& root, const Comm& comm) {
  if (root.attributes.count("period_weights") == 0) return 0;
  const auto words = split(root.get<std::string>("period_weights"), ' ');
  if (length(words) != comm.size()) return 0;
  return Option::real("period_weights", 0, non_negative, "").parse(words[comm.rank()]);
}

/// Tells the reader where each of the entry's arrays goes. With `local`, each rank goes on from its
/// own replica, if the file has a replica for each rank. `lacking` gets the arrays that are to be
/// zeros.
void read_arrays_into(const Topology& topology, Record& record, Entry& entry, bool local,
                      std::vector<Tensor>& lacking) {
  const auto stacked = record.arrays.find("values_by_rank");
  const bool by_rank = local && entry.placement.replicated() && stacked != record.arrays.end() &&
                       stacked->second.shape[0] == topology.all().size();
  entry.apart = by_rank && record.get<std::int64_t>("apart") != 0;
  for (auto& [name, own] :
       by_rank ? stored_arrays_by_rank(topology, entry) : stored_arrays(topology, entry)) {
    if (record.may_lack_arrays && record.arrays.count(name) == 0) {
      for (const Patch& patch : own.local_parts->patches) lacking.push_back(patch.data);
      continue;
    }
    read_array_into(record, quote(entry.name), name, std::move(own));
  }
}

/// It takes those out of `networks` whose standardization it has loaded too.
void load_best_values(const Executor& executor, const Topology& topology, const Location& location,
                      Problem& problem, const std::vector<Entry*>& entries,
                      DeclaredNetworks& networks) {
  CheckpointReader reader(&executor, topology.all(), location);
  Contents& contents = reader.contents();
  check_same_arrays(topology.domain(), contents, entries, false);
  upgrade(contents);
  const std::string source = contents.shared[run_record].get<std::string>("best_array");
  for (const Entry* entry : entries)
    read_array_into(contents.parameters.at(entry->name), quote(entry->name), source,
                    stored_values(topology, *entry));
  DeclaredNetworks plain = match_networks(networks, entries, contents);
  prepare_to_load_extras(topology, units_of(problem, networks, plain), contents);
  networks = std::move(plain);
  reader.verify(true);
  reader.read();
}

}  // namespace

SaveReport save_parameters(const Executor& executor, const Topology& topology,
                           const Location& location, Problem& problem, const Position& position) {
  if (!location.group) refuse_to_replace_datasets(topology.all(), location.path);
  const OptimizerOptions& options = problem.options();
  const bool by_rank =
      options.checkpoint_by_rank && steps_locally(options, topology.all(), position.step - 1);
  std::vector<double> weights(by_rank ? topology.all().size() : 0);
  if (by_rank) weights[topology.all().rank()] = position.period_weight;
  topology.all().all_reduce(weights, Reduce::sum);
  Solver* solver = problem.solver();
  const std::string_view best_array = solver != nullptr ? solver->best_point_array() : "";
  Contents contents;
  collectively(topology.all(), [&] {
    contents.root.attributes = {{"step", position.step},
                                {"options", problem.recipe().settings.assignments().text()}};
    contents.shared[run_record].attributes = {
        {"best_array", std::string(best_array.empty() ? "values" : best_array)},
        {"opening_options", problem.opening().text()},
        {"objective", position.objective},
        {"iterations", position.iterations},
        {"ending", static_cast<std::int64_t>(position.ending)},
        {"cause", static_cast<std::int64_t>(position.cause)}};
    std::string words;
    for (const double weight : weights) words += concat(weight, " ");
    if (by_rank) contents.root.attributes["period_weights"] = words;
    for (const Entry* entry : problem.entries()) {
      contents.parameters[entry->name] = record_of(topology, *entry, by_rank);
    }
    if (options.checkpoint_packed && !location.group) pack_small_parameters(contents);
  });
  store_networks(problem.networks(), contents);
  store_extras(executor, topology, problem.extras(), contents);
  share_opening_options(topology.all(), contents);
  store_solver_state(executor, topology.all(), problem.solver_state(), options.checkpoint_by_rank,
                     contents);
  return write_checkpoint(executor, topology.all(), location, std::move(contents));
}

Position load_parameters(const Executor& executor, const Topology& topology,
                         const Location& location, Problem& problem) {
  const Comm& comm = topology.all();
  CheckpointReader reader(&executor, comm, location);
  Contents& contents = reader.contents();
  const std::vector<Entry*>& entries = problem.entries();

  // Every rank has the same contents and resolved options, so these checks fail on all ranks or on
  // none.
  upgrade(contents);
  Position position = stored_position(contents);
  const Configuration stored =
      configure_optimizer({}, Assignments(contents.root.get<std::string>("options")), false);
  check_same_structure(*stored.recipe, *problem.configuration().recipe, "");
  check_same_arrays(topology.domain(), contents, entries, true);
  // The method's state of plain weights is in the caller's units, so such a network takes those.
  Extras extras = problem.extras();
  std::map<std::string, double> neutral;
  for (auto& [name, plain] : match_networks(problem.networks(), entries, contents))
    neutral.merge(plain.neutral_extras);
  for (const auto& [name, value] : neutral) extras.erase(name);
  prepare_to_load_extras(topology, extras, contents);

  // The next part may fail on some ranks only: ranks may differ in which options they spelled out,
  // and those options override the stored ones.
  Configuration next;
  std::vector<Entry> restored;
  std::vector<Entry*> pointers;
  std::vector<Tensor> lacking;
  Solver* solver = problem.solver();
  std::function<void()> commit_solver_state;
  Agreement agreement(comm);
  agreement.locally([&] {
    if (solver != nullptr) solver->allocate(executor, comm, problem.recipe());
    commit_solver_state =
        prepare_to_load_solver_state(executor, comm, problem.solver_state(), contents);
    const Assignments kept = restorable(stored);
    next = configure_optimizer(
        kept, given_anew(problem.configuration(), contents.shared[run_record], kept),
        executor.is_device());
    restored.reserve(entries.size());
    for (const Entry* entry : entries) {
      restored.push_back(restored_entry(*entry, contents.parameters.at(entry->name), stored, next));
      pointers.push_back(&restored.back());
    }
    allocate_state(executor, comm, pointers, next.recipe->optimizer);
    const bool local = steps_locally(next.recipe->optimizer, comm, position.step);
    if (local) position.period_weight = stored_period_weight(contents.root, comm);
    for (Entry& entry : restored)
      read_arrays_into(topology, contents.parameters.at(entry.name), entry, local, lacking);
  });
  Handshake handshake;
  if (next.recipe) handshake.hash = configuration_hash(*next.recipe, pointers);
  agreement.enforce(agreement.exchange(handshake),
                    [&] { return describe(*next.recipe, pointers); });
  reader.verify();
  reader.read();
  for (const Tensor& array : lacking) fill(executor, array, 0);
  for (const auto& [name, value] : neutral) fill(executor, problem.extras().at(name).values, value);

  commit_solver_state();
  if (solver != nullptr) solver->forget_step_inputs();
  problem.configuration() = std::move(next);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    entries[i]->install(std::move(restored[i].configuration));
    entries[i]->state = std::move(restored[i].state);
    entries[i]->step.progress = restored[i].step.progress;
    entries[i]->apart = restored[i].apart;
    entries[i]->replicas_compared = !entries[i]->has_settings() &&
                                    entries[i]->coefficients_checksum == 0 &&
                                    (entries[i]->placement.replicated() || !entries[i]->bounds);
  }
  return position;
}

void load_values(const Executor& executor, const Topology& topology, const Location& location,
                 Problem& problem, const std::vector<Entry*>& entries) {
  DeclaredNetworks networks = networks_among(problem, entries);
  if (is_plain_hdf5(topology.all(), location.path)) {
    load_plain_values(executor, topology, location.path, entries);
  } else {
    load_best_values(executor, topology, location, problem, entries, networks);
  }
  for (const auto& [name, plain] : networks) plain.adopt_plain_weights();
  for (Entry* entry : entries) entry->apart = false;
}

}  // namespace talweg::detail
