#include "bindings/c_support.hpp"

using namespace talweg;

struct talweg_gatherer : c::Handle<Gatherer> {};
struct talweg_accumulator : c::Handle<Accumulator> {};
struct talweg_gathered : c::Handle<NamedTensors> {};

namespace {

Communicator communicator(int fortran_comm) {
  return fortran_comm == TALWEG_NO_COMM ? Communicator() : Communicator::from_fortran(fortran_comm);
}

GatherOptions gather_options(const double* pad, const int64_t* total) {
  return {pad != nullptr ? std::optional(*pad) : std::nullopt,
          total != nullptr ? std::optional(*total) : std::nullopt};
}

template <class Make>
int produce(const c::Place& place, talweg_gathered** out, const Make& make) {
  return c::create(out, [&](talweg_gathered& result) {
    result.place = place;
    result.object = make();
  });
}

}  // namespace

int talweg_gatherer_create(int fortran_comm, int on_device, talweg_gatherer** out) {
  return c::create(out, [&](talweg_gatherer& handle) {
    handle.place = {on_device != 0};
    handle.object.emplace(handle.place.execution(), communicator(fortran_comm));
  });
}

void talweg_gatherer_destroy(talweg_gatherer* gatherer) { delete gatherer; }

int talweg_concatenate(talweg_gatherer* gatherer, int count, const char* const* names,
                       const talweg_array* arrays, const double* pad, const int64_t* total,
                       talweg_gathered** out) {
  return produce(gatherer != nullptr ? gatherer->place : c::Place(), out, [&] {
    const Gatherer& object = c::object_of(gatherer);
    return object.concatenate_all(c::named_tensors(gatherer->place, count, names, arrays),
                                  gather_options(pad, total));
  });
}

int talweg_mean(talweg_gatherer* gatherer, const talweg_array* values, double weight,
                double* means) {
  return c::guarded([&] {
    const Gatherer& object = c::object_of(gatherer);
    const c::Place& place = gatherer->place;
    const Tensor result = object.mean(place.tensor(values), weight);
    if (result.size() > 0) copy(place.execution(), place.like(result, means), result);
  });
}

int talweg_accumulator_create(int fortran_comm, int on_device, int order, const double* pad,
                              const int64_t* total, talweg_accumulator** out) {
  return c::create(out, [&](talweg_accumulator& handle) {
    handle.place = {on_device != 0};
    handle.object.emplace(handle.place.execution(), communicator(fortran_comm),
                          static_cast<SampleOrder>(order), gather_options(pad, total));
  });
}

void talweg_accumulator_destroy(talweg_accumulator* accumulator) { delete accumulator; }

int talweg_accumulator_add(talweg_accumulator* accumulator, int count, const char* const* names,
                           const talweg_array* arrays, const talweg_array* indices) {
  return c::guarded([&] {
    Accumulator& object = c::object_of(accumulator);
    object.add(c::named_tensors(accumulator->place, count, names, arrays),
               c::Place().tensor(indices));
  });
}

int talweg_accumulator_finish(talweg_accumulator* accumulator, talweg_gathered** out) {
  return produce(accumulator != nullptr ? accumulator->place : c::Place(), out,
                 [&] { return c::object_of(accumulator).finish(); });
}

int talweg_gathered_array(talweg_gathered* gathered, const char* name, talweg_array* array) {
  return c::guarded([&] {
    const NamedTensors& tensors = c::object_of(gathered);
    const auto found = tensors.find(c::text(name));
    if (found == tensors.end()) {
      detail::fail(ErrorCode::invalid_argument, "nothing was gathered under ",
                   detail::quote(c::text(name)));
    }
    c::required(array, "the place for the array") = c::array_of(found->second);
  });
}

void talweg_gathered_destroy(talweg_gathered* gathered) { delete gathered; }
