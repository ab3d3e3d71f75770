#include "optimizer/layers.hpp"

#include "comm/agreement.hpp"
#include "optimizer/mismatch.hpp"

namespace talweg::detail {
namespace {

constexpr std::string_view prefix = "layer ";

constexpr std::array<std::pair<const char*, bool LayerState::*>, 3> flags{
    {{"has_inverses", &LayerState::has_inverses},
     {"statistics_overdue", &LayerState::statistics_overdue},
     {"inverses_overdue", &LayerState::inverses_overdue}}};

std::string title(const std::string& name) { return concat("layer ", quote(name)); }

void check_member(const Entry& entry, const ParameterSet& parameters) {
  const Settings& settings = parameters.settings();
  if (settings.choice("method") != "kfac" || entry.recipe().method->name != "kfac")
    fail(ErrorCode::invalid_option, "it needs method=kfac, for the optimizer and for ",
         quote(entry.name));
  if (!entry.placement.replicated() || settings.flag("shard_state") ||
      settings.integer("period") > 0) {
    fail(ErrorCode::invalid_argument, quote(entry.name),
         " must be replicated, without shard_state or period; a parameter in no layer may be "
         "spread");
  }
  for (const Option& option : entry.recipe().method->options) {
    if (option.name != "lr" &&
        entry.recipe().settings.real(option.name) != settings.real(option.name))
      fail(ErrorCode::invalid_option, "option ", quote(option.name),
           " is shared by all layers; set it on the optimizer, not on ", quote(entry.name));
  }
}

/// A vector that one rank holds.
StoredArray held_by(bool holds, const Tensor& data, ScalarType type, std::int64_t size) {
  StoredArray array{type, {size}, 0, Holdings()};
  if (holds) array.holdings->patches.push_back({whole(array.shape), data});
  return array;
}

StoredArray factors_by_rank(const Comm& comm, const LayerState& layer) {
  const Shape row{1, layer.factors.size()};
  return {layer.type,
          {comm.size(), row[1]},
          0,
          Holdings{{{{{comm.rank(), 0}, row},
                     dense_tensor(layer.factors.data, layer.type, row, layer.factors.memory)}},
                   nullptr}};
}

std::map<std::string, Attribute> identity_of(const LayerState& layer) {
  return {{"weight", layer.names[0]},
          {"bias", layer.names[1]},
          {"options", layer.settings.assignments().text()}};
}

void direct(Record& record, const std::string& name, const StoredArray& own) {
  const auto found = record.arrays.find(name);
  if (found == record.arrays.end() || found->second.shape != own.shape ||
      found->second.type != own.type)
    fail(ErrorCode::checkpoint_damaged, "a layer lacks its array ", quote(name));
  found->second.holdings = own.holdings;
}

}  // namespace

void add_layer(const Executor& executor, ParameterSet& parameters, const std::string& name,
               const std::string& weight, const std::string& bias, const Options& options) {
  check_name(name);
  Curvature& curvature = parameters.curvature();
  const auto work = [&] {
    if (curvature.layers.count(name) > 0)
      fail(ErrorCode::invalid_argument, "there is already one of that name");
    std::vector<Entry*> members{&parameters.at(weight)};
    if (!bias.empty()) members.push_back(&parameters.at(bias));
    for (const Entry* entry : members) {
      check_member(*entry, parameters);
      if (entry->in_layer || weight == bias)
        fail(ErrorCode::invalid_argument, quote(entry->name), " is in a layer already");
      if (entry->turn.progress.step > 0 ||
          curvature.course.updates + curvature.course.burned_in > 0)
        fail(ErrorCode::invalid_argument, "layers must be added before the first step or load");
    }
    LayerState layer(executor, options, members.front()->values,
                     bias.empty() ? Tensor() : members.back()->values);
    if (!curvature.layers.empty() && curvature.layers.begin()->second.type != layer.type)
      fail(ErrorCode::invalid_argument, "all layers must be of one type, and this one is of ",
           layer.type);
    layer.names = {weight, bias};
    for (std::size_t k = 0; k < members.size(); ++k) layer.turns[k] = &members[k]->turn;
    curvature.layers.emplace(name, std::move(layer));
    for (Entry* entry : members) {
      entry->in_layer = true;
      entry->install(entry->configuration);
    }
  };
  with_context(work, [&] { return title(name); });
}

LayerState& layer_named(ParameterSet& parameters, const std::string& name) {
  const auto found = parameters.curvature().layers.find(name);
  if (found == parameters.curvature().layers.end())
    fail(ErrorCode::invalid_argument, "there is no ", title(name), "; add it first");
  return found->second;
}

void check_layers(ParameterSet& parameters) {
  if (parameters.curvature().layers.empty() && parameters.settings().choice("method") == "kfac") {
    for (const std::string_view rule : {"adaptive_lr", "adaptive_momentum", "adaptive_damping",
                                        "step_rejection", "line_search", "norm_constraint"}) {
      if (parameters.settings().flag(rule))
        fail(ErrorCode::invalid_option, "option ", quote(rule),
             " works on layers, and there is none; call add_layer, also after a restart with "
             "options");
    }
  }
  for (const auto& named : parameters.curvature().layers) {
    const LayerState& layer = named.second;
    const auto work = [&] {
      for (const std::string& name : layer.names) {
        if (!name.empty()) check_member(parameters.at(name), parameters);
      }
      const Settings& settings = parameters.settings();
      if (layer.terms == 2 &&
          (settings.choice("damping_form") == "exact" || settings.real("power") != -1))
        fail(ErrorCode::invalid_option, "terms=2 needs power=-1, and damping_form=pi or even");
    };
    with_context(work, [&] { return title(named.first); });
  }
}

void add_layer_estimate(const Executor& executor, const Comm& comm, const Curvature& curvature,
                        MemoryEstimate& estimate) {
  const std::vector<int> owners = plan_layers(curvature, comm.size());
  auto owner = owners.begin();
  std::vector<Crew::Job> jobs;
  for (const auto& [name, layer] : curvature.layers) {
    const bool owns = *owner++ == comm.rank();
    const std::int64_t kept = layer.factors.size() + (owns ? layer.inverse_size() : 0);
    estimate.state_bytes += kept * size_of(layer.type);
    // A step builds the next state beside the old, and has six vectors.
    estimate.scratch_bytes +=
        (kept + 6 * layer.size() + (owns && comm.size() > 1 ? layer.factors.size() : 0)) *
        size_of(layer.type);
    if (owns) jobs.push_back(job_of(layer));
  }
  estimate.scratch_bytes += Crew::scratch_bytes(executor, jobs);
}

void store_layers(const Executor& executor, const Comm& comm, Curvature& curvature,
                  Contents& contents) {
  if (curvature.layers.empty()) return;
  const Curvature::Course& course = curvature.course;
  contents.shared["kfac"].attributes = {
      {"burned_in", course.burned_in},       {"updates", course.updates},
      {"failed_refreshes", course.failures}, {"halvings", course.halvings},
      {"rejections", course.rejections},     {"damping", course.damping}};
  std::vector<std::byte> staging;
  for (const auto& named : curvature.layers) {
    const LayerState& layer = named.second;
    Record& record = contents.shared[concat(prefix, named.first)];
    const bool owns = layer.owner == comm.rank();
    record.attributes = identity_of(layer);
    for (const auto& [key, flag] : flags)
      record.attributes[key] = std::int64_t{layer.*flag ? 1 : 0};
    for (int term = 0; term < layer.terms; ++term) {
      record.attributes[concat("weight", term)] = layer.averages[term].weight;
      record.attributes[concat("repeats", term)] = layer.averages[term].repeats;
    }
    Tensor total = layer.factors;
    if (comm.size() > 1) {
      collectively(comm, [&] {
        if (owns) total = executor.allocate("talweg::checkpoint::factors", layer.type, total.shape);
      });
      add_up_on(layer.owner, executor, comm, layer.factors, owns ? total.data : nullptr, staging);
      executor.fence();
      record.arrays["factors_by_rank"] = factors_by_rank(comm, layer);
    }
    record.arrays["factors"] = held_by(owns, total, layer.type, total.size());
    record.arrays["inverses"] = held_by(owns, layer.inverses, layer.type, layer.inverse_size());
  }
}

std::function<void()> direct_layers(const Executor& executor, const Comm& comm,
                                    Curvature& curvature, Contents& contents) {
  for (const auto& [name, record] : contents.shared) {
    if (name.rfind(prefix, 0) == 0 && curvature.layers.count(name.substr(prefix.size())) == 0)
      mismatch(title(name.substr(prefix.size())), " is in the file but not here");
  }
  curvature.allocate(executor, comm);
  std::vector<std::function<void()>> commits;
  for (auto& named : curvature.layers) {
    LayerState& layer = named.second;
    const auto found = contents.shared.find(concat(prefix, named.first));
    if (found == contents.shared.end())
      mismatch(title(named.first), " is here but not in the file");
    Record& record = found->second;
    const Settings stored({&layer_options()}, Assignments(record.get<std::string>("options")),
                          "a layer");
    record.attributes["options"] = stored.assignments().text();
    for (const auto& [key, value] : identity_of(layer)) {
      if (record.get<std::string>(key) == std::get<std::string>(value)) continue;
      mismatch(title(named.first), " has ", key, " \"", record.get<std::string>(key),
               "\" in the file and \"", std::get<std::string>(value), "\" here");
    }
    // Other ranks than those that saved it start with everything on the owner.
    const bool owns = layer.owner == comm.rank();
    const auto stacked = record.arrays.find("factors_by_rank");
    const bool by_rank = stacked != record.arrays.end() && stacked->second.shape[0] == comm.size();
    direct(record, by_rank ? "factors_by_rank" : "factors",
           by_rank ? factors_by_rank(comm, layer)
                   : held_by(owns, layer.factors, layer.type, layer.factors.size()));
    direct(record, "inverses", held_by(owns, layer.inverses, layer.type, layer.inverse_size()));
    std::array<LayerState::Term, 2> averages{};
    for (int term = 0; term < layer.terms; ++term)
      averages[term] = {record.get<double>(concat("weight", term)),
                        record.get<double>(concat("repeats", term))};
    std::array<bool, flags.size()> set{};
    for (std::size_t k = 0; k < flags.size(); ++k)
      set[k] = record.get<std::int64_t>(flags[k].first) != 0;
    commits.emplace_back([&executor, &layer, averages, set, clears = !by_rank && !owns] {
      if (clears) fill(executor, layer.factors, 0);
      layer.averages = averages;
      for (std::size_t k = 0; k < flags.size(); ++k) layer.*flags[k].second = set[k];
      layer.recorded = {};
    });
  }
  Curvature::Course course;
  if (!curvature.layers.empty()) {
    const Record& own = contents.shared["kfac"];
    course = {own.get<std::int64_t>("burned_in"),        own.get<std::int64_t>("updates"),
              own.get<std::int64_t>("failed_refreshes"), own.get<std::int64_t>("halvings"),
              own.get<std::int64_t>("rejections"),       own.get<double>("damping")};
  }
  return [&curvature, course, commits] {
    for (const auto& commit : commits) commit();
    curvature.course = course;
  };
}

}  // namespace talweg::detail
