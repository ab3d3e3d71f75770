#include "bindings/c_support.hpp"
#include "core/report_fields.hpp"

using namespace talweg;

using c::with_optimizer;
using c::with_parameter;

namespace {

/// Runs `work` on the named parameter, or on the optimizer if there is no name.
template <class Work>
int with_either(talweg_optimizer* handle, const char* name, const Work& work) noexcept {
  return name != nullptr ? with_parameter(handle, name, work) : with_optimizer(handle, work);
}

/// Creates an optimizer. Without `comm`, it runs on this process alone.
int create(const char* options, std::optional<int> comm, std::optional<int> ensemble,
           talweg_optimizer** out) {
  const auto convert = [](std::optional<int> handle) {
    return handle ? Communicator::from_fortran(*handle) : Communicator();
  };
  return c::create(out, [&](talweg_optimizer& handle) {
    handle.place = c::Place::named_in(options);
    handle.object.emplace(handle.place.execution(), convert(comm), convert(ensemble), options);
  });
}

}  // namespace

int talweg_create(const char* options, talweg_optimizer** out) {
  return create(options, {}, {}, out);
}

int talweg_create_mpi(const char* options, int fortran_comm, talweg_optimizer** out) {
  return create(options, fortran_comm, {}, out);
}

int talweg_create_ensemble(const char* options, int fortran_comm, int fortran_ensemble,
                           talweg_optimizer** out) {
  return create(options, fortran_comm, fortran_ensemble, out);
}

void talweg_destroy(talweg_optimizer* optimizer) { delete optimizer; }

int talweg_add(talweg_optimizer* optimizer, const char* name, int dtype, int ndim,
               const int64_t* shape, void* values, const void* gradient) {
  const talweg_array x{values, dtype, ndim, shape, nullptr};
  const talweg_array g{const_cast<void*>(gradient), dtype, ndim, shape, nullptr};
  return talweg_add_array(optimizer, name, &x, gradient != nullptr ? &g : nullptr, nullptr);
}

int talweg_add_array(talweg_optimizer* optimizer, const char* name, const talweg_array* values,
                     const talweg_array* gradient, const talweg_part* part) {
  return with_optimizer(optimizer, [&](Optimizer& opt) {
    const Tensor tensor = optimizer->place.tensor(values);
    opt.add(c::text(name), tensor, optimizer->place.tensor(gradient),
            c::distribution(part, tensor));
  });
}

int talweg_rebind(talweg_optimizer* optimizer, const char* name, void* values,
                  const void* gradient) {
  return with_parameter(optimizer, name, [&](Parameter parameter) {
    const Tensor model = parameter.values();
    const c::Place& place = optimizer->place;
    parameter.rebind(model.size() > 0 ? place.like(model, values) : model,
                     place.like(model, gradient));
  });
}

int talweg_rebind_array(talweg_optimizer* optimizer, const char* name, const talweg_array* values,
                        const talweg_array* gradient) {
  return with_parameter(optimizer, name, [&](Parameter parameter) {
    parameter.rebind(optimizer->place.tensor(values), optimizer->place.tensor(gradient));
  });
}

int talweg_set_bounds(talweg_optimizer* optimizer, const char* name, const void* lower,
                      const void* upper) {
  return with_parameter(optimizer, name, [&](Parameter parameter) {
    const Tensor model = parameter.values();
    parameter.bounds(optimizer->place.like(model, lower), optimizer->place.like(model, upper));
  });
}

int talweg_set_bounds_array(talweg_optimizer* optimizer, const char* name,
                            const talweg_array* lower, const talweg_array* upper) {
  return with_parameter(optimizer, name, [&](Parameter parameter) {
    parameter.bounds(optimizer->place.tensor(lower), optimizer->place.tensor(upper));
  });
}

int talweg_set_scalar_bounds(talweg_optimizer* optimizer, const char* name, double lower,
                             double upper) {
  return with_parameter(optimizer, name,
                        [&](Parameter parameter) { parameter.bounds(lower, upper); });
}

int talweg_set_options(talweg_optimizer* optimizer, const char* name, const char* options) {
  return with_either(optimizer, name, [&](auto&& target) { target.options(options); });
}

int talweg_set(talweg_optimizer* optimizer, const char* name, const char* key, double value) {
  return with_either(optimizer, name, [&](auto&& target) { target.set(c::text(key), value); });
}

int talweg_get(talweg_optimizer* optimizer, const char* name, const char* key, double* value) {
  return with_either(optimizer, name, [&](auto&& target) {
    c::required(value, "the place for the value") = target.get(c::text(key));
  });
}

int talweg_set_gradient_present(talweg_optimizer* optimizer, const char* name, int present) {
  return with_parameter(optimizer, name,
                        [&](Parameter parameter) { parameter.gradient_present(present != 0); });
}

int talweg_gradient_ready(talweg_optimizer* optimizer, const char* name) {
  return with_parameter(optimizer, name, [](Parameter parameter) { parameter.gradient_ready(); });
}

int talweg_donate_gradient(talweg_optimizer* optimizer, const char* name, int donate) {
  return with_parameter(optimizer, name,
                        [&](Parameter parameter) { parameter.donate_gradient(donate != 0); });
}

int talweg_set_sample_weight(talweg_optimizer* optimizer, double weight) {
  return with_optimizer(optimizer, [&](Optimizer& opt) { opt.sample_weight(weight); });
}

int talweg_step(talweg_optimizer* optimizer, const double* objective, int* status) {
  return with_optimizer(optimizer, [&](Optimizer& opt) {
    optimizer->report = objective != nullptr ? opt.step(*objective) : opt.step();
    if (status != nullptr) *status = static_cast<int>(optimizer->report.status);
  });
}

int talweg_report(talweg_optimizer* optimizer, const char* field, double* value) {
  return with_optimizer(optimizer, [&](Optimizer&) {
    const std::string name = c::text(field);
    std::optional<double> found;
    detail::for_each_report_field([&](const char* known, auto member, const char*) {
      if (name == known) found = static_cast<double>(optimizer->report.*member);
    });
    if (!found) {
      std::vector<std::string_view> names;
      detail::for_each_report_field(
          [&](const char* known, auto, const char*) { names.emplace_back(known); });
      detail::fail(ErrorCode::invalid_argument, "a report has no field ", detail::quote(name),
                   "; it has ", detail::enumerate(names, "and"));
    }
    c::required(value, "the place for the value") = *found;
  });
}

int talweg_ending(talweg_optimizer* optimizer, int* ending) {
  return with_optimizer(optimizer, [&](Optimizer&) {
    c::required(ending, "the place for the ending") = static_cast<int>(optimizer->report.ending);
  });
}

int talweg_cause(talweg_optimizer* optimizer, int* cause) {
  return with_optimizer(optimizer, [&](Optimizer&) {
    c::required(cause, "the place for the cause") = static_cast<int>(optimizer->report.cause);
  });
}

int talweg_step_count(talweg_optimizer* optimizer, const char* name, int64_t* count) {
  return with_either(optimizer, name, [&](auto&& target) {
    c::required(count, "the place for the count") = target.step_count();
  });
}

int talweg_estimate_memory(talweg_optimizer* optimizer, int64_t* state_bytes,
                           int64_t* scratch_bytes) {
  return with_optimizer(optimizer, [&](Optimizer& opt) {
    const talweg::MemoryEstimate estimate = opt.estimate_memory();
    if (state_bytes != nullptr) *state_bytes = estimate.state_bytes;
    if (scratch_bytes != nullptr) *scratch_bytes = estimate.scratch_bytes;
  });
}

int talweg_update(const char* options, const talweg_array* values, const talweg_array* gradient,
                  int state_count, const char* const* state_names, const talweg_array* state,
                  int64_t* step, double* scalar) {
  const talweg_array absent{};
  return talweg_update_many(options, 1, values, gradient != nullptr ? gradient : &absent,
                            state_count, state_names, state, step, scalar);
}

int talweg_update_many(const char* options, int count, const talweg_array* values,
                       const talweg_array* gradients, int state_count,
                       const char* const* state_names, const talweg_array* state, int64_t* steps,
                       double* scalars) {
  return c::guarded([&] {
    if (count < 0) detail::fail(ErrorCode::invalid_argument, "the count is negative");
    const c::Place place = c::Place::named_in(options);
    std::vector<Tensor> xs;
    std::vector<Tensor> gs;
    std::vector<functional::State> states(count);
    for (std::int64_t i = 0; i < count; ++i) {
      xs.push_back(place.tensor(&c::required(values, "values") + i));
      const talweg_array* gradient = &c::required(gradients, "gradients") + i;
      gs.push_back(place.tensor(gradient->data != nullptr ? gradient : nullptr));
      for (int k = 0; k < state_count; ++k) {
        const std::string name = c::text((&c::required(state_names, "state_names"))[k]);
        states[i].arrays[name] = place.tensor(&c::required(state, "state") + i * state_count + k);
      }
      states[i].step = (&c::required(steps, "step"))[i];
      states[i].scalar = (&c::required(scalars, "scalar"))[i];
    }
    functional::update(place.execution(), xs, gs, states, c::without_memory(options));
    place.fence();
    for (int i = 0; i < count; ++i) {
      steps[i] = states[i].step;
      scalars[i] = states[i].scalar;
    }
  });
}
