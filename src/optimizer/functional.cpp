#include <talweg/functional.hpp>

#include <cmath>

#include "core/buffer_cache.hpp"
#include "methods/recipe.hpp"
#include "problem/checks.hpp"

namespace talweg::functional {
namespace {

using namespace detail;

/// The state's arrays in the variant's order, checked against the parameter.
std::vector<Tensor> checked_state(const Executor& executor, const Recipe& recipe,
                                  const Tensor& values, const State& state,
                                  const std::string& parameter) {
  const auto& names = recipe.variant->state_names;
  std::vector<Tensor> arrays;
  for (const std::string_view name : names) {
    const auto found = state.arrays.find(std::string(name));
    if (found == state.arrays.end()) break;
    const std::string what = concat("state ", quote(name), " of ", parameter);
    executor.check_reachable(found->second, what);
    check_alike(found->second, what, values, "the parameter");
    check_writable(found->second, what);
    arrays.push_back(found->second);
  }
  if (arrays.size() != names.size() || arrays.size() != state.arrays.size()) {
    fail(ErrorCode::invalid_argument, "with these options, ", recipe.method->name,
         " needs the state of ", parameter, " to hold ",
         names.empty() ? "no arrays" : concat("exactly ", enumerate(names, "and")));
  }
  if (state.step < 0 || !std::isfinite(state.scalar)) {
    fail(ErrorCode::invalid_argument, "the state of ", parameter, " has step ", state.step,
         " and scalar ", state.scalar, "; they start as 0 and 1");
  }
  return arrays;
}

void check_apart(const std::map<ScalarType, Batch>& batches) {
  Footprints written;
  const auto check = [&](const Tensor& tensor) {
    if (written.find_overlap(tensor, [](const Tensor&) { return true; }) == nullptr) return;
    fail(ErrorCode::invalid_argument,
         "a parameter or state array overlaps another array; give each its own memory");
  };
  const auto for_pieces = [&](const auto& visit) {
    for (const auto& batch : batches) {
      for (const Piece& piece : batch.second.pieces) visit(piece);
    }
  };
  for_pieces([&](const Piece& piece) {
    check(piece.values);
    written.insert(piece.values);
    for (const Tensor& array : piece.state) {
      check(array);
      written.insert(array);
    }
  });
  for_pieces([&](const Piece& piece) { check(piece.gradient); });
}

Recipe elementwise_recipe(const Options& options) {
  Recipe recipe = make_recipe(Assignments(options));
  if (!is_elementwise(*recipe.method)) {
    fail(ErrorCode::invalid_option, recipe.method->name,
         " is not element-wise, so it has no functional form; use an Optimizer");
  }
  return recipe;
}

Options with_method(const Options& options, std::string_view method) {
  const Assignments given(options);
  const std::string* named = given.find("method");
  if (named != nullptr && lower_case(*named) != method) {
    fail(ErrorCode::invalid_option, "option \"method\" is ", quote(*named), " in a call of ",
         method, "; leave it out, or call functional::update");
  }
  return Options(options).set("method", method);
}

}  // namespace

std::vector<std::string> state_names(const Options& options) {
  const auto& names = elementwise_recipe(options).variant->state_names;
  return {names.begin(), names.end()};
}

void update(const Execution& execution, const std::vector<Tensor>& values,
            const std::vector<Tensor>& gradients, std::vector<State>& states,
            const Options& options) {
  if (gradients.size() != values.size() || states.size() != values.size()) {
    fail(ErrorCode::invalid_argument, "there are ", values.size(), " parameters, but ",
         gradients.size(), " gradients and ", states.size(), " states");
  }
  const BufferCache::Lease lease(execution);
  const Executor& executor = lease.executor();
  const Recipe recipe = elementwise_recipe(options);
  std::vector<ParameterStep> steps(values.size());
  std::map<ScalarType, Batch> batches;
  std::int64_t completed = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::string what = concat("parameter ", i);
    check_parameter(executor, values[i], gradients[i], what);
    std::vector<Tensor> arrays = checked_state(executor, recipe, values[i], states[i], what);
    recipe.assign_to(steps[i]);
    steps[i].progress = {states[i].step, states[i].scalar};
    completed = std::max(completed, states[i].step);
    if (!gradients[i]) continue;
    Batch& batch = batches[values[i].type];
    batch.method_name = recipe.method->name;
    batch.type = values[i].type;
    batch.pieces.push_back({length(batch.parameters), values[i], gradients[i], std::move(arrays)});
    batch.parameters.push_back(&steps[i]);
    batch.roles.push_back(Role::counted);
  }
  check_apart(batches);

  const std::unique_ptr<Comm> alone = make_single_comm();
  StepReport report;
  const StepContext context{*alone, completed, 1, report};
  std::vector<std::unique_ptr<Updater>> updaters;
  for (const auto& [type, batch] : batches) check_precision(recipe, type);
  for (const auto& [type, batch] : batches) {
    updaters.push_back(recipe.variant->make_updater(executor, batch));
    updaters.back()->prepare(context);
  }
  for (const auto& updater : updaters) updater->apply(context);
  executor.fence();  // the kernels read tables that end with this call
  for (std::size_t i = 0; i < values.size(); ++i) {
    states[i].step = steps[i].progress.updates;
    states[i].scalar = steps[i].progress.scalar;
  }
}

void Function::operator()(const Execution& execution, const Tensor& values, const Tensor& gradient,
                          State& state, const Options& options) const {
  std::vector<State> states{state};
  (*this)(execution, std::vector{values}, std::vector{gradient}, states, options);
  state = std::move(states.front());
}

void Function::operator()(const Execution& execution, const std::vector<Tensor>& values,
                          const std::vector<Tensor>& gradients, std::vector<State>& states,
                          const Options& options) const {
  update(execution, values, gradients, states, with_method(options, method));
}

}  // namespace talweg::functional
