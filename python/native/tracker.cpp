// What talweg.torch needs beyond the public calls, because PyTorch lets its users change an
// optimizer's parameters and state at any time, and moves the gradients at every step.

#include <array>
#include <cmath>

#include "conversions.hpp"
#include "optimizer/engine.hpp"
#include "persistence/stored_arrays.hpp"

namespace talweg::python {
namespace {

using namespace detail;

/// Notices any change to some lists and dictionaries, for a few nanoseconds per item.
class Watch {
 public:
  explicit Watch(std::vector<nb::object> containers) : containers_(std::move(containers)) {
    for_items([&](PyObject* item) { items_.push_back(nb::borrow(item)); });
  }

  bool sees_change() const {
    std::size_t count = 0;
    bool is_same = true;
    for_items([&](PyObject* item) {
      is_same = is_same && count < items_.size() && items_[count++].ptr() == item;
    });
    return !is_same || count != items_.size();
  }

 private:
  template <class Visit>
  void for_items(const Visit& visit) const {
    for (const nb::object& container : containers_) {
      PyObject* const own = container.ptr();
      PyObject* key = nullptr;
      PyObject* value = nullptr;
      visit(own);
      for (Py_ssize_t at = 0; PyDict_Check(own) && PyDict_Next(own, &at, &key, &value) != 0;) {
        visit(key);
        visit(value);
      }
      for (Py_ssize_t at = 0; PyList_Check(own) && at < PyList_Size(own); ++at)
        visit(PyList_GetItem(own, at));
    }
  }

  std::vector<nb::object> containers_, items_;
};

/// A parameter's state as Python has been shown it. The arrays are Talweg's own, and this keeps
/// them alive. The two numbers are copies in PyTorch's types, which are exchanged around each step.
struct Shown {
  StateArrays arrays;
  float step = 0, last_step = 0;
  double scalar = 0, last_scalar = 0;

  bool is_of(const Entry& entry) const {
    const StateArrays& now = entry.state;
    return now.variant == arrays.variant && now.first == arrays.first &&
           now.blocks == arrays.blocks;
  }

  void exchange_numbers(Progress& progress) {
    if (step != last_step && step >= 0 && step < 0x1p62F) progress.updates = std::llround(step);
    if (scalar != last_scalar) progress.scalar = scalar;
    step = last_step = static_cast<float>(progress.updates);
    scalar = last_scalar = progress.scalar;
  }
};

class Tracker {
 public:
  using Names = std::vector<std::string>;
  using Arrays = std::map<std::string, nb::any>;

  explicit Tracker(Guarded& optimizer) : optimizer_(&optimizer) {}

  void arrange(const Names& names, const std::vector<std::vector<std::int64_t>>& strides) {
    edit([&](Problem& problem) {
      order_.clear();
      for (std::size_t k = 0; k < names.size(); ++k) {
        Entry& entry = problem.at(names[k]);
        // Until there is a gradient, the values stand in for one that is never read.
        entry.gradient = entry.values;
        entry.gradient.strides = strides.at(k);
        order_.emplace_back(&entry, &shown_[names[k]]);
      }
    });
  }

  StepReport step(const std::vector<std::optional<std::uintptr_t>>& addresses,
                  std::optional<double> objective) {
    return optimizer_->change([&](Optimizer& optimizer) {
      if (addresses.size() != order_.size()) fail(ErrorCode::internal, "a gradient is missing");
      // The caller may free the gradients afterwards.
      const std::unique_ptr<Tracker, void (*)(Tracker*)> loan(this, [](Tracker* self) {
        for (const auto& [entry, shown] : self->order_) entry->has_gradient = false;
      });
      for (std::size_t k = 0; k < order_.size(); ++k) {
        Entry& entry = *order_[k].first;
        if (Shown* shown = order_[k].second->get(); shown != nullptr && shown->is_of(entry))
          shown->exchange_numbers(entry.step.progress);
        entry.has_gradient = addresses[k].has_value();
        // NOLINTNEXTLINE(performance-no-int-to-ptr): this is how PyTorch gives addresses
        if (addresses[k]) entry.gradient.data = reinterpret_cast<void*>(*addresses[k]);
      }
      engine_of(optimizer).follow_gradients();
      return objective ? optimizer.step(*objective) : optimizer.step();
    });
  }

  std::pair<Names, Names> catch_up() {
    return optimizer_->use([&](Optimizer& optimizer) {
      const bool has_begun = engine_of(optimizer).query(false, [](Problem& problem) {
        return problem.solver() != nullptr && problem.solver()->has_begun();
      });
      Names gone;
      Names hidden;
      for (const auto& [entry, place] : order_) {
        Shown* const shown = place->get();
        if (shown != nullptr && shown->is_of(*entry)) {
          shown->exchange_numbers(entry->step.progress);
          continue;
        }
        if (has_begun || entry->step.progress.updates > 0) {
          hidden.push_back(entry->name);
        } else if (shown != nullptr) {
          gone.push_back(entry->name);
        }
      }
      return std::pair(gone, hidden);
    });
  }

  void settle() {
    optimizer_->change([](Optimizer& optimizer) { engine_of(optimizer).settle(); });
  }

  Arrays show(const std::string& name) {
    Tensors tensors = optimizer_->change([&](Optimizer& optimizer) {
      Engine& engine = engine_of(optimizer);
      return engine.query(Tensors(), [&](Problem& problem) {
        return views_of(engine.topology(), problem.at(name));
      });
    });
    return arrays_of(tensors);
  }

  void forget(const Names& names) {
    optimizer_->change([&](Optimizer& optimizer) {
      for (const std::string& name : names) {
        engine_of(optimizer).forget_state(name);
        shown_[name].reset();
      }
    });
  }

  Arrays settings(const std::string& name) {
    return arrays_of(optimizer_->change([&](Optimizer& optimizer) {
      return engine_of(optimizer).query(
          Tensors(), [&](Problem& problem) { return settings_of(problem.at(name)); });
    }));
  }

  void remove(const std::string& name) {
    optimizer_->change([&](Optimizer& optimizer) {
      engine_of(optimizer).remove(name);
      order_.clear();
      shown_.erase(name);
    });
  }

  void remove_extras(const std::vector<std::string>& names) {
    optimizer_->change([&](Optimizer& optimizer) {
      engine_of(optimizer).edit([&](Problem& problem) {
        for (const std::string& name : names) problem.extras().erase(name);
        return Stale::description;
      });
    });
  }

  void continue_from(std::int64_t step) {
    optimizer_->change([&](Optimizer& optimizer) { engine_of(optimizer).set_step_count(step); });
  }

 private:
  using Tensors = std::map<std::string, Tensor>;

  template <class Change>
  void edit(const Change& change) {
    optimizer_->change([&](Optimizer& optimizer) {
      engine_of(optimizer).edit([&](Problem& problem) {
        change(problem);
        return Stale::pipeline;
      });
    });
  }

  static Arrays arrays_of(const Tensors& tensors) {
    Arrays arrays;
    for (const auto& [name, tensor] : tensors) arrays[name] = array_of(tensor, true);
    return arrays;
  }

  static Tensors settings_of(const Entry& entry) {
    const auto limits =
        std::make_shared<std::array<double, 2>>(std::array{entry.step.lower, entry.step.upper});
    Tensors all{{"limits", Tensor(limits->data(), {2})}};
    all["limits"].owner = limits;
    if (entry.bounds) all.insert({{"lower", entry.bounds->lower}, {"upper", entry.bounds->upper}});
    if (entry.weights) all["weights"] = entry.weights;
    if (entry.scales) all["scale"] = entry.scales;
    return all;
  }

  /// An array that lies in several pieces has a view for each, named like "exp_avg@0,256".
  Tensors views_of(const Topology& topology, Entry& entry) {
    const std::shared_ptr<Shown> shown = shown_[entry.name] = std::make_shared<Shown>();
    shown->arrays = entry.state;
    shown->exchange_numbers(entry.step.progress);
    Tensors views{{"step", Tensor(&shown->step, {})}};
    if (const std::string_view scalar = entry.variant().scalar_name; !scalar.empty())
      views[std::string(scalar)] = Tensor(&shown->scalar, {});
    for (const auto& [name, array] : stored_arrays(topology, entry)) {
      for (const auto& [region, data] : array.local_parts->patches) {
        std::string key = name;
        for (int axis = 0; axis < array.shape.rank() && region.extents != array.shape; ++axis)
          key += concat(axis == 0 ? "@" : ",", region.offset[axis]);
        if (name != "values") views[key] = data;
      }
    }
    for (auto& [name, view] : views) view.owner = shown;
    return views;
  }

  Guarded* optimizer_;
  std::map<std::string, std::shared_ptr<Shown>> shown_;
  std::vector<std::pair<Entry*, std::shared_ptr<Shown>*>> order_;
};

}  // namespace

void bind_tracker(nb::module_& module) {
  nb::class_<Watch>(module, "Watch", "For talweg.torch: remembers lists and dictionaries.")
      .def(nb::init<std::vector<nb::object>>(), "containers"_a)
      .def("sees_change", &Watch::sees_change, "Whether any has other objects in it by now.");
  nb::class_<Tracker>(module, "Tracker", "For talweg.torch: an optimizer's gradients and state.")
      .def(nb::init<Guarded&>(), "optimizer"_a, nb::keep_alive<1, 2>())
      .def("arrange", &Tracker::arrange, "names"_a, "strides"_a,
           "Gives all parameters an order, and says which strides their gradients have.")
      .def("step", &Tracker::step, "addresses"_a, "objective"_a.none(),
           "Takes a step, with a gradient at each address that is not None. Collective.")
      .def("catch_up", &Tracker::catch_up,
           "Exchanges the counters with their views. Returns the parameters that have views and\n"
           "no longer a state, and those that have a state and lack its views.")
      .def("settle", &Tracker::settle, "Makes every state exist and be complete. Collective.")
      .def("show", &Tracker::show, "name"_a, "Writable views of a settled state, by name.")
      .def("forget", &Tracker::forget, "names"_a,
           "Gives these parameters fresh state, in other memory than their views have.")
      .def("settings", &Tracker::settings, "name"_a, "A parameter's bounds, weights and scales.")
      .def("remove", &Tracker::remove, "name"_a, "Takes a parameter out. Then arrange again.")
      .def("remove_extras", &Tracker::remove_extras, "names"_a, "Takes those extras out again.")
      .def("continue_from", &Tracker::continue_from, "step"_a, "Sets the optimizer's step count.");
}

}  // namespace talweg::python
