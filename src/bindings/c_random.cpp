#include "bindings/c_support.hpp"
#include "core/settings.hpp"

using namespace talweg;

int talweg_fill_random(const char* options, int dtype, int ndim, const int64_t* shape,
                       void* values) {
  const talweg_array array{values, dtype, ndim, shape, nullptr};
  return talweg_fill_random_part(options, &array, nullptr);
}

int talweg_fill_random_part(const char* options, const talweg_array* values,
                            const talweg_part* part) {
  return c::guarded([&] {
    const c::Place place = c::Place::named_in(options);
    const Tensor tensor = place.tensor(values);
    fill_random(place.execution(), tensor, c::without_memory(options),
                c::distribution(part, tensor));
  });
}

int talweg_draw_categorical(const char* options, const talweg_array* classes,
                            const talweg_array* logits, const talweg_part* part) {
  return c::guarded([&] {
    using detail::Option;
    static const detail::OptionTable table{Option::integer("seed0", 0, {}, ""),
                                           Option::integer("seed1", 0, {}, "")};
    const detail::Settings settings({&table}, detail::Assignments(c::without_memory(options)),
                                    "a categorical draw");
    const c::Place place = c::Place::named_in(options);
    const Tensor tensor = place.tensor(classes);
    draw_categorical(place.execution(), tensor, place.tensor(logits),
                     {settings.integer("seed0"), settings.integer("seed1")},
                     c::distribution(part, tensor));
  });
}

int talweg_derive_seed(const int64_t seed[2], const char* name, int64_t derived[2]) {
  return c::guarded([&] {
    const Seed made =
        derive_seed({c::required(seed, "the seed"), seed[1]}, &c::required(name, "the name"));
    c::required(derived, "the place for the new seed") = made.first;
    derived[1] = made.second;
  });
}
