#include "persistence/solver_records.hpp"

#include "comm/agreement.hpp"
#include "comm/staged.hpp"
#include "methods/kfac/layers.hpp"
#include "persistence/mismatch.hpp"
#include "persistence/stored_arrays.hpp"

namespace talweg::detail {
namespace {

constexpr std::string_view prefix = "layer ";

constexpr std::array<std::pair<const char*, bool LayerState::*>, 3> flags{
    {{"has_inverses", &LayerState::has_inverses},
     {"statistics_overdue", &LayerState::statistics_overdue},
     {"inverses_overdue", &LayerState::inverses_overdue}}};

/// A vector that one rank holds.
StoredArray held_by(bool holds, const Tensor& data, ScalarType type, std::int64_t size) {
  StoredArray array{type, {size}, 0, LocalParts()};
  if (holds) array.local_parts->patches.push_back({whole(array.shape), data});
  return array;
}

StoredArray factors_by_rank(const Comm& comm, const LayerState& layer) {
  const Shape row{1, layer.factors.size()};
  return {layer.type,
          {comm.size(), row[1]},
          0,
          LocalParts{{{{{comm.rank(), 0}, row},
                     dense_tensor(layer.factors.data, layer.type, row, layer.factors.memory)}},
                   nullptr}};
}

std::map<std::string, Attribute> identity_of(const LayerState& layer) {
  return {{"weight", layer.names[0]},
          {"bias", layer.names[1]},
          {"options", layer.settings.assignments().text()}};
}

}  // namespace

void store_layers(const Executor& executor, const Comm& comm, Curvature& curvature,
                  Contents& contents) {
  if (curvature.layers.empty()) return;
  curvature.course.for_numbers(
      [&](const char* name, auto number) { contents.shared["kfac"].attributes[name] = number; });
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
      add_up_on(layer.owner, executor, comm, layer.factors, owns ? total.data : nullptr, false,
                staging);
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
      mismatch(layer_title(name.substr(prefix.size())), " is in the file but not here");
  }
  curvature.allocate(executor, comm);
  std::vector<std::function<void()>> commits;
  for (auto& named : curvature.layers) {
    LayerState& layer = named.second;
    const auto found = contents.shared.find(concat(prefix, named.first));
    if (found == contents.shared.end())
      mismatch(layer_title(named.first), " is here but not in the file");
    Record& record = found->second;
    const Settings stored({&layer_options()}, Assignments(record.get<std::string>("options")),
                          "a layer");
    record.attributes["options"] = stored.assignments().text();
    for (const auto& [key, value] : identity_of(layer)) {
      if (record.get<std::string>(key) == std::get<std::string>(value)) continue;
      mismatch(layer_title(named.first), " has ", key, " \"", record.get<std::string>(key),
               "\" in the file and \"", std::get<std::string>(value), "\" here");
    }
    // Other ranks than those that saved it start with everything on the owner.
    const bool owns = layer.owner == comm.rank();
    const auto stacked = record.arrays.find("factors_by_rank");
    const bool by_rank = stacked != record.arrays.end() && stacked->second.shape[0] == comm.size();
    read_array_into(record, layer_title(named.first), by_rank ? "factors_by_rank" : "factors",
                 by_rank ? factors_by_rank(comm, layer)
                         : held_by(owns, layer.factors, layer.type, layer.factors.size()));
    read_array_into(record, layer_title(named.first), "inverses",
                 held_by(owns, layer.inverses, layer.type, layer.inverse_size()));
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
    course.for_numbers([&](const char* name, auto& number) {
      number = contents.shared["kfac"].get<std::decay_t<decltype(number)>>(name);
    });
  }
  return [&curvature, course, commits] {
    for (const auto& commit : commits) commit();
    curvature.course = course;
  };
}

}  // namespace talweg::detail
