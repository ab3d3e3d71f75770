// What talweg.torch needs beside an optimizer.

#include <talweg/adapter.hpp>

#include "conversions.hpp"

namespace talweg::python {
namespace {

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

/// An Adapter whose calls take the optimizer's guard.
class Tracker {
 public:
  using Names = Adapter::Names;
  using Arrays = std::map<std::string, nb::any>;

  explicit Tracker(Guarded& optimizer)
      : optimizer_(&optimizer), adapter_(*optimizer.use([](Optimizer& own) { return &own; })) {}

  template <auto call, class... Arguments>
  auto change(const Arguments&... arguments) {
    return optimizer_->change([&](Optimizer&) { return (adapter_.*call)(arguments...); });
  }

  template <auto call>
  Arrays views(const std::string& name) {
    Arrays arrays;
    for (const auto& [key, tensor] : change<call>(name)) arrays[key] = array_of(tensor, true);
    return arrays;
  }

  std::pair<Names, Names> catch_up() {
    Adapter::Outdated found = optimizer_->use([&](Optimizer&) { return adapter_.catch_up(); });
    return {std::move(found.gone), std::move(found.hidden)};
  }

 private:
  Guarded* optimizer_;
  Adapter adapter_;
};

}  // namespace

void bind_tracker(nb::module_& module) {
  using Names = Adapter::Names;
  nb::class_<Watch>(module, "Watch", "For talweg.torch: remembers lists and dictionaries.")
      .def(nb::init<std::vector<nb::object>>(), "containers"_a)
      .def("sees_change", &Watch::sees_change, "Whether any has other objects in it by now.");
  nb::class_<Tracker>(module, "Tracker", "For talweg.torch: an optimizer's gradients and state.")
      .def(nb::init<Guarded&>(), "optimizer"_a, nb::keep_alive<1, 2>())
      .def("arrange",
           &Tracker::change<&Adapter::arrange, Names, std::vector<std::vector<std::int64_t>>>,
           "names"_a, "strides"_a,
           "Gives all parameters an order, and says which strides their gradients have.")
      .def("step",
           &Tracker::change<&Adapter::step, std::vector<std::optional<std::uintptr_t>>,
                            std::optional<double>>,
           "addresses"_a, "objective"_a.none(),
           "Takes a step, with a gradient at each address that is not None. Collective.")
      .def("catch_up", &Tracker::catch_up,
           "Exchanges the counters with their views. Returns the parameters that have views and\n"
           "no longer a state, and those that have a state and lack its views.")
      .def("settle", &Tracker::change<&Adapter::settle>,
           "Makes every state exist and be complete. Collective.")
      .def("show", &Tracker::views<&Adapter::show>, "name"_a,
           "Writable views of a settled state, by name.")
      .def("forget", &Tracker::change<&Adapter::forget, Names>, "names"_a,
           "Gives these parameters fresh state, in other memory than their views have.")
      .def("settings", &Tracker::views<&Adapter::settings>, "name"_a,
           "A parameter's bounds, weights and scales.")
      .def("remove", &Tracker::change<&Adapter::remove, std::string>, "name"_a,
           "Takes a parameter out. Then arrange again.")
      .def("remove_extras", &Tracker::change<&Adapter::remove_extras, Names>, "names"_a,
           "Takes those extras out again.")
      .def("continue_from", &Tracker::change<&Adapter::continue_from, std::int64_t>, "step"_a,
           "Sets the optimizer's step count.");
}

}  // namespace talweg::python
