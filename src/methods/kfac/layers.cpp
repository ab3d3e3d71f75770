#include "methods/kfac/layers.hpp"

#include "core/errors.hpp"

namespace talweg::detail {
namespace {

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
    const double own = entry.recipe().settings.real(option.name);
    if (option.name != "lr" && !is_automatic(own) && own != settings.real(option.name))
      fail(ErrorCode::invalid_option, "option ", quote(option.name),
           " is shared by all layers; set it on the optimizer, not on ", quote(entry.name));
  }
}

}  // namespace

std::string layer_title(const std::string& name) { return concat("layer ", quote(name)); }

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
      if (entry->step.progress.updates > 0 ||
          curvature.course.updates + curvature.course.burned_in > 0)
        fail(ErrorCode::invalid_argument, "layers must be added before the first step or load");
    }
    LayerState layer(executor, options, members.front()->values,
                     bias.empty() ? Tensor() : members.back()->values);
    if (!curvature.layers.empty() && curvature.layers.begin()->second.type != layer.type)
      fail(ErrorCode::invalid_argument, "all layers must be of one type, and this one is of ",
           layer.type);
    layer.names = {weight, bias};
    for (std::size_t k = 0; k < members.size(); ++k) layer.parameters[k] = &members[k]->step;
    curvature.layers.emplace(name, std::move(layer));
    for (Entry* entry : members) {
      entry->in_layer = true;
      entry->install(entry->configuration);
    }
  };
  with_context(work, [&] { return layer_title(name); });
}

LayerState& layer_named(ParameterSet& parameters, const std::string& name) {
  const auto found = parameters.curvature().layers.find(name);
  if (found == parameters.curvature().layers.end())
    fail(ErrorCode::invalid_argument, "there is no ", layer_title(name), "; add it first");
  return found->second;
}

void check_kfac_has_layers(ParameterSet& parameters, std::int64_t completed) {
  if (!parameters.curvature().layers.empty()) return;
  for (const Entry* entry : parameters.entries()) {
    if (entry->recipe().method->name != "kfac") continue;
    refuse_step(
        ErrorCode::invalid_option, completed,
        concat(quote(entry->name),
               " has method=kfac, which works on layers, and there is none; call add_layer, "
               "also after a restart that names the method"));
  }
}

void check_layers(ParameterSet& parameters) {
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
    with_context(work, [&] { return layer_title(named.first); });
  }
}

}  // namespace talweg::detail
