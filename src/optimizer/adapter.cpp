#include <array>
#include <cmath>

#include <talweg/adapter.hpp>

#include "optimizer/engine.hpp"
#include "persistence/stored_arrays.hpp"

namespace talweg {

/// A parameter's state as the framework has been shown it. The two numbers are copies in PyTorch's
/// types, which are exchanged around each step.
struct Adapter::Shown {
  detail::StateArrays arrays;
  float step = 0, last_step = 0;
  double scalar = 0, last_scalar = 0;

  void exchange_numbers(detail::Progress& progress) {
    if (step != last_step && step >= 0 && step < 0x1p62F) progress.updates = std::llround(step);
    if (scalar != last_scalar) progress.scalar = scalar;
    step = last_step = static_cast<float>(progress.updates);
    scalar = last_scalar = progress.scalar;
  }
};

struct Adapter::Place {
  detail::Entry* entry;
  std::shared_ptr<Shown>* shown;

  /// Returns whether the views are those of the present state.
  bool exchange_numbers() const {
    const detail::StateArrays& now = entry->state;
    Shown* const own = shown->get();
    const bool is_current = own != nullptr && now.variant == own->arrays.variant &&
                            now.first == own->arrays.first && now.blocks == own->arrays.blocks;
    if (is_current) own->exchange_numbers(entry->step.progress);
    return is_current;
  }
};

Adapter::Adapter(Optimizer& optimizer) : optimizer_(&optimizer) {}
Adapter::~Adapter() = default;

void Adapter::arrange(const Names& names, const std::vector<std::vector<std::int64_t>>& strides) {
  detail::engine_of(*optimizer_).edit([&](detail::Problem& problem) {
    order_.clear();
    for (std::size_t k = 0; k < names.size(); ++k) {
      detail::Entry& entry = problem.at(names[k]);
      // Until there is a gradient, the values stand in for one that is never read.
      entry.gradient = entry.values;
      entry.gradient.strides = strides.at(k);
      order_.push_back({&entry, &shown_[names[k]]});
    }
    return detail::Stale::pipeline;
  });
}

StepReport Adapter::step(const std::vector<std::optional<std::uintptr_t>>& addresses,
                         std::optional<double> objective) {
  if (addresses.size() != order_.size())
    detail::fail(ErrorCode::invalid_argument,
                 "a step needs an address, or none, for each parameter");
  const std::unique_ptr<Adapter, void (*)(Adapter*)> loan(this, [](Adapter* self) {
    for (const Place& place : self->order_) place.entry->has_gradient = false;
  });
  for (std::size_t k = 0; k < addresses.size(); ++k) {
    const Place& place = order_[k];
    place.exchange_numbers();
    place.entry->has_gradient = addresses[k].has_value();
    // NOLINTNEXTLINE(performance-no-int-to-ptr): this is how PyTorch gives addresses
    if (addresses[k]) place.entry->gradient.data = reinterpret_cast<void*>(*addresses[k]);
  }
  detail::engine_of(*optimizer_).follow_gradients();
  return objective ? optimizer_->step(*objective) : optimizer_->step();
}

Adapter::Outdated Adapter::catch_up() {
  const bool has_begun = detail::engine_of(*optimizer_).query(false, [](detail::Problem& problem) {
    return problem.solver() != nullptr && problem.solver()->has_begun();
  });
  Outdated found;
  for (const Place& place : order_) {
    if (place.exchange_numbers()) continue;
    if (has_begun || place.entry->step.progress.updates > 0) {
      found.hidden.push_back(place.entry->name);
    } else if (*place.shown != nullptr) {
      found.gone.push_back(place.entry->name);
    }
  }
  return found;
}

void Adapter::settle() { detail::engine_of(*optimizer_).settle(); }

Adapter::Views Adapter::show(const std::string& name) {
  detail::Engine& engine = detail::engine_of(*optimizer_);
  return engine.query(Views(), [&](detail::Problem& problem) {
    detail::Entry& entry = problem.at(name);
    const std::shared_ptr<Shown> shown = shown_[name] = std::make_shared<Shown>();
    shown->arrays = entry.state;
    shown->exchange_numbers(entry.step.progress);
    Views views{{"step", Tensor(&shown->step, {})}};
    if (const std::string_view scalar = entry.variant().scalar_name; !scalar.empty())
      views[std::string(scalar)] = Tensor(&shown->scalar, {});
    for (const auto& [array_name, array] : stored_arrays(engine.topology(), entry)) {
      for (const auto& [region, data] : array.local_parts->patches) {
        std::string key = array_name;
        for (int axis = 0; axis < array.shape.rank() && region.extents != array.shape; ++axis)
          key += detail::concat(axis == 0 ? "@" : ",", region.offset[axis]);
        if (array_name != "values") views[key] = data;
      }
    }
    for (auto& [key, view] : views) view.owner = shown;
    return views;
  });
}

void Adapter::forget(const Names& names) {
  for (const std::string& name : names) {
    detail::engine_of(*optimizer_).forget_state(name);
    shown_[name].reset();
  }
}

Adapter::Views Adapter::settings(const std::string& name) {
  return detail::engine_of(*optimizer_).query(Views(), [&](detail::Problem& problem) {
    const detail::Entry& entry = problem.at(name);
    const auto limits =
        std::make_shared<std::array<double, 2>>(std::array{entry.step.lower, entry.step.upper});
    Views all{{"limits", Tensor(limits->data(), {2})}};
    all["limits"].owner = limits;
    if (entry.bounds) all.insert({{"lower", entry.bounds->lower}, {"upper", entry.bounds->upper}});
    if (entry.weights) all["weights"] = entry.weights;
    if (entry.scales) all["scale"] = entry.scales;
    return all;
  });
}

void Adapter::remove(const std::string& name) {
  detail::engine_of(*optimizer_).remove(name);
  order_.clear();
  shown_.erase(name);
}

void Adapter::remove_extras(const Names& names) {
  detail::engine_of(*optimizer_).edit([&](detail::Problem& problem) {
    for (const std::string& name : names) problem.extras().erase(name);
    return detail::Stale::description;
  });
}

void Adapter::continue_from(std::int64_t step) {
  detail::engine_of(*optimizer_).set_step_count(step);
}

}  // namespace talweg
