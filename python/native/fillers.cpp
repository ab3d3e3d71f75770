// Random numbers and cotangents.

#include "conversions.hpp"

namespace talweg::python {
namespace {

using SeedPair = std::pair<std::int64_t, std::int64_t>;

Execution execution_for(const Tensor& tensor) {
  return c::Place{tensor.memory != Memory::host}.execution();
}

}  // namespace

void bind_fillers(nb::module_& module) {
  module.def(
      "fill_random",
      [](const Array& array, const std::string& text, const Part& part,
         const nb::kwargs& keywords) {
        const Tensor tensor = tensor_of(array, "the array");
        const Options options = options_of(text, keywords);
        const Distribution distribution = distribution_of(part);
        natively([&] { fill_random(execution_for(tensor), tensor, options, distribution); });
      },
      "array"_a, "options"_a = "", "part"_a.none() = nb::none(), "keywords"_a,
      "Fills an array, or this rank's part of one, as the options distribution, seed0 and seed1\n"
      "say. Every language and layout gets the same numbers.");
  module.def(
      "derive_seed",
      [](SeedPair seed, const std::string& name) {
        const Seed derived = derive_seed({seed.first, seed.second}, name);
        return SeedPair(derived.first, derived.second);
      },
      "seed"_a, "name"_a, "An unrelated seed for each name.");
  module.def(
      "fill_cotangents",
      [](const Array& cotangents, const Array& predictions, const std::string& text, SeedPair seed,
         std::int64_t first_example, const Array& targets, const nb::kwargs& keywords) {
        const Tensor out = tensor_of(cotangents, "the array of cotangents");
        const Tensor in = tensor_of(predictions, "the array of predictions");
        const Tensor wanted = tensor_of(targets, "the array of targets");
        const Options options = options_of(text, keywords);
        return natively([&] {
          const int passes = fill_cotangents(execution_for(out), out, in, options,
                                             {seed.first, seed.second}, first_example, wanted);
          c::Place{out.memory != Memory::host}.fence();
          return passes;
        });
      },
      "cotangents"_a, "predictions"_a, "options"_a = "", "seed"_a = SeedPair(),
      "first_example"_a = 0, "targets"_a.none() = nb::none(), "keywords"_a,
      "Turns predictions into the cotangents for K-FAC's statistics, and returns how many passes\n"
      "the estimator has.");
}

}  // namespace talweg::python
