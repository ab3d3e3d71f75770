// Gatherer and Accumulator.

#include "conversions.hpp"

namespace talweg::python {
namespace {

using NamedNumbers = std::map<std::string, Numbers>;
using Pad = std::optional<double>;
using Total = std::optional<std::int64_t>;

NamedTensors tensors_of(const NamedNumbers& arrays) {
  NamedTensors tensors;
  for (const auto& [name, array] : arrays)
    tensors[name] = tensor_to_read(array, "the array " + detail::quote(name), true);
  return tensors;
}

template <class Object, class... Arguments>
void construct(Held<Object>* self, nb::handle comm, bool on_device, const Arguments&... arguments) {
  const Communicator communicator = communicator_of(comm);
  const c::Place place{on_device};
  Object object = natively([&] { return Object(place.execution(), communicator, arguments...); });
  new (self) Held<Object>;
  self->place = place;
  self->object = std::move(object);
}

/// What `work(object)` returns when it is run natively.
template <class Object, class Work>
auto result_of(Held<Object>& self, const Work& work) {
  std::invoke_result_t<Work, Object&> result{};
  self.use([&](Object& object) { result = work(object); });
  return result;
}

void bind_gatherer(nb::module_& module) {
  using Self = Held<Gatherer>;
  nb::class_<Self>(module, "Gatherer",
                   "Brings arrays and numbers from every rank to every rank. Every call is "
                   "collective.")
      .def(
          "__init__",
          [](Self* self, nb::handle comm, bool on_device) { construct(self, comm, on_device); },
          "comm"_a.none() = nb::none(), nb::kw_only(), "on_device"_a = false)
      .def(
          "concatenate",
          [](Self& self, const NamedNumbers& arrays, Pad pad, Total total) {
            const NamedTensors own = tensors_of(arrays);
            return arrays_of(result_of(self, [&](Gatherer& gatherer) {
              return gatherer.concatenate_all(own, {pad, total});
            }));
          },
          "arrays"_a, "pad"_a = nb::none(), "total"_a = nb::none(),
          "Joins the ranks' arrays of each name.")
      .def(
          "concatenate",
          [](Self& self, const Numbers& array, Pad pad, Total total) {
            const Tensor own = tensor_to_read(array, "the array", true);
            const auto join = [&](Gatherer& all) { return all.concatenate(own, {pad, total}); };
            return array_of(result_of(self, join), true);
          },
          "array"_a, "pad"_a = nb::none(), "total"_a = nb::none(),
          "Joins the ranks' arrays along axis 0, in rank order. Other axes are filled with `pad`\n"
          "up to their longest extent. Only the first `total` rows are kept.")
      .def(
          "mean",
          [](Self& self, const std::map<std::string, double>& values, double weight) {
            return result_of(self, [&](Gatherer& all) { return all.mean_all(values, weight); });
          },
          "values"_a, "weight"_a = 1, "The weighted mean over the ranks of each named number.")
      .def(
          "mean",
          [](Self& self, const Numbers& values, double weight) {
            const Tensor own = tensor_to_read(values, "the array");
            const Tensor mean =
                result_of(self, [&](Gatherer& all) { return all.mean(own, weight); });
            const nb::any array = array_of(mean, true);
            const bool is_number = mean.rank() == 0 && mean.memory != Memory::device;
            return is_number ? nb::borrow<nb::any>(array.attr("item")()) : array;
          },
          "values"_a, "weight"_a = 1,
          "The weighted mean over the ranks of a number, or of each entry of an array.");
}

void bind_accumulator(nb::module_& module) {
  nb::enum_<SampleOrder>(module, "SampleOrder", "How the samples were dealt to the ranks.")
      .value("blocked", SampleOrder::blocked)
      .value("round_robin", SampleOrder::round_robin)
      .value("batched", SampleOrder::batched)
      .value("indexed", SampleOrder::indexed);
  using Self = Held<Accumulator>;
  nb::class_<Self>(
      module, "Accumulator",
      "Collects the rows of an evaluation loop, and puts them in the data set's order.")
      .def(
          "__init__",
          [](Self* self, SampleOrder order, nb::handle comm, Pad pad, Total total, bool on_device) {
            construct(self, comm, on_device, order, GatherOptions{pad, total});
          },
          "order"_a, "comm"_a.none() = nb::none(), "pad"_a = nb::none(), "total"_a = nb::none(),
          nb::kw_only(), "on_device"_a = false)
      .def(
          "add",
          [](Self& self, const NamedNumbers& batch, const Numbers& indices) {
            const NamedTensors rows = tensors_of(batch);
            const Tensor samples = tensor_to_read(indices, "the array of indices", true);
            self.use([&](Accumulator& accumulator) { accumulator.add(rows, samples); });
          },
          "batch"_a, "indices"_a.none() = nb::none(),
          "Keeps a copy of one step's rows. It is not collective.")
      .def(
          "finish",
          [](Self& self) {
            return arrays_of(result_of(self, [](Accumulator& all) { return all.finish(); }));
          },
          "Gathers every rank's rows, and empties the accumulator. It is collective.");
}

}  // namespace

void bind_gathers(nb::module_& module) {
  bind_gatherer(module);
  bind_accumulator(module);
}

}  // namespace talweg::python
