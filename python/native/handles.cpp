// Parameters, constraints, layers, and the parts that ranks own.

#include "handles.hpp"

#include <cmath>

namespace talweg::python {
namespace {

using P = Member<Parameter>;
using C = Member<Constraint>;

constexpr auto itself = nb::rv_policy::reference;

/// Makes a call of the C++ handle, and returns the Python one, so that calls chain.
template <class Inner, class Call, class... Arguments>
Member<Inner>& chain(Member<Inner>& self, Call call, const Arguments&... arguments) {
  self.guard->change([&](Optimizer&) { (self.inner.*call)(arguments...); });
  return self;
}

Tensor values_of(Guarded& guard, const std::string& name) {
  return guard.use([&](Optimizer& optimizer) { return optimizer.parameter(name).values(); });
}

bool is_scalar(nb::handle number) {
  return nb::isinstance<nb::float_>(number) || nb::isinstance<nb::int_>(number);
}

P& set_bounds(P& self, const std::optional<Numbers>& lower, const std::optional<Numbers>& upper) {
  if ((!lower || is_scalar(*lower)) && (!upper || is_scalar(*upper))) {
    const double least = lower ? nb::cast<double>(*lower) : -HUGE_VAL;
    const double most = upper ? nb::cast<double>(*upper) : HUGE_VAL;
    self.guard->change([&](Optimizer&) { self.inner.bounds(least, most); });
    return self;
  }
  const Tensor model = values_of(*self.guard, self.inner.name());
  const Tensor least = lower ? tensor_like(*lower, model, "the lower bound") : Tensor();
  const Tensor most = upper ? tensor_like(*upper, model, "the upper bound") : Tensor();
  self.guard->change([&](Optimizer&) { self.inner.bounds(least, most); });
  return self;
}

P& set_scale(P& self, const Numbers& size) {
  if (is_scalar(size))
    return chain(self, &Parameter::options, Options().set("scale", nb::cast<double>(size)));
  const Tensor sizes = tensor_like(size, values_of(*self.guard, self.inner.name()), "the scale");
  self.guard->change([&](Optimizer&) { self.inner.scale(sizes); });
  return self;
}

std::map<std::string, nb::any> state_of(P& self) {
  std::map<std::string, nb::any> views;
  for (const auto& [name, array] : self.guard->use([&](Optimizer&) { return self.inner.state(); }))
    views[name] = array_of(array, false);
  return views;
}

void bind_parameter(nb::module_& module) {
  nb::class_<P>(
      module, "Parameter", nb::dynamic_attr(),
      "One named array of an optimizer. The calls that change it return it, and so chain.")
      .def_prop_ro("name", [](P& self) { return self.inner.name(); })
      .def_prop_ro(
          "values",
          [](P& self) { return array_of(values_of(*self.guard, self.inner.name()), true); },
          "A view of the array that it is bound to.")
      .def_prop_ro(
          "state", state_of,
          "Read-only views of the state arrays that have its shape, by their names. There\n"
          "are none with shard_state, and a matrix method keeps its state by block instead.")
      .def_prop_ro(
          "step_count",
          [](P& self) {
            return self.guard->use([&](Optimizer&) { return self.inner.step_count(); });
          },
          "How many updates it has had.")
      .def(
          "get",
          [](P& self, const std::string& key) {
            return self.guard->use([&](Optimizer&) { return self.inner.get(key); });
          },
          "key"_a, "The value of a numeric option.")
      .def(
          "options",
          [](P& self, const std::string& text, const nb::kwargs& keywords) -> P& {
            return chain(self, &Parameter::options, options_of(text, keywords));
          },
          "options"_a = "", "keywords"_a, itself,
          "Overrides the optimizer's options here. Naming a method starts from its defaults.")
      .def("bounds", set_bounds, "lower"_a.none() = nb::none(), "upper"_a.none() = nb::none(),
           itself,
           "Keeps the entries within bounds. Each is a number, an array that is copied, or None.")
      .def("scale", set_scale, "size"_a.none(), itself,
           "For a solver: the size of a typical change, as a number or for each entry.")
      .def(
          "weights",
          [](P& self, const Numbers& weights) -> P& {
            return chain(
                self, &Parameter::weights,
                tensor_like(weights, values_of(*self.guard, self.inner.name()), "the weights"));
          },
          "weights"_a.none(), itself,
          "For a solver: the diagonal of the inner product, such as a lumped mass matrix.")
      .def(
          "logarithms",
          [](P& self, const Numbers& flags) -> P& {
            return chain(
                self, &Parameter::logarithms,
                tensor_like(flags, values_of(*self.guard, self.inner.name()), "the flags"));
          },
          "flags"_a.none(), itself,
          "For a solver: works on the logarithm of each entry whose flag is not 0.")
      .def(
          "prior",
          [](P& self, const Numbers& mean, const Numbers& deviation) -> P& {
            const Tensor values = values_of(*self.guard, self.inner.name());
            const Tensor means = tensor_like(mean, values, "the prior's mean");
            const Tensor deviations = tensor_like(deviation, values, "the prior's deviation");
            self.guard->change([&](Optimizer&) { self.inner.prior(means, deviations); });
            return self;
          },
          "mean"_a.none(), "deviation"_a.none(), itself,
          "For gauss_newton: adds the rows (x − mean)/deviation, or log(x/mean)/deviation.")
      .def(
          "jacobian",
          [](P& self, const Array& jacobian) -> P& {
            return chain(self, &Parameter::jacobian, tensor_of(jacobian, "the Jacobian"));
          },
          "jacobian"_a.none(), itself,
          "Binds the residuals' derivatives. The shape is theirs, followed by the parameter's.")
      .def(
          "rebind",
          [](P& self, const Array& values, const Array& gradient) -> P& {
            return chain(self, &Parameter::rebind, tensor_of(values, "the parameter"),
                         tensor_of(gradient, "the gradient"));
          },
          "values"_a, "gradient"_a.none() = nb::none(), itself,
          "Moves to other arrays of the same shape and type, and keeps the state.")
      .def(
          "gradient_present",
          [](P& self, bool present) -> P& {
            return chain(self, &Parameter::gradient_present, present);
          },
          "present"_a, itself, "Says whether this rank has a gradient, from now on.")
      .def(
          "donate_gradient",
          [](P& self, bool donate) -> P& {
            return chain(self, &Parameter::donate_gradient, donate);
          },
          "donate"_a = true, itself, "Lets steps overwrite the gradient, which saves a copy.")
      .def(
          "gradient_ready", [](P& self) -> P& { return chain(self, &Parameter::gradient_ready); },
          itself, "Says that this step's gradient is complete, so that its reduction may start.");
}

void bind_constraint(nb::module_& module) {
  nb::class_<C>(module, "Constraint", nb::dynamic_attr(), "A constraint lower ≤ c(x) ≤ upper.")
      .def_prop_ro("name", [](C& self) { return self.inner.name(); })
      .def(
          "gradient",
          [](C& self, const std::string& parameter, const Array& gradient) -> C& {
            return chain(self, &Constraint::gradient, parameter,
                         tensor_of(gradient, "the gradient"));
          },
          "parameter"_a, "gradient"_a.none(), itself,
          "Binds the array where steps find the derivatives of c by a parameter.")
      .def(
          "value",
          [](C& self, double value) -> C& {
            self.guard->use([&](Optimizer&) { self.inner.value(value); });
            return self;
          },
          "value"_a, itself, "Gives this rank's c(x) for the next step.")
      .def(
          "coefficients",
          [](C& self, const std::string& parameter, const Numbers& numbers) -> C& {
            return chain(
                self, &Constraint::coefficients, parameter,
                tensor_like(numbers, values_of(*self.guard, parameter), "the coefficients"));
          },
          "parameter"_a, "coefficients"_a, itself,
          "Makes c linear, so that it takes neither gradients nor values.")
      .def(
          "bounds",
          [](C& self, double lower, double upper) -> C& {
            return chain(self, &Constraint::bounds, lower, upper);
          },
          "lower"_a = -HUGE_VAL, "upper"_a = HUGE_VAL, itself, "Changes the limits.");
}

void bind_parts(nb::module_& module) {
  using Numbers64 = std::vector<std::int64_t>;
  nb::class_<BoxPart>(module, "Box", "Each rank passes the rectangular part that it owns.")
      .def(nb::init<Numbers64, Numbers64>(), "global_shape"_a, "offset"_a);
  nb::class_<IndexedPart>(module, "Indexed", "Each rank passes its own rows, with an id for each.")
      .def(
          "__init__",
          [](IndexedPart* self, const Numbers& ids) {
            const nb::object array = nb::module_::import_("numpy").attr("asarray")(ids);
            const char* casting = nb::len(array) > 0 ? "same_kind" : "unsafe";
            new (self) IndexedPart{array.attr("astype")("int64", "casting"_a = casting)};
          },
          "ids"_a);
  nb::class_<OwnedBy>(module, "OwnedBy",
                      "One rank passes the array, and the others any of its type.")
      .def(nb::init<int>(), "rank"_a);
}

}  // namespace

void bind_handles(nb::module_& module) {
  bind_parts(module);
  bind_parameter(module);
  bind_constraint(module);
  using L = Member<Layer>;
  nb::class_<L>(module, "Layer", nb::dynamic_attr(), "A layer of K-FAC.")
      .def_prop_ro("name", [](L& self) { return self.inner.name(); })
      .def(
          "record",
          [](L& self, const Array& inputs, const Array& cotangents, int number, int term) {
            const Tensor in = tensor_of(inputs, "the array of inputs");
            const Tensor out = tensor_of(cotangents, "the array of cotangents");
            self.guard->use([&](Optimizer&) {
              self.inner.record(in, out, {number, term});
              self.guard->place.fence();
            });
          },
          "inputs"_a.none(), "cotangents"_a, "pass_number"_a = 0, "term"_a = 0,
          "Adds examples to this step's statistics. The first axis counts them.");
}

}  // namespace talweg::python
