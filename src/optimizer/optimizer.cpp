#include <talweg/optimizer.hpp>

#include "optimizer/engine.hpp"
#include "problem/bounds.hpp"
#include "problem/state.hpp"

namespace talweg {
namespace {

using namespace detail;

/// Runs `change(problem, entry)` on the parameter of that name.
template <class Change>
void edit(detail::Engine& engine, const std::string& name, const Change& change) {
  engine.edit([&](Problem& problem) { return change(problem, problem.at(name)); });
}

double number(const detail::Settings& settings, std::string_view key) {
  return settings.real(detail::lower_case(key));
}

}  // namespace

detail::Engine& detail::engine_of(Optimizer& optimizer) { return *optimizer.engine_; }

Parameter Parameter::options(const Options& options) {
  edit(*engine_, name_, [&](Problem& problem, Entry& entry) {
    return problem.set_options(entry, options) ? Stale::pipeline : Stale::hash;
  });
  return *this;
}

Parameter Parameter::interval(double lower, double upper) {
  edit(*engine_, name_, [&](Problem&, Entry& entry) {
    const Stale stale = entry.bounds ? Stale::pipeline : Stale::hash;
    detail::set_bounds(entry, lower, upper);
    return stale;
  });
  return *this;
}

Parameter Parameter::bounds(const Tensor& lower, const Tensor& upper) {
  edit(*engine_, name_, [&](Problem&, Entry& entry) {
    detail::set_bounds(engine_->executor(), entry, lower, upper);
    return Stale::pipeline;
  });
  return *this;
}

Parameter Parameter::weights(const Tensor& weights) {
  edit(*engine_, name_, [&](Problem&, Entry& entry) {
    detail::set_weights(engine_->executor(), entry, weights);
    return Stale::pipeline;
  });
  return *this;
}

Parameter Parameter::scale(const Tensor& scales) {
  edit(*engine_, name_, [&](Problem&, Entry& entry) {
    detail::set_scales(engine_->executor(), entry, scales);
    return Stale::pipeline;
  });
  return *this;
}

Parameter Parameter::logarithms(const Tensor& flags) {
  edit(*engine_, name_, [&](Problem&, Entry& entry) {
    detail::set_log_flags(engine_->executor(), entry, flags);
    return Stale::pipeline;
  });
  return *this;
}

Parameter Parameter::uniform_prior(double mean, double deviation) {
  edit(*engine_, name_, [&](Problem&, Entry& entry) {
    detail::set_prior(engine_->executor(), entry, mean, deviation);
    return Stale::pipeline;
  });
  return *this;
}

Parameter Parameter::prior(const Tensor& mean, const Tensor& deviation) {
  edit(*engine_, name_, [&](Problem&, Entry& entry) {
    detail::set_prior(engine_->executor(), entry, mean, deviation);
    return Stale::pipeline;
  });
  return *this;
}

Parameter Parameter::jacobian(const Tensor& jacobian) {
  edit(*engine_, name_, [&](Problem& problem, Entry& entry) {
    problem.bind_jacobian(entry, jacobian);
    return Stale::nothing;
  });
  return *this;
}

Parameter Parameter::rebind(const Tensor& values, const Tensor& gradient) {
  edit(*engine_, name_, [&](Problem& problem, Entry& entry) {
    problem.rebind(entry, values, gradient);
    return Stale::pipeline;
  });
  return *this;
}

Parameter Parameter::gradient_present(bool present) {
  edit(*engine_, name_, [&](Problem&, Entry& entry) {
    const bool may_have_left = entry.ready || !entry.has_gradient;
    entry.marked_absent = !present;
    const bool had = std::exchange(entry.has_gradient, present && entry.gradient);
    return may_have_left && had != entry.has_gradient ? Stale::early_messages : Stale::nothing;
  });
  return *this;
}

Parameter Parameter::gradient_ready() {
  edit(*engine_, name_, [&](Problem&, Entry& entry) {
    if (std::exchange(entry.ready, true)) return Stale::early_messages;
    engine_->start_early();
    return Stale::nothing;
  });
  return *this;
}

Parameter Parameter::donate_gradient(bool donate) {
  edit(*engine_, name_, [&](Problem& problem, Entry& entry) {
    problem.donate(entry, donate);
    return Stale::pipeline;
  });
  return *this;
}

Tensor Parameter::values() const {
  return engine_->query(Tensor(), [&](Problem& problem) { return problem.at(name_).values; });
}

std::map<std::string, Tensor> Parameter::state() const {
  using Arrays = std::map<std::string, Tensor>;
  return engine_->query(Arrays(), [&](Problem& problem) {
    const detail::Entry& entry = problem.at(name_);
    Arrays arrays;
    if (!entry.has_current_state() || entry.state.shard) return arrays;
    const std::vector<Tensor> all = detail::state_arrays(entry, detail::whole(entry.values.shape));
    for (std::size_t k = 0; k < all.size(); ++k)
      (arrays[std::string(entry.variant().state_names[k])] = all[k]).owner = entry.state.first;
    if (const Tensor& accepted = entry.state.logarithms.accepted) arrays["accepted"] = accepted;
    return arrays;
  });
}

std::int64_t Parameter::step_count() const {
  return engine_->query(std::int64_t{0},
                        [&](Problem& problem) { return problem.at(name_).step.progress.updates; });
}

double Parameter::get(std::string_view key) const {
  return engine_->query(StepReport::unknown, [&](Problem& problem) {
    return number(problem.at(name_).recipe().settings, key);
  });
}

Optimizer::Optimizer(const Execution& execution, const Options& options)
    : Optimizer(execution, Communicator(), options) {}

Optimizer::Optimizer(const Execution& execution, const Communicator& communicator,
                     const Options& options)
    : Optimizer(execution, communicator, Communicator(), options) {}

Optimizer::Optimizer(const Execution& execution, const Communicator& communicator,
                     const Communicator& ensemble, const Options& options)
    : engine_(std::make_unique<detail::Engine>(execution, communicator, ensemble, options)),
      address_(std::make_shared<Optimizer*>(this)) {}

Optimizer::Optimizer(Optimizer&& other) noexcept { *this = std::move(other); }

Optimizer& Optimizer::operator=(Optimizer&& other) noexcept {
  engine_ = std::move(other.engine_);
  address_ = std::move(other.address_);
  if (address_) *address_ = this;
  return *this;
}

Optimizer::~Optimizer() = default;

Parameter Optimizer::add(const std::string& name, const Tensor& values, const Tensor& gradient,
                         const Distribution& distribution) {
  engine_->edit([&](Problem& problem) {
    problem.add(name, values, gradient, distribution);
    return Stale::pipeline;
  });
  return {*engine_, name};
}

Parameter Optimizer::parameter(const std::string& name) {
  edit(*engine_, name, [](Problem&, Entry&) { return Stale::nothing; });
  return {*engine_, name};
}

Parameter Optimizer::rebind(const std::string& name, const Tensor& values, const Tensor& gradient) {
  return Parameter(*engine_, name).rebind(values, gradient);
}

void Layer::record(const Tensor& inputs, const Tensor& cotangents, Pass pass) const {
  engine_->edit([&](Problem& problem) {
    detail::Layers& layers = problem.layers_with(name_);
    if (engine_->is_stepping()) return Stale::nothing;  // the step is using the sums
    detail::with_context(
        [&] {
          layers.record(engine_->executor(), problem.recipe(), name_, inputs, cotangents, pass);
        },
        [&] { return detail::concat("layer ", detail::quote(name_)); });
    return Stale::nothing;
  });
}

Layer Optimizer::add_layer(const std::string& name, const std::string& weight,
                           const std::string& bias, const Options& options) {
  engine_->edit([&](Problem& problem) {
    problem.add_layer(name, weight, bias, options);
    return Stale::pipeline;
  });
  return {*engine_, name};
}

Layer Optimizer::layer(const std::string& name) {
  engine_->query(false,
                 [&](Problem& problem) { return problem.layers_with(name).has_layer(name); });
  return {*engine_, name};
}

bool Optimizer::wants_statistics() const {
  return engine_->query(false, [&](Problem& problem) {
    return !engine_->is_stepping() && problem.method().takes.layers &&
           problem.solver()->layers()->wants_statistics(problem.recipe());
  });
}

void Optimizer::curvature_product(CurvatureProduct function) {
  engine_->edit([&](Problem& problem) {
    problem.callbacks().product = std::move(function);
    return Stale::description;
  });
}

void Optimizer::loss_function(LossFunction function) {
  engine_->edit([&](Problem& problem) {
    problem.callbacks().objective = std::move(function);
    return Stale::description;
  });
}

void Optimizer::preconditioner(CurvatureProduct function) {
  engine_->edit([&](Problem& problem) {
    problem.callbacks().preconditioner = std::move(function);
    return Stale::description;
  });
}

void Optimizer::residuals(const Tensor& residuals) {
  engine_->edit([&](Problem& problem) {
    problem.bind_residuals(residuals);
    return Stale::nothing;
  });
}

void Optimizer::row_weights(const Tensor& weights) {
  engine_->edit([&](Problem& problem) {
    problem.bind_row_weights(weights);
    return Stale::nothing;
  });
}

bool Optimizer::wants_derivatives() const { return engine_->wants_derivatives(); }

void Optimizer::add_rows() { engine_->add_rows(); }

Uncertainty Optimizer::uncertainty() { return engine_->uncertainty(); }

JacobianReport Optimizer::check_jacobian(const std::function<void()>& fill_residuals,
                                         const Options& options) {
  return engine_->check_jacobian(fill_residuals, options);
}

Request Optimizer::request() const { return engine_->request(); }

const std::map<std::string, ProductArrays>& Optimizer::request_arrays() const {
  return engine_->request_arrays();
}

std::vector<std::int64_t> Optimizer::points() { return engine_->points(); }

void Optimizer::show_point(std::int64_t number) { engine_->show_point(number); }

void Optimizer::answer(std::int64_t number) { engine_->answer(number, std::nullopt); }

void Optimizer::answer(std::int64_t number, double objective) {
  engine_->answer(number, objective);
}

void Optimizer::restore_best() { engine_->restore_best(); }

void Optimizer::restart(const Options& options) { engine_->restart(options); }

TaylorReport Optimizer::taylor_test(const LossFunction& objective, const Options& options) {
  return engine_->taylor_test(objective, options);
}

void Optimizer::options(const Options& options) {
  engine_->edit([&](Problem& problem) {
    return problem.set_options(options) ? Stale::pipeline : Stale::hash;
  });
}

void Optimizer::sample_weight(double weight) { engine_->set_sample_weight(weight); }

StepReport Optimizer::step() {
  return or_abort(engine_->comm(), [&] { return engine_->step(std::nullopt); });
}

StepReport Optimizer::step(double objective) {
  return or_abort(engine_->comm(), [&] { return engine_->step(objective); });
}

void Optimizer::save(const std::string& path) {
  or_abort(engine_->comm(), [&] { engine_->save({path}); });
}

const SaveReport& Optimizer::last_save() const { return engine_->last_save(); }

void Optimizer::load(const std::string& path) {
  or_abort(engine_->comm(), [&] { engine_->load({path}); });
}

void Optimizer::save(Hdf5Group group) { engine_->save({"the HDF5 group", group.id}); }

void Optimizer::load(Hdf5Group group) { engine_->load({"the HDF5 group", group.id}); }

void Optimizer::load_parameters(const std::string& path, const std::vector<std::string>& names) {
  or_abort(engine_->comm(), [&] { engine_->load_values({path}, names); });
}

void Optimizer::add_extra(const std::string& name, const Tensor& array,
                          const Distribution& distribution) {
  engine_->edit([&](Problem& problem) {
    problem.add_extra(name, array, distribution);
    return Stale::description;
  });
}

void Optimizer::io_hints_from_fortran(int info) { engine_->set_hints(info); }

StepReport Optimizer::standing() const {
  const detail::Position& position = engine_->position();
  StepReport report;
  report.step = position.step;
  report.objective = position.objective;
  report.iterations = std::max<std::int64_t>(position.iterations, 0);
  report.ending = position.ending;
  report.cause = position.cause;
  report.status = status_of(position.ending);
  report.request = request();
  return report;
}

std::int64_t Optimizer::step_count() const { return engine_->step_count(); }

double Optimizer::get(std::string_view key) const {
  return engine_->query(StepReport::unknown,
                        [&](Problem& problem) { return number(problem.recipe().settings, key); });
}

std::string Optimizer::resolved_options() const {
  return engine_->query(std::string(), [](Problem& problem) {
    return problem.recipe().settings.assignments().text();
  });
}

std::vector<std::string> Optimizer::names() const {
  return engine_->query(std::vector<std::string>(), [](Problem& problem) {
    std::vector<std::string> names;
    for (const Entry* entry : problem.entries()) names.push_back(entry->name);
    return names;
  });
}

std::int64_t Optimizer::state_bytes() const {
  return engine_->query(std::int64_t{0}, [](Problem& problem) {
    std::int64_t bytes = problem.solver() != nullptr ? problem.solver()->state_bytes() : 0;
    for (const Entry* entry : problem.entries()) bytes += detail::state_bytes(*entry);
    return bytes;
  });
}

MemoryEstimate Optimizer::estimate_memory() { return engine_->estimate_memory(); }

}  // namespace talweg
