// The element-wise methods without an optimizer.

#include "conversions.hpp"

namespace talweg::python {
namespace {

/// As functional::State, but it holds Python's arrays.
struct State {
  nb::typed<nb::dict, std::string, Array> arrays;
  std::int64_t step = 0;
  double scalar = 1;
};

void update(const std::vector<Array>& values, const std::vector<std::optional<Array>>& gradients,
            const std::vector<State*>& states, const std::string& text,
            const nb::kwargs& keywords) {
  std::vector<Tensor> xs;
  std::vector<Tensor> gs;
  std::vector<functional::State> own;
  xs.reserve(values.size());
  gs.reserve(gradients.size());
  for (const Array& array : values) xs.push_back(tensor_of(array, "an array of values"));
  for (const auto& array : gradients)
    gs.push_back(array ? tensor_of(*array, "a gradient") : Tensor());
  for (const State* state : states) {
    own.push_back({{}, c::required(state, "a state").step, state->scalar});
    for (const auto& [name, array] : state->arrays)
      own.back().arrays[nb::str(name).c_str()] = tensor_of(array, "an array of the state");
  }
  const Options options = options_of(text, keywords);
  const c::Place place{!xs.empty() && xs.front().memory != Memory::host};
  natively([&] {
    functional::update(place.execution(), xs, gs, own, options);
    place.fence();
  });
  for (std::size_t k = 0; k < own.size(); ++k) {
    states[k]->step = own[k].step;
    states[k]->scalar = own[k].scalar;
  }
}

}  // namespace

void bind_functional(nb::module_& module) {
  nb::class_<State>(module, "State", "What a method keeps for one parameter between updates.")
      .def(nb::init<decltype(State::arrays), std::int64_t, double>(), "arrays"_a, "step"_a = 0,
           "scalar"_a = 1)
      .def_rw("arrays", &State::arrays, "An array for each of state_names, which starts as zeros.")
      .def_rw("step", &State::step, "The number of updates so far.")
      .def_rw("scalar", &State::scalar, "NAdam's running product of momentum factors.")
      .def("__reduce__", [](const nb::pointer_and_handle<State>& self) {
        return nb::borrow<nb::any>(nb::make_tuple(
            self.h.type(), nb::make_tuple(self.p->arrays, self.p->step, self.p->scalar)));
      });
  module.def(
      "state_names",
      [](const std::string& text, const nb::kwargs& keywords) {
        return functional::state_names(options_of(text, keywords));
      },
      "options"_a = "", "keywords"_a, "The names of the arrays that a State needs.");
  module.def(
      "update",
      [](const Array& values, const Array& gradient, State& state, const std::string& text,
         const nb::kwargs& keywords) { update({values}, {gradient}, {&state}, text, keywords); },
      "values"_a, "gradient"_a.none(), "state"_a, "options"_a = "", "keywords"_a,
      "Updates an array and its state in place, with an element-wise method. It runs on one\n"
      "process, with no guard against NaN. A gradient of None leaves both alone.");
  module.def("update", update, "values"_a, "gradients"_a, "states"_a, "options"_a = "",
             "keywords"_a, "Updates lists of arrays and states, in one launch for each type.");
}

}  // namespace talweg::python
