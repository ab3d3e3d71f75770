#include "bindings/c_support.hpp"

using namespace talweg;

namespace {

LossFunction wrapped(int (*function)(void*, double*), void* context) {
  if (function == nullptr) return nullptr;
  return [=] {
    double loss = StepReport::unknown;
    c::check_callback(function(context, &loss));
    return loss;
  };
}

CurvatureProduct wrapped(int (*function)(void*, const talweg_product*), void* context) {
  if (function == nullptr) return nullptr;
  return [=](const std::map<std::string, ProductArrays>& arrays) {
    const talweg_product product{&arrays};
    c::check_callback(function(context, &product));
  };
}

const ProductArrays& arrays_named(const talweg_product* product, const char* name) {
  const auto& arrays = *c::required(product, "the product").arrays;
  const auto found = arrays.find(c::text(name));
  if (found == arrays.end())
    detail::fail(ErrorCode::invalid_argument, detail::quote(c::text(name)),
                 " has no part in this product");
  return found->second;
}

const TaylorReport& last_taylor_test(const talweg_optimizer& optimizer) {
  if (!optimizer.taylor) detail::fail(ErrorCode::invalid_argument, "there has been no Taylor test");
  return *optimizer.taylor;
}

}  // namespace

int talweg_add_layer(talweg_optimizer* optimizer, const char* name, const char* weight,
                     const char* bias, const char* options) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    opt.add_layer(c::text(name), c::text(weight), c::text(bias), options);
  });
}

int talweg_wants_statistics(talweg_optimizer* optimizer, int* wants) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    c::required(wants, "the place for the answer") = opt.wants_statistics() ? 1 : 0;
  });
}

int talweg_record(talweg_optimizer* optimizer, const char* layer, const talweg_array* inputs,
                  const talweg_array* cotangents, int pass, int term) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    opt.layer(c::text(layer))
        .record(optimizer->place.tensor(inputs), optimizer->place.tensor(cotangents), {pass, term});
  });
}

int talweg_set_loss_function(talweg_optimizer* optimizer, int (*function)(void*, double*),
                             void* context) {
  return c::with_optimizer(optimizer,
                           [&](Optimizer& opt) { opt.loss_function(wrapped(function, context)); });
}

int talweg_set_curvature_product(talweg_optimizer* optimizer,
                                 int (*function)(void*, const talweg_product*), void* context) {
  return c::with_optimizer(
      optimizer, [&](Optimizer& opt) { opt.curvature_product(wrapped(function, context)); });
}

int talweg_request(talweg_optimizer* optimizer, int* request) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    c::required(request, "the place for the request") = static_cast<int>(opt.request());
  });
}

int talweg_request_arrays(talweg_optimizer* optimizer, const talweg_product** product) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    const talweg_product*& result = c::required(product, "the place for the product");
    result = nullptr;
    optimizer->requested.arrays = &opt.request_arrays();
    result = &optimizer->requested;
  });
}

int talweg_set_preconditioner(talweg_optimizer* optimizer,
                              int (*function)(void*, const talweg_product*), void* context) {
  return c::with_optimizer(optimizer,
                           [&](Optimizer& opt) { opt.preconditioner(wrapped(function, context)); });
}

int talweg_set_weights(talweg_optimizer* optimizer, const char* name, const void* weights) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    Parameter parameter = opt.parameter(c::text(name));
    parameter.weights(optimizer->place.like(parameter.values(), weights));
  });
}

int talweg_set_weights_array(talweg_optimizer* optimizer, const char* name,
                             const talweg_array* weights) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    opt.parameter(c::text(name)).weights(optimizer->place.tensor(weights));
  });
}

int talweg_set_scale(talweg_optimizer* optimizer, const char* name, const void* scales) {
  return c::with_parameter(optimizer, name, [&](Parameter parameter) {
    parameter.scale(optimizer->place.like(parameter.values(), scales));
  });
}

int talweg_set_scale_array(talweg_optimizer* optimizer, const char* name,
                           const talweg_array* scales) {
  return c::with_parameter(optimizer, name, [&](Parameter parameter) {
    parameter.scale(optimizer->place.tensor(scales));
  });
}

int talweg_restore_best(talweg_optimizer* optimizer) {
  return c::with_optimizer(optimizer, [](Optimizer& opt) { opt.restore_best(); });
}

int talweg_restart(talweg_optimizer* optimizer, const char* options) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) { opt.restart(options); });
}

int talweg_taylor_test(talweg_optimizer* optimizer, int (*function)(void*, double*), void* context,
                       const char* options, int* passed, double* order) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    const TaylorReport report = opt.taylor_test(wrapped(function, context), options);
    optimizer->taylor = report;
    if (passed != nullptr) *passed = report.passed ? 1 : 0;
    if (order != nullptr) *order = report.order;
  });
}

int talweg_taylor_report(talweg_optimizer* optimizer, int* count, const double** steps,
                         const double** remainders, double* predicted_slope,
                         double* measured_slope) {
  return c::with_optimizer(optimizer, [&](Optimizer&) {
    const TaylorReport& report = last_taylor_test(*optimizer);
    if (count != nullptr) *count = static_cast<int>(report.steps.size());
    if (steps != nullptr) *steps = report.steps.data();
    if (remainders != nullptr) *remainders = report.remainders.data();
    if (predicted_slope != nullptr) *predicted_slope = report.predicted_slope;
    if (measured_slope != nullptr) *measured_slope = report.measured_slope;
  });
}

int talweg_taylor_verdict(talweg_optimizer* optimizer, int* verdict, double* slope_ratio,
                          double* slope_uncertainty) {
  return c::with_optimizer(optimizer, [&](Optimizer&) {
    const TaylorReport& report = last_taylor_test(*optimizer);
    if (verdict != nullptr) *verdict = static_cast<int>(report.verdict);
    if (slope_ratio != nullptr) *slope_ratio = report.slope_ratio();
    if (slope_uncertainty != nullptr) *slope_uncertainty = report.slope_uncertainty;
  });
}

int talweg_product_arrays(const talweg_product* product, const char* name, const void** direction,
                          void** result) {
  return c::guarded([&] {
    const ProductArrays& arrays = arrays_named(product, name);
    c::required(direction, "the place for the direction") = arrays.direction.data;
    c::required(result, "the place for the result") = arrays.product.data;
  });
}

int talweg_describe_product(const talweg_product* product, const char* name,
                            talweg_array* direction, talweg_array* result) {
  return c::guarded([&] {
    const ProductArrays& arrays = arrays_named(product, name);
    if (direction != nullptr) *direction = c::array_of(arrays.direction);
    if (result != nullptr) *result = c::array_of(arrays.product);
  });
}

int talweg_fill_cotangents(const char* options, const talweg_array* cotangents,
                           const talweg_array* predictions, const int64_t seed[2],
                           int64_t first_example, const talweg_array* targets, int* passes) {
  return c::guarded([&] {
    const c::Place place = c::Place::named_in(options);
    const int count = fill_cotangents(place.execution(), place.tensor(cotangents),
                                      place.tensor(predictions), c::without_memory(options),
                                      seed != nullptr ? Seed{seed[0], seed[1]} : Seed{},
                                      first_example, place.tensor(targets));
    place.fence();
    if (passes != nullptr) *passes = count;
  });
}
