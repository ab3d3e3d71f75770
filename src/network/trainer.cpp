#include "network/trainer.hpp"

#include <algorithm>
#include <cmath>

#include "network/host_weights.hpp"
#include "optimizer/engine.hpp"
#include "problem/network_names.hpp"

namespace talweg::detail {
namespace {

/// The result may outlive the model.
DeclaredNetwork declaration(const Model& model, const std::string& prefix) {
  const Option& activation = *find_option(table_of<NetworkOptions>(), "activation");
  DeclaredNetwork declared;
  declared.description =
      concat("activation=", activation.format(static_cast<int>(model.options().activation)));
  for (const auto& [name, array] : model.weights()) declared.parameters.insert(prefix + name);
  for (std::size_t k = 0; k < unit_names.size(); ++k)
    declared.neutral_extras[prefix + unit_names[k]] = static_cast<double>(k % 2);
  declared.adopt_plain_weights = [executor = model.executor(), weights = model.weights(),
                                  units = model.units()] {
    take_plain_weights(executor, weights, weights, units);
  };
  return declared;
}

}  // namespace

Optimizer* Trainer::optimizer() const {
  const std::shared_ptr<Optimizer*> address = address_.lock();
  return address ? *address : nullptr;
}

void Trainer::locally(const std::function<void()>& work) const {
  if (optimizer() == nullptr) return work();
  engine_of(*optimizer()).edit([&](Problem&) {
    work();
    return Stale::nothing;
  });
}

const Comm* Trainer::agree(std::string_view call) const {
  if (optimizer() == nullptr) return nullptr;
  Engine& engine = engine_of(*optimizer());
  engine.agree(call, name_, std::nullopt, 0);
  return &engine.comm();
}

void Trainer::join(const std::shared_ptr<Optimizer*>& address, const std::string& name,
                   const Options& layer_options) {
  Optimizer& joined = **address;
  Engine& engine = engine_of(joined);
  const std::string prefix = prefix_of_network(name);
  engine.edit([&](Problem& problem) {
    if (optimizer() == &joined)
      fail(ErrorCode::invalid_argument, "this network has been added already, as ", quote(name_));
    if (has_local_units_ && engine.comm().size() > 1)
      fail(ErrorCode::invalid_argument, "network ", quote(name), " has been standardized on this ",
           "rank's points alone; call add_network first, and standardize after it");
    DeclaredNetwork declared = declaration(model_, prefix);
    for (const Entry* entry : problem.entries()) {
      if (declared.parameters.count(entry->name) > 0)
        fail(ErrorCode::invalid_argument, "there is already a parameter ", quote(entry->name));
    }
    std::vector<Parameter> parameters;
    for (int k = 0; k < model_.layers(); ++k) {
      for (const std::string& own : {weight_name(k), bias_name(k)})
        parameters.push_back(
            joined.add(prefix + own, model_.weights().at(own), model_.gradients().at(own)));
    }
    for (const auto& [own, array] : model_.units()) joined.add_extra(prefix + own, array);
    problem.networks()[name] = std::move(declared);
    evaluation_ = &problem.networks()[name].evaluation;
    address_ = address;
    name_ = name;
    layer_options_ = layer_options;
    parameters_ = std::move(parameters);
    layers_.clear();
    has_set_weight_ = false;
    declare_for_method();
    return Stale::description;
  });
}

/// A restart drops the layers and the scales, so each evaluation looks for them.
void Trainer::declare_for_method() {
  Optimizer& own = *optimizer();
  engine_of(own).edit([&](Problem& problem) {
    const Capabilities& takes = problem.method().takes;
    if (takes.scales && is_automatic(parameters_[0].get("scale"))) {
      for (Parameter& parameter : parameters_)
        parameter.scale(1);  // as the values are standardized
    }
    if (takes.layers &&
        (layers_.empty() || !problem.solver()->layers()->has_layer(layers_[0].name()))) {
      layers_.clear();
      for (int k = 0; k < model_.layers(); ++k) {
        layers_.push_back(own.add_layer(prefix_of_network(name_) + layer_name(k),
                                        parameters_[2 * k].name(), parameters_[2 * k + 1].name(),
                                        layer_options_));
      }
    }
    return Stale::nothing;
  });
}

Trainer::Wants Trainer::ask(const Job& job) {
  Wants wants;
  Optimizer* const own = optimizer();
  if (own == nullptr) return wants;
  declare_for_method();
  Engine& engine = engine_of(*own);
  const Problem& problem = *engine.query<Problem*>(nullptr, [](Problem& all) { return &all; });
  const Method& method = problem.method();
  wants.rows = method.takes.rows;
  if (wants.rows &&
      (!method.ends || job.goal == Goal::cross_entropy || job.goal == Goal::cotangents))
    fail(ErrorCode::invalid_option, "method ", method.name, " cannot train on this objective; a ",
         "network gives rows only for least squares, by loss=squares or backpropagate_residuals");
  if (wants.rows && problem.parameter_count() != length(parameters_))
    fail(ErrorCode::invalid_option, "with method ", method.name, ", network ", quote(name_),
         " must be all that the optimizer has, as its rows cover no other parameter");
  wants.derivatives = own->wants_derivatives();
  wants.statistics = own->wants_statistics();
  const Reduction reduction = problem.options().gradient_reduction;
  wants.takes_mean = reduction == Reduction::mean;
  wants.skips_nonfinite = problem.options().nonfinite == NonFinite::skip ||
                          problem.options().nonfinite == NonFinite::ignore;
  wants.ranks = reduction == Reduction::none && !wants.rows ? 1 : engine.comm().size();
  return wants;
}

double Trainer::weigh(const Job& job, LossTerm term, const Wants& wants) {
  const bool has_loss = job.goal != Goal::cotangents;
  if (term.number < 0 || (term.all_points != 0 && term.all_points < job.count))
    fail(ErrorCode::invalid_argument, "term ", term.number, " with ", term.all_points,
         " points in all does not fit the ", job.count, " points on this rank");
  if (has_loss && term.number > 0 && (term.all_points == 0 || has_set_weight_))
    fail(ErrorCode::invalid_argument,
         "a loss of several terms needs all_points for each of them, and for term 0 too");
  const bool by_own_points = has_loss && term.all_points == 0;
  if (by_own_points && wants.ranks > 1 && !wants.takes_mean && !wants.rows)
    fail(ErrorCode::invalid_argument, "with gradient_reduction=sum, a mean loss needs all_points");
  if (term.number == 0) {
    const bool had_set_weight = std::exchange(has_set_weight_, by_own_points);
    if (optimizer() != nullptr && (by_own_points || had_set_weight))
      optimizer()->sample_weight(by_own_points ? static_cast<double>(job.count) : 1);
  }
  if (!has_loss) return 1;
  if (by_own_points) return job.mean_factor();
  return (wants.takes_mean ? wants.ranks : 1) / static_cast<double>(term.all_points);
}

double Trainer::evaluate(Job job, LossTerm term, const std::function<void()>& if_not_finite) {
  const Wants wants = ask(job);
  job.factor = weigh(job, term, wants);
  job.adds = term.number > 0;
  job.wants_gradient = !wants.rows && (wants.derivatives || job.goal == Goal::cotangents);
  job.wants_factors = wants.statistics;
  if (wants.statistics) job.probe_seed = static_cast<std::uint32_t>(optimizer()->step_count());
  if (wants.rows) {
    if (term.all_points > 0) job.row_factor = 1 / std::sqrt(static_cast<double>(term.all_points));
    rows_.make_room(job, wants.derivatives);
    rows_.bind(*optimizer(), parameters_);
  }
  passes_.run(job);
  const double sum = job.goal == Goal::cotangents ? 0 : passes_.loss();
  if (!std::isfinite(sum) && !wants.skips_nonfinite) if_not_finite();
  if (wants.statistics) record_factors(job, term);
  if (optimizer() != nullptr && job.goal != Goal::cotangents)
    note(job, term, wants, job.factor * sum);
  return job.factor * sum;
}

void Trainer::note(const Job& job, LossTerm term, const Wants& wants, double loss) const {
  NetworkEvaluation& own = *evaluation_;
  if (term.number == 0) {
    const bool replaces = own.has_replaced_another || (own.loss && *own.loss != loss);
    own = {0.0, replaces, std::nullopt};
    if (wants.ranks > 1) own.sample_weight = term.all_points > 0 ? 1 : job.count;
  }
  own.loss = own.loss.value_or(0) + loss;
  if (term.all_points > 0 && wants.ranks > 1)
    own.surplus += static_cast<double>(job.count) / term.all_points - 1.0 / wants.ranks;
}

void Trainer::record_factors(const Job& job, LossTerm term) const {
  Engine& engine = engine_of(*optimizer());
  engine.edit([&](Problem& problem) {
    const auto* next = static_cast<const std::byte*>(passes_.factors());
    for (int k = 0; k < model_.layers(); ++k) {
      next += problem.solver()->layers()->record_sums(
          engine.executor(), problem.recipe(), layers_[k].name(),
          {next, job.count, job.streams.count, term.number});
    }
    return Stale::nothing;
  });
}

}  // namespace talweg::detail
