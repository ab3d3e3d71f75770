#include <cmath>

#include "conversions.hpp"
#include "core/executor.hpp"
#include "core/tensors.hpp"

namespace talweg::python {
namespace {

void create_network(NetworkHandle* self, const std::vector<std::int64_t>& widths,
                    const std::string& text, const nb::kwargs& keywords) {
  std::string words;
  const Options options = options_of(text, keywords);
  for (const std::string& layer : options.layers()) words += layer + "\n";
  const c::Place place = c::Place::named_in(words.c_str());
  Network network = natively(
      [&] { return Network(place.execution(), widths, c::without_memory(words.c_str())); });
  new (self) NetworkHandle;
  self->place = place;
  self->object = std::move(network);
}

struct Points {
  Tensor inputs, targets;

  Points(const NetworkHandle& self, nb::handle given_inputs, nb::handle given_targets)
      : inputs(tensor_to_read(given_inputs, "the array of inputs")),
        targets(tensor_to_read(given_targets, "the array of targets",
                               self.object && self.object->classifies())) {}
};

/// A new array for each point of `inputs`, and of their type. NumPy's memory comes in large pages.
nb::any new_array(NetworkHandle& self, const Tensor& inputs, Shape shape) {
  shape[0] = inputs.rank() > 0 ? inputs.shape[0] : 0;
  const ScalarType type = inputs ? inputs.type : ScalarType::float64;
  if (!self.place.on_device)
    return nb::borrow<nb::any>(nb::module_::import_("numpy").attr("empty")(
        std::vector(shape.begin(), shape.end()), detail::to_text(type)));
  return array_of(natively([&] {
                    return detail::Executor(self.place.execution())
                        .allocate("talweg::network::results", type, shape);
                  }),
                  true);
}

nb::any fill_results(NetworkHandle& self, const Numbers& given, const std::string* wanted,
                     const Array& out) {
  const Tensor inputs = tensor_to_read(given, "the array of inputs");
  nb::any results = nb::borrow<nb::any>(out);
  if (out.is_none()) {
    std::int64_t terms = 1;
    if (wanted != nullptr) self.use([&](Network& net) { terms = net.count_terms(*wanted); });
    const std::int64_t outputs = c::object_of(&self).widths().back();
    results = new_array(self, inputs, wanted ? Shape{0, terms, outputs} : Shape{0, outputs});
  }
  const Tensor to = tensor_of(results, "the array out");
  self.use([&](Network& net) { net.differentiate(inputs, wanted ? *wanted : "value", to); });
  return results;
}

nb::any run_backward(NetworkHandle& self, const Numbers& given, const Numbers& given_cotangents,
                     const std::string& wanted, bool add) {
  const Tensor inputs = tensor_to_read(given, "the array of inputs");
  const Tensor cotangents = tensor_to_read(given_cotangents, "the array of cotangents");
  nb::any result = new_array(self, inputs, inputs.rank() > 0 ? inputs.shape : Shape{0});
  const Tensor to = tensor_of(result, "the result");
  self.use([&](Network& net) { net.backward_terms(inputs, wanted, cotangents, to, add); });
  return result;
}

void bind_training(nb::class_<NetworkHandle>& type) {
  type.def(
          "standardize",
          [](NetworkHandle& self, const Numbers& inputs, const Numbers& targets) {
            const Points points(self, inputs, targets);
            bool is_done = false;
            self.use(
                [&](Network& net) { is_done = net.standardize(points.inputs, points.targets); });
            return is_done;
          },
          "inputs"_a, "targets"_a.none() = nb::none(),
          "Measures the means and deviations, so that you can keep your own units. It returns\n"
          "False, and does nothing, once the network is standardized or trained. Collective.")
      .def(
          "loss",
          [](NetworkHandle& self, const Numbers& inputs, const Numbers& targets) {
            const Points points(self, inputs, targets);
            double loss = 0;
            self.use([&](Network& net) { loss = net.loss(points.inputs, points.targets); });
            return loss;
          },
          "inputs"_a, "targets"_a, "The mean loss of these points. It changes nothing.")
      .def(
          "backpropagate",
          [](NetworkHandle& self, const Numbers& inputs, const Numbers& targets,
             const std::string& wanted, int term, std::int64_t all_points) {
            const Points points(self, inputs, targets);
            double loss = 0;
            self.use([&](Network& net) {
              loss = net.backpropagate_terms(points.inputs, wanted, points.targets,
                                             {term, all_points});
            });
            return loss;
          },
          "inputs"_a, "targets"_a, "wanted"_a = "value", "term"_a = 0, "all_points"_a = 0,
          "Gives the optimizer all that its next step wants, and returns the mean loss for it.\n"
          "The targets are those of the terms wanted.")
      .def(
          "backpropagate_residuals",
          [](NetworkHandle& self, const Numbers& inputs, const std::string& wanted,
             const Numbers& residuals, const Numbers& slopes, int term, std::int64_t all_points) {
            const Tensor x = tensor_to_read(inputs, "the array of inputs");
            const Tensor r = tensor_to_read(residuals, "the array of residuals");
            const Tensor s = tensor_to_read(slopes, "the array of slopes");
            double loss = 0;
            self.use([&](Network& net) {
              loss = net.backpropagate_residuals(x, wanted, r, s, {term, all_points});
            });
            return loss;
          },
          "inputs"_a, "wanted"_a, "residuals"_a, "slopes"_a, "term"_a = 0, "all_points"_a = 0,
          "The same for half the mean square of your own residuals, (points, residuals). slopes,\n"
          "(points, residuals, terms, outputs), has their derivatives by the terms wanted.")
      .def("backward", run_backward, "inputs"_a, "cotangents"_a, "wanted"_a = "value",
           "add"_a = false,
           "Fills the gradients, or adds to them, from your own objective's derivatives by the\n"
           "terms wanted. Returns its derivatives by the inputs.");
}

void bind_weights(nb::class_<NetworkHandle>& type) {
  type.def(
          "state_dict",
          [](NetworkHandle& self) {
            Network::Arrays copies;
            self.use([&](Network& net) { copies = net.state_dict(); });
            return arrays_of(copies);
          },
          "Copies of the weights for PyTorch's nn.Sequential, with the standardization folded in.")
      .def(
          "load_state_dict",
          [](NetworkHandle& self, const std::map<std::string, Numbers>& arrays) {
            Network::Arrays tensors;
            for (const auto& [name, array] : arrays)
              tensors[name] = tensor_to_read(array, "the array " + detail::quote(name));
            self.use([&](Network& net) { net.load_state_dict(tensors); });
          },
          "state_dict"_a, "Takes all weights of such a Sequential, as tensors or arrays.")
      .def_prop_ro(
          "weights", [](NetworkHandle& self) { return arrays_of(c::object_of(&self).weights()); },
          "Views of the arrays that the optimizer updates, which work on standardized values.")
      .def_prop_ro(
          "gradients",
          [](NetworkHandle& self) { return arrays_of(c::object_of(&self).gradients()); },
          "Views of this rank's gradients by those arrays.")
      .def_prop_ro(
          "widths", [](NetworkHandle& self) { return c::object_of(&self).widths(); },
          "Those of the inputs, the hidden layers and the outputs.");
}

}  // namespace

void bind_network(nb::module_& module) {
  nb::class_<NetworkHandle> type(
      module, "Network",
      "A fully connected network that any Optimizer can train.\n\n"
      "widths counts the inputs, the neurons of each hidden layer, and the outputs. Inputs are\n"
      "(points, features) and outputs are (points, outputs), in your own units.");
  type.def("__init__", create_network, "widths"_a, "options"_a = "", "keywords"_a)
      .def(
          "predict",
          [](NetworkHandle& self, const Numbers& inputs, const Array& out) {
            return fill_results(self, inputs, nullptr, out);
          },
          "inputs"_a, "out"_a.none() = nb::none(),
          "The outputs, in a new array of the inputs' type or in out.")
      .def(
          "differentiate",
          [](NetworkHandle& self, const Numbers& inputs, const std::string& wanted,
             const Array& out) { return fill_results(self, inputs, &wanted, out); },
          "inputs"_a, "wanted"_a, "out"_a.none() = nb::none(),
          "The terms that wanted lists, as (points, terms, outputs). In \"value d0 d0d0+d1d1\",\n"
          "d0 is the derivative by input 0.");
  bind_training(type);
  bind_weights(type);
}

}  // namespace talweg::python
