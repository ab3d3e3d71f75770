#include "problem/problem.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "problem/checks.hpp"

namespace talweg::detail {
namespace {

constexpr std::size_t longest_name = 1024;

std::string title(const Entry& entry) { return concat("parameter ", quote(entry.name)); }

template <class Work>
decltype(auto) for_parameter(const Entry& entry, const Work& work) {
  return with_context(work, [&] { return title(entry); });
}

/// The options that outlast a change of method.
Assignments for_any_method(const Assignments& all) {
  Assignments kept;
  for (const Assignment& assignment : all) {
    const bool is_the_optimizers =
        find_option(table_of<OptimizerOptions>(), assignment.key) != nullptr &&
        assignment.key != "clip_norm";
    if (is_the_optimizers || assignment.key == "maximize") kept.set(assignment);
  }
  return kept;
}

}  // namespace

void check_name(const std::string& name) {
  const auto is_control = [](char c) { return static_cast<unsigned char>(c) < ' '; };
  if (name.empty() || name.size() > longest_name ||
      std::any_of(name.begin(), name.end(), is_control)) {
    fail(ErrorCode::invalid_argument, "the name ", quote(name), " must have 1 to ", longest_name,
         " bytes, and no control characters");
  }
}

Configuration configure_entry(const Entry& entry, const Configuration& optimizer,
                              Assignments restored, Assignments given) {
  return for_parameter(entry, [&] {
    Configuration made = configure_parameter(optimizer, std::move(restored), std::move(given));
    check_precision(*made.recipe, entry.values.type);
    return made;
  });
}

Problem::Problem(const Executor& executor, const Topology& topology, const Options& options)
    : executor_(executor),
      topology_(topology),
      configuration_(configure_optimizer({}, Assignments(options), executor.is_device())) {
  opening_.add(configuration_.given, recipe().settings);
  use_method(method());
}

void Problem::use_method(const Method& method) {
  executor_.fence();  // queued kernels may still use the old solver's state
  solver_ = method.make_solver != nullptr ? method.make_solver() : nullptr;
  if (solver_) solver_->use_constraints(constraints_);
}

std::vector<StateRecord> Problem::solver_state() {
  if (!solver_) return {};
  std::vector<StateRecord> records = solver_->state();
  if (method().ends) points_.declare(records.front());
  return records;
}

void Problem::add(const std::string& name, const Tensor& values, const Tensor& gradient,
                  const Distribution& distribution) {
  check_name(name);
  if (by_name_.count(name) > 0) {
    fail(ErrorCode::invalid_argument, "there is already a parameter ", quote(name),
         "; choose another name, or rebind it");
  }
  Entry entry;
  entry.name = name;
  entry.sequence = length(by_name_);
  check_shape(values.shape, title(entry));
  entry.placement = place(executor_, topology_, distribution, values.shape, title(entry));
  const bool is_owner = entry.placement.is_owner;
  const Tensor own =
      is_owner ? values : dense_tensor(nullptr, values.type, {0}, executor_.memory());
  const Tensor own_gradient = is_owner ? gradient : Tensor();
  check_arrays(entry, own, own_gradient, false);
  check_apart(entry, own, own_gradient, false);
  check_shards_stay(entry);
  if (method().owns_optimizer() && solver_->has_begun())
    fail(ErrorCode::invalid_argument, title(entry), " is new to the run of ", method().name,
         "; call restart() first");
  entry.values = own;
  entry.constraint_arrays.resize(constraints_.size());
  entry.install(configure_entry(entry, configuration_, {}, {}));
  bind(by_name_.emplace(name, std::move(entry)).first->second, own, own_gradient);
  entries_.clear();
}

void Problem::remove(Entry& entry) {
  if (entry.in_layer)
    fail(ErrorCode::invalid_argument, title(entry), " is in a layer, and so cannot be taken out");
  check_shards_stay(entry);
  bind(entry, {}, {});
  by_name_.erase(std::string(entry.name));
  entries_.clear();
}

void Problem::rebind(Entry& entry, const Tensor& values, const Tensor& gradient) {
  if (!entry.placement.is_owner) return;
  check_arrays(entry, values, gradient, entry.donated);
  check_alike(values, concat("the new array of ", quote(entry.name)), entry.values, "its state");
  if (values.data != entry.values.data) entry.replicas_compared = false;
  bind(entry, values, gradient);
  rebound_ = true;
}

void Problem::donate(Entry& entry, bool donate) {
  check_arrays(entry, entry.values, entry.gradient, donate);
  if (!rebound_) check_apart(entry, entry.values, entry.gradient, donate);
  entry.donated = donate;
  bind(entry, entry.values, entry.gradient);
}

void Problem::check_rebound() {
  if (!rebound_) return;
  for (const Entry* entry : entries())
    check_apart(*entry, entry->values, entry->gradient, entry->donated);
  rebound_ = false;
}

void Problem::bind(Entry& entry, const Tensor& values, const Tensor& gradient) {
  written_.erase(entry.values);
  written_.erase(entry.gradient);
  only_read_.erase(entry.gradient);
  entry.values = values;
  entry.gradient = gradient;
  entry.has_gradient = gradient && !entry.marked_absent;
  written_.insert(entry.values);
  (entry.donated ? written_ : only_read_).insert(entry.gradient);
}

void Problem::check_arrays(const Entry& entry, const Tensor& values, const Tensor& gradient,
                           bool donated) const {
  check_parameter(executor_, values, gradient, title(entry));
  if (gradient && donated)
    check_writable(gradient, concat("the donated gradient of ", quote(entry.name)));
}

void Problem::check_apart(const Entry& entry, const Tensor& values, const Tensor& gradient,
                          bool donated) const {
  const auto check = [&](const Tensor& tensor, std::string_view role, const Footprints& set) {
    const Tensor* other = set.find_overlap(tensor, [&](const Tensor& member) {
      return &member != &entry.values && &member != &entry.gradient;
    });
    if (other == nullptr) return;
    for (const auto& [name, owner] : by_name_) {
      if (other != &owner.values && other != &owner.gradient) continue;
      fail(ErrorCode::invalid_argument, role, quote(entry.name), " overlaps ",
           other == &owner.values ? "parameter " : "the gradient of ", quote(name),
           "; give each its own memory");
    }
  };
  check(values, "parameter ", written_);
  check(values, "parameter ", only_read_);
  if (gradient) check(gradient, "the gradient of ", written_);
  if (gradient && donated) check(gradient, "the donated gradient of ", only_read_);
}

void Problem::check_shards_stay(const Entry& entry) const {
  if (!shards_fixed_ || !entry.placement.replicated()) return;
  fail(
      ErrorCode::invalid_argument, title(entry),
      " would move shards of state between ranks; with "
      "shard_state=true, add replicated parameters and choose their methods before the first step");
}

/// Returns the entry's configuration with other options. Throws if they do not fit its state.
Configuration Problem::reconfigure(const Entry& entry, const Configuration& optimizer,
                                   Assignments given) const {
  Configuration next =
      configure_entry(entry, optimizer, entry.configuration.restored, std::move(given));
  if (entry.step.progress.updates > 0 || (entry.in_layer && solver_->has_begun())) {
    for_parameter(entry, [&] { check_state_survives(entry.recipe(), *next.recipe); });
  }
  if (!next.recipe->same_state(entry.recipe())) check_shards_stay(entry);
  return next;
}

bool Problem::set_options(const Options& options) {
  Configuration next =
      configure_optimizer(configuration_.restored, configuration_.given.with(Assignments(options)),
                          executor_.is_device());
  check_setup_stays(*next.recipe);
  // A caller may set options at every step, so neighbouring parameters that are alike are checked
  // only once.
  std::vector<Configuration> resolved;
  const Entry* last = nullptr;
  for (const Entry* entry : entries()) {
    const bool alike = last != nullptr && &last->recipe() == &entry->recipe() &&
                       last->values.type == entry->values.type &&
                       last->step.progress.updates == entry->step.progress.updates &&
                       last->placement.kind == entry->placement.kind &&
                       last->in_layer == entry->in_layer;
    resolved.push_back(alike ? resolved.back()
                             : reconfigure(*entry, next, entry->configuration.given));
    last = entry;
  }
  const bool method_changed = next.recipe->method != &method();
  if (method_changed && std::any_of(entries_.begin(), entries_.end(),
                                    [](const Entry* entry) { return entry->in_layer; }))
    fail(ErrorCode::invalid_option,
         "option \"method\" cannot change once there are layers; call restart with it");
  if (method_changed) use_method(*next.recipe->method);
  bool variants_changed = method_changed;
  for (std::size_t i = 0; i < resolved.size(); ++i) {
    variants_changed |= !entries_[i]->recipe().same_state(*resolved[i].recipe);
    entries_[i]->install(std::move(resolved[i]));
  }
  configuration_ = std::move(next);
  return variants_changed;
}

bool Problem::set_options(Entry& entry, const Options& options) {
  const Assignments added = for_parameter(entry, [&] { return Assignments(options); });
  const std::shared_ptr<const Recipe> before = entry.configuration.recipe;
  entry.install(reconfigure(entry, configuration_, entry.configuration.given.with(added)));
  return !entry.recipe().same_state(*before);
}

void Problem::begin() {
  if (!std::exchange(has_begun_, true)) {
    opening_.add(configuration_.given, recipe().settings);
    // What the method has implied stays when a restart names another method.
    configuration_.restored = Assignments(method().implied_options).with(configuration_.restored);
  }
  for (Entry* entry : entries()) {
    if (!entry->opening)
      entry->opening.emplace().add(entry->configuration.given, entry->recipe().settings);
  }
}

void Problem::restart(const Options& options, std::int64_t completed) {
  const Assignments added(options);
  const bool names_method = added.find("method") != nullptr;
  Assignments restored =
      names_method ? for_any_method(configuration_.restored) : configuration_.restored;
  Assignments given = names_method ? for_any_method(configuration_.given) : configuration_.given;
  // A load restores every option, even those at their defaults. Drop the defaults, so that they do
  // not override what the next method implies.
  for (const Option& option : table_of<OptimizerOptions>()) {
    const std::string* value = restored.find(option.name);
    if (value != nullptr && option.parse(*value) == option.default_value)
      restored.erase(option.name);
  }
  const OptionTable& schedule = table_of<ScheduleOptions>();
  const auto is_schedules = [&](const Assignment& one) {
    return find_option(schedule, one.key) != nullptr;
  };
  if (names_method || std::any_of(added.begin(), added.end(), is_schedules)) {
    given.erase("schedule_start");
    restored.set({"schedule_start", to_text(completed)});
  }
  Configuration next = configure_optimizer(restored, given.with(added), executor_.is_device());
  check_setup_stays(*next.recipe);
  std::vector<Configuration> resolved;
  for (const Entry* entry : entries())
    resolved.push_back(names_method ? configure_entry(*entry, next, {}, {})
                                    : configure_entry(*entry, next, entry->configuration.restored,
                                                      entry->configuration.given));

  configuration_ = std::move(next);
  has_begun_ = has_begun_ && !names_method;
  if (names_method) use_method(method());
  if (solver_ && !names_method) solver_->restart(executor_);
  for (std::size_t i = 0; i < resolved.size(); ++i) {
    Entry& entry = *entries_[i];
    entry.in_layer = entry.in_layer && !names_method;
    entry.install(std::move(resolved[i]));
    if (names_method) entry.opening.reset();
    entry.state = {};
    entry.step.progress = {};
  }
  shards_fixed_ = false;
  points_.clear();
}

void Problem::check_setup_stays(const Recipe& next) const {
  if (const auto* change = first_change(*configuration_.recipe, next, Lifetime::setup)) {
    fail(ErrorCode::invalid_option, "option ", quote(change->option->name),
         " cannot change; give it when the optimizer is created");
  }
}

void Problem::add_layer(const std::string& name, const std::string& weight, const std::string& bias,
                        const Options& options) {
  check_name(name);
  const auto add = [&] {
    if (!method().takes.layers)
      fail(ErrorCode::invalid_option, "it needs ", methods_that_take(&Capabilities::layers),
           ", for the optimizer and for ", quote(weight));
    if (solver_->layers()->has_layer(name))
      fail(ErrorCode::invalid_argument, "there is already one of that name");
    std::vector<Entry*> chosen{&at(weight)};
    if (!bias.empty()) chosen.push_back(&at(bias));
    std::vector<Layers::Member> members;
    for (Entry* entry : chosen) {
      if (entry->in_layer || weight == bias)
        fail(ErrorCode::invalid_argument, quote(entry->name), " is in a layer already");
      members.push_back({entry->name, entry->values, &entry->step, &entry->recipe(),
                         entry->placement.replicated()});
    }
    solver_->layers()->add_layer(executor_, recipe(), name, members, options);
    for (Entry* entry : chosen) {
      entry->in_layer = true;
      entry->install(entry->configuration);
    }
  };
  with_context(add, [&] { return concat("layer ", quote(name)); });
}

Layers& Problem::layers_with(const std::string& name) {
  if (!method().takes.layers || !solver_->layers()->has_layer(name))
    fail(ErrorCode::invalid_argument, "there is no layer ", quote(name), "; add it first");
  return *solver_->layers();
}

void Problem::add_extra(const std::string& name, const Tensor& array,
                        const Distribution& distribution) {
  check_name(name);
  const std::string what = concat("extra ", quote(name));
  check_shape(array.shape, what);
  PlacedArray extra{array, place(executor_, topology_, distribution, array.shape, what)};
  if (!extra.placement.is_owner)
    extra.values = dense_tensor(nullptr, array.type, {0}, executor_.memory());
  check_tensor(extra.values, what);
  check_writable(extra.values, what);
  // The host copies a plain array itself. Any other takes a kernel.
  const bool is_plain = extra.placement.replicated() && is_row_major(array);
  if (!is_plain || array.memory != Memory::host) executor_.check_reachable(extra.values, what);
  extras_[name] = std::move(extra);
}

Entry& Problem::at(const std::string& name) {
  const auto found = by_name_.find(name);
  if (found != by_name_.end()) return found->second;
  std::vector<std::string_view> names;
  for (const Entry* entry : entries()) names.emplace_back(entry->name);
  const std::string_view near = closest(name, names);
  fail(ErrorCode::invalid_argument, "there is no parameter ", quote(name),
       near.empty() ? "; add it first" : concat("; did you mean ", quote(near), "?"));
}

const std::vector<Entry*>& Problem::entries() {
  if (entries_.empty()) {
    for (auto& [name, entry] : by_name_) entries_.push_back(&entry);
  }
  return entries_;
}

}  // namespace talweg::detail
