#include <cmath>

#include "core/assignments.hpp"
#include "handles.hpp"
#include "optimizer/engine.hpp"

namespace talweg::python {
namespace {

using Path = std::filesystem::path;
using Products = std::map<std::string, ProductArrays>;
using Views = std::map<std::string, std::pair<nb::any, nb::any>>;
using Multiply = nb::typed<nb::callable, nb::object(Views)>;
using Evaluate = nb::typed<nb::callable, double()>;

void create(Guarded* self, const std::string& text, const nb::any& comm, const nb::any& ensemble,
            const nb::kwargs& keywords) {
  const Options options = options_of(text, keywords);
  const Communicator all = communicator_of(comm);
  const Communicator shots = communicator_of(ensemble);
  std::string words;
  for (const std::string& layer : options.layers()) words += layer + "\n";
  const c::Place place = c::Place::named_in(words.c_str());
  Optimizer optimizer = natively([&] { return Optimizer(place.execution(), all, shots, options); });
  new (self) Guarded;
  self->place = place;
  self->object = std::move(optimizer);
}

Views views_of(const Products& products) {
  Views views;
  for (const auto& [name, own] : products)
    views[name] = {array_of(own.direction, false), array_of(own.product, true)};
  return views;
}

/// Stores a function in the optimizer's `__dict__`, and returns what looks it up there.
auto keep(Guarded& self, const char* name, nb::handle function) {
  const nb::handle owner = nb::find(self);  // NOLINT(bugprone-dangling-handle): it owns `self`
  owner.attr(name) = function;
  return [owner, name] { return owner.attr(name); };
}

double number_from(const nb::object& result) { return double(nb::float_(result)); }

template <void (Optimizer::*Set)(CurvatureProduct)>
void set_product(Guarded& self, const std::optional<Multiply>& function) {
  const auto find = keep(self, Set == &Optimizer::preconditioner ? "_preconditioner" : "_product",
                         function ? nb::handle(*function) : nb::none());
  const auto multiply = [&self, find](const Products& products) {
    self.call_python([&] {
      if (find()(views_of(products)).is_none()) return;
      throw nb::type_error("talweg: a product must be written into the array given, not returned");
    });
  };
  self.change([&](Optimizer& opt) { (opt.*Set)(function ? multiply : CurvatureProduct()); });
}

void set_loss(Guarded& self, const std::optional<Evaluate>& function) {
  const auto find = keep(self, "_loss", function ? nb::handle(*function) : nb::none());
  const auto evaluate = [&self, find] {
    double loss = 0;
    self.call_python([&] { loss = number_from(find()()); });
    return loss;
  };
  self.change([&](Optimizer& opt) { opt.loss_function(function ? evaluate : LossFunction()); });
}

TaylorReport run_taylor_test(Guarded& self, const Evaluate& objective, const std::string& text,
                             const nb::kwargs& keywords) {
  const Options options = options_of(text, keywords);
  const auto evaluate = [&] {
    double value = 0;
    self.call_python([&] { value = number_from(objective()); });
    return value;
  };
  return self.change([&](Optimizer& opt) { return opt.taylor_test(evaluate, options); });
}

JacobianReport run_jacobian_check(Guarded& self, const nb::typed<nb::callable, nb::object()>& fill,
                                  const std::string& text, const nb::kwargs& keywords) {
  const Options options = options_of(text, keywords);
  const auto call = [&] { self.call_python([&] { fill(); }); };
  return self.change([&](Optimizer& opt) { return opt.check_jacobian(call, options); });
}

std::map<std::string, std::string> resolved_of(Optimizer& optimizer) {
  std::map<std::string, std::string> options;
  for (const auto& [key, value] : detail::Assignments(optimizer.resolved_options()))
    options[key] = value;
  return options;
}

/// Makes a property of a call that takes no argument and changes nothing.
template <class Call>
auto reading(Call call) {
  return [call](Guarded& self) {
    return self.use([&](Optimizer& optimizer) { return std::invoke(call, optimizer); });
  };
}

template <class Call>
auto changing(Call call) {
  return [call](Guarded& self) {
    return self.change([&](Optimizer& optimizer) { return std::invoke(call, optimizer); });
  };
}

auto taking_options(void (Optimizer::*call)(const Options&)) {
  return [call](Guarded& self, const std::string& text, const nb::kwargs& keywords) {
    const Options options = options_of(text, keywords);
    self.change([&](Optimizer& optimizer) { (optimizer.*call)(options); });
  };
}

auto binding_array(void (Optimizer::*call)(const Tensor&), const char* what) {
  return [call, what](Guarded& self, const Array& array) {
    const Tensor tensor = tensor_of(array, what);
    self.change([&](Optimizer& optimizer) { (optimizer.*call)(tensor); });
  };
}

template <class Inner>
auto finding(Inner (Optimizer::*call)(const std::string&)) {
  return [call](Guarded& self, const std::string& name) {
    return handle_for(self,
                      self.use([&](Optimizer& optimizer) { return (optimizer.*call)(name); }));
  };
}

void bind_declarations(nb::class_<Guarded>& type) {
  type.def(
          "add",
          [](Guarded& self, const std::string& name, const Array& values, const Array& gradient,
             const Part& part) {
            const Tensor x = tensor_of(values, "parameter " + detail::quote(name));
            const Tensor g = tensor_of(gradient, "the gradient of " + detail::quote(name));
            const Distribution distribution = distribution_of(part);
            return handle_for(self, self.change([&](Optimizer& opt) {
              return opt.add(name, x, g, distribution);
            }));
          },
          "name"_a, "values"_a, "gradient"_a.none() = nb::none(),
          "distribution"_a.none() = nb::none(),
          "Registers an array that steps update in place, and the array where they find its\n"
          "gradient. Fill that one in place too, as in gradient[...] = g. Both are kept alive.")
      .def(
          "add_network",
          [](Guarded& self, const std::string& name, NetworkHandle& network,
             const std::string& text, const nb::kwargs& keywords) {
            const Options options = options_of(text, keywords);
            self.change(
                [&](Optimizer& opt) { opt.add_network(name, c::object_of(&network), options); });
          },
          "name"_a, "network"_a, "layer_options"_a = "", "keywords"_a,
          "Adds a network's weights as the parameters name.0.weight and so on. From now on, its\n"
          "training calls serve this optimizer. The options are for K-FAC's layers.")
      .def("parameter", finding(&Optimizer::parameter), "name"_a)
      .def(
          "add_constraint",
          [](Guarded& self, const std::string& name, double lower, double upper) {
            return handle_for(self, self.change([&](Optimizer& opt) {
              return opt.add_constraint(name, lower, upper);
            }));
          },
          "name"_a, "lower"_a = -HUGE_VAL, "upper"_a = HUGE_VAL,
          "For mma and sqp: adds lower ≤ c(x) ≤ upper. Equal limits make an equality.")
      .def("constraint", finding(&Optimizer::constraint), "name"_a)
      .def(
          "add_layer",
          [](Guarded& self, const std::string& name, const std::string& weight,
             const std::optional<std::string>& bias, const std::string& text,
             const nb::kwargs& keywords) {
            const Options options = options_of(text, keywords);
            return handle_for(self, self.change([&](Optimizer& opt) {
              return opt.add_layer(name, weight, bias.value_or(""), options);
            }));
          },
          "name"_a, "weight"_a, "bias"_a.none() = nb::none(), "options"_a = "", "keywords"_a,
          "For kfac: makes a layer of the parameters with those names.")
      .def("layer", finding(&Optimizer::layer), "name"_a)
      .def("residuals", binding_array(&Optimizer::residuals, "the array of residuals"),
           "residuals"_a.none(),
           "For gauss_newton and sr: binds the array where steps find this rank's residuals.")
      .def("row_weights", binding_array(&Optimizer::row_weights, "the array of weights"),
           "weights"_a.none(), "Binds a weight for each row, which multiplies its square.")
      .def("curvature_product", set_product<&Optimizer::curvature_product>, "function"_a.none(),
           "Gives newton or kfac a function that multiplies by the curvature. It gets a direction\n"
           "and a product for each parameter's name, and fills the products in place.")
      .def("preconditioner", set_product<&Optimizer::preconditioner>, "function"_a.none(),
           "Gives a solver such a function for a fixed guess at the inverse Hessian.")
      .def("loss_function", set_loss, "function"_a.none(),
           "Gives kfac a function for this rank's loss at the parameters' present values.");
}

void bind_steps(nb::class_<Guarded>& type) {
  type.def(
          "step",
          [](Guarded& self, std::optional<double> objective) {
            return self.change(
                [&](Optimizer& opt) { return objective ? opt.step(*objective) : opt.step(); });
          },
          "objective"_a.none() = nb::none(), "Takes one step, without the GIL. Collective.")
      .def("points", changing(&Optimizer::points),
           "For a solver that takes differences: the numbers of the points that can be evaluated\n"
           "side by side. The next step takes the answers that have come. Collective.")
      .def(
          "show_point",
          [](Guarded& self, std::int64_t number) {
            self.change([&](Optimizer& opt) { opt.show_point(number); });
          },
          "number"_a,
          "Puts one of those points into the parameters, until the next collective call.")
      .def(
          "answer",
          [](Guarded& self, std::int64_t number, std::optional<double> objective) {
            self.change([&](Optimizer& opt) {
              objective ? opt.answer(number, *objective) : opt.answer(number);
            });
          },
          "number"_a, "objective"_a.none() = nb::none(),
          "Answers a point with its whole objective, or with the residuals that are now bound.")
      .def(
          "accepted_rows",
          [](Guarded& self) {
            return array_of(
                self.change([](Optimizer& opt) { return detail::engine_of(opt).accepted_rows(); }));
          },
          "For gauss_newton: this rank's rows of the Jacobian at the accepted point, each followed "
          "by\n"
          "its residual, after the weights and the loss. It is empty if they have not been kept.")
      .def("add_rows", changing(&Optimizer::add_rows),
           "For gauss_newton: adds the rows that are now bound to this evaluation, as one chunk.")
      .def("restore_best", changing(&Optimizer::restore_best),
           "For a solver: puts the last accepted point into the parameters. Collective.")
      .def("restart", taking_options(&Optimizer::restart), "options"_a = "", "keywords"_a,
           "Forgets all state, and goes on from the parameters' values with these options.")
      .def("options", taking_options(&Optimizer::options), "options"_a = "", "keywords"_a,
           "Changes options, for every parameter that does not override them.")
      .def(
          "set",
          [](Guarded& self, const std::string& key, nb::handle value) {
            Options options;
            set_option(options, key, value);
            self.change([&](Optimizer& opt) { opt.options(options); });
          },
          "key"_a, "value"_a, "Changes one option.")
      .def(
          "sample_weight",
          [](Guarded& self, double weight) {
            self.change([&](Optimizer& opt) { opt.sample_weight(weight); });
          },
          "weight"_a, "Sets this rank's weight in the mean of the gradients, from now on.")
      .def("taylor_test", run_taylor_test, "objective"_a, "options"_a = "", "keywords"_a,
           "Checks the gradients that the arrays now hold against the objective. Collective.")
      .def("check_jacobian", run_jacobian_check, "fill_residuals"_a, "options"_a = "", "keywords"_a,
           "Checks the Jacobian that the arrays now hold against differences. Collective.")
      .def("uncertainty", changing(&Optimizer::uncertainty),
           "For gauss_newton: standard errors at the last accepted point. Collective.")
      .def("estimate_memory", changing(&Optimizer::estimate_memory),
           "What the next step will need on this rank, without allocating it. Collective.");
}

void bind_queries(nb::class_<Guarded>& type) {
  type.def_prop_ro("request", reading(&Optimizer::request), "What the next step must bring.")
      .def_prop_ro(
          "request_arrays",
          [](Guarded& self) { return views_of(reading(&Optimizer::request_arrays)(self)); },
          "While a product is asked for: each parameter's direction, and the array to fill.")
      .def_prop_ro("wants_derivatives", reading(&Optimizer::wants_derivatives),
                   "Whether the next step reads derivatives. Filling them unasked does no harm.")
      .def_prop_ro("wants_statistics", reading(&Optimizer::wants_statistics),
                   "Whether the next step needs Layer.record to have been called for every layer.")
      .def_prop_ro("step_count", reading(&Optimizer::step_count),
                   "The steps completed, counting those before a load.")
      .def_prop_ro("standing", reading(&Optimizer::standing),
                   "The step, objective, iterations and ending so far, as a checkpoint keeps them.")
      .def_prop_ro("names", reading(&Optimizer::names), "The parameters' names.")
      .def_prop_ro("resolved_options", reading(resolved_of),
                   "Every option with its value, as text.")
      .def_prop_ro("state_bytes", reading(&Optimizer::state_bytes),
                   "Of the method's state on this rank.")
      .def(
          "get",
          [](Guarded& self, const std::string& key) {
            return self.use([&](Optimizer& opt) { return opt.get(key); });
          },
          "key"_a, "The value of a numeric option.");
}

void bind_files(nb::class_<Guarded>& type) {
  type.def(
          "save",
          [](Guarded& self, const Path& path) {
            self.change([&](Optimizer& opt) { opt.save(path.string()); });
          },
          "path"_a, "Writes parameters, state and options to one HDF5 file. Collective.")
      .def(
          "load",
          [](Guarded& self, const Path& path) {
            self.change([&](Optimizer& opt) { opt.load(path.string()); });
          },
          "path"_a, "Restores what save wrote, in any language and on any ranks. Collective.")
      .def(
          "save_group",
          [](Guarded& self, std::int64_t id) {
            self.change([&](Optimizer& opt) { opt.save(Hdf5Group{id}); });
          },
          "group_id"_a,
          "Saves into an empty group that is open in the HDF5 library that Talweg uses.")
      .def(
          "load_group",
          [](Guarded& self, std::int64_t id) {
            self.change([&](Optimizer& opt) { opt.load(Hdf5Group{id}); });
          },
          "group_id"_a, "Restores what save_group wrote.")
      .def(
          "load_parameters",
          [](Guarded& self, const Path& path, const std::vector<std::string>& names) {
            self.change([&](Optimizer& opt) { opt.load_parameters(path.string(), names); });
          },
          "path"_a, "names"_a = nb::tuple(),
          "Restores only values, from a checkpoint of any method or plain HDF5. Collective.")
      .def(
          "add_extra",
          [](Guarded& self, const std::string& name, const Array& array, const Part& part) {
            const Tensor tensor = tensor_of(array, "extra " + detail::quote(name));
            const Distribution distribution = distribution_of(part);
            self.change([&](Optimizer& opt) { opt.add_extra(name, tensor, distribution); });
          },
          "name"_a, "array"_a, "distribution"_a.none() = nb::none(),
          "Makes save store an array of yours, and load restore it. Without a distribution, it\n"
          "must be the same on every rank.")
      .def(
          "io_hints",
          [](Guarded& self, const nb::any& info) {
            const int handle = nb::cast<int>(info.attr("py2f")());
            self.change([&](Optimizer& opt) { opt.io_hints_from_fortran(handle); });
          },
          "info"_a, "Copies hints for MPI-IO in later saves, from mpi4py's MPI.Info.")
      .def_prop_ro("last_save", reading(&Optimizer::last_save),
                   "How the last checkpoint was written.");
}

}  // namespace

void bind_optimizer(nb::module_& module) {
  nb::class_<Guarded> type(
      module, "Optimizer", nb::dynamic_attr(), nb::is_weak_referenceable(),
      "Updates named arrays in place from their gradients.\n\n"
      "Options are keywords, or a text such as \"method=adam lr=0.05\". With comm, which is one "
      "of\n"
      "mpi4py's, the ranks keep in agreement. With ensemble too, they form shots × domain.");
  type.def("__init__", create, "options"_a = "", nb::kw_only(), "comm"_a.none() = nb::none(),
           "ensemble"_a.none() = nb::none(), "keywords"_a);
  bind_declarations(type);
  bind_steps(type);
  bind_queries(type);
  bind_files(type);
}

}  // namespace talweg::python
