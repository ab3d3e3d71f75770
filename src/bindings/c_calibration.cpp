// The calls of the C API for logarithms, priors and evaluations side by side.

#include "bindings/c_support.hpp"

using namespace talweg;

int talweg_set_logarithms(talweg_optimizer* optimizer, const char* name, const void* flags) {
  return c::with_parameter(optimizer, name, [&](Parameter parameter) {
    parameter.logarithms(optimizer->place.like(parameter.values(), flags));
  });
}

int talweg_set_logarithms_array(talweg_optimizer* optimizer, const char* name,
                                const talweg_array* flags) {
  return c::with_parameter(optimizer, name, [&](Parameter parameter) {
    parameter.logarithms(optimizer->place.tensor(flags));
  });
}

int talweg_set_prior(talweg_optimizer* optimizer, const char* name, const void* mean,
                     const void* deviation) {
  return c::with_parameter(optimizer, name, [&](Parameter parameter) {
    const Tensor values = parameter.values();
    parameter.prior(optimizer->place.like(values, mean), optimizer->place.like(values, deviation));
  });
}

int talweg_set_prior_arrays(talweg_optimizer* optimizer, const char* name, const talweg_array* mean,
                            const talweg_array* deviation) {
  return c::with_parameter(optimizer, name, [&](Parameter parameter) {
    parameter.prior(optimizer->place.tensor(mean), optimizer->place.tensor(deviation));
  });
}

int talweg_points(talweg_optimizer* optimizer, int* count, const int64_t** numbers) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    thread_local std::vector<std::int64_t> kept;
    kept = opt.points();
    c::required(count, "the place for the count") = static_cast<int>(kept.size());
    c::required(numbers, "the place for the numbers") = kept.data();
  });
}

int talweg_show_point(talweg_optimizer* optimizer, int64_t number) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) { opt.show_point(number); });
}

int talweg_answer(talweg_optimizer* optimizer, int64_t number, const double* objective) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    objective != nullptr ? opt.answer(number, *objective) : opt.answer(number);
  });
}
