#include "problem/capabilities.hpp"

#include <algorithm>

namespace talweg::detail {
namespace {

bool differs_only_in_sizes(const Recipe& own, const Recipe& whole) {
  const auto is_alike = [](const Settings::Entry& a, const Settings::Entry& b) {
    return a.value == b.value || (is_automatic(a.value) && is_automatic(b.value)) ||
           a.option->name == "scale" || a.option->name == "max_step" ||
           a.option->name == "transform";
  };
  return own.method == whole.method &&
         std::equal(own.settings.begin(), own.settings.end(), whole.settings.begin(), is_alike);
}

void check_logarithms(Problem& problem, const Entry& entry) {
  if (!problem.method().takes.scales)
    fail(ErrorCode::invalid_argument, "parameter ", quote(entry.name),
         " has a transform, which needs ", methods_that_take(&Capabilities::scales));
  for (std::size_t k = 0; k < entry.constraint_arrays.size(); ++k) {
    const BoundConstraint& constraint = problem.constraints()[k];
    if (!constraint.is_linear || !entry.constraint_arrays[k]) continue;
    fail(ErrorCode::invalid_argument, "constraint ", quote(constraint.name),
         " is not linear in the logarithms of ", quote(entry.name),
         "; give it a value and a gradient in place of coefficients");
  }
}

}  // namespace

void check_capabilities(Problem& problem) {
  const Method& method = problem.method();
  for (const Entry* entry : problem.entries()) {
    const Method& own = *entry->recipe().method;
    if ((method.owns_optimizer() || own.owns_optimizer()) &&
        !differs_only_in_sizes(entry->recipe(), problem.recipe())) {
      fail(ErrorCode::invalid_option, method.owns_optimizer() ? method.name : own.name,
           " owns its whole optimizer, but parameter ", quote(entry->name),
           " has a method of its own, or options other than scale, max_step and transform; give it "
           "another "
           "optimizer");
    }
    if (entry->weights && !own.takes.weights)
      fail(ErrorCode::invalid_argument, "parameter ", quote(entry->name),
           " has weights, which need ", methods_that_take(&Capabilities::weights));
    if (entry->scales && !own.takes.scales)
      fail(ErrorCode::invalid_argument, "parameter ", quote(entry->name),
           " has scales, which need ", methods_that_take(&Capabilities::scales));
    if (entry->has_logarithms()) check_logarithms(problem, *entry);
    if (entry->prior_mean) check_fits_rows(problem, concat("the prior of ", quote(entry->name)));
    if (method.takes.rows) check_replicated(problem, *entry, method.name);
  }
  for (const BoundConstraint& constraint : problem.constraints()) {
    const auto needed =
        constraint.is_equality() ? &Capabilities::equalities : &Capabilities::inequalities;
    if (!(method.takes.*needed))
      fail(ErrorCode::invalid_argument, method.name, " cannot take the ",
           constraint.is_equality() ? "equality " : "", "constraint ", quote(constraint.name),
           ", which needs ", methods_that_take(needed));
  }
  if (problem.callbacks().preconditioner && !method.takes.preconditioner)
    fail(ErrorCode::invalid_argument, "a preconditioner needs ",
         methods_that_take(&Capabilities::preconditioner));
  if (problem.solver() != nullptr) problem.solver()->check(problem.recipe());
}

void check_replicated(const Problem& problem, const Entry& entry, std::string_view user) {
  if (entry.placement.replicated() && !problem.options().shard_state) return;
  fail(ErrorCode::invalid_argument, user, " spreads the rows over the ranks, so parameter ",
       quote(entry.name), " must be replicated, without shard_state");
}

void check_fits_rows(const Problem& problem, std::string_view call) {
  if (problem.method().takes.rows && problem.method().ends) return;
  std::string names;
  for (const Method& method : methods()) {
    if (method.takes.rows && method.ends) names += concat(" method=", method.name);
  }
  fail(ErrorCode::invalid_argument, call, " needs", names);
}

void check_has_layers(Problem& problem, std::int64_t completed) {
  const std::vector<Entry*>& entries = problem.entries();
  if (std::any_of(entries.begin(), entries.end(),
                  [](const Entry* entry) { return entry->in_layer; }))
    return;
  for (const Entry* entry : entries) {
    const Method& method = *entry->recipe().method;
    if (!method.takes.layers) continue;
    refuse_step(ErrorCode::invalid_option, completed,
                concat(quote(entry->name), " has method=", method.name,
                       ", which works on layers, and there is none; call add_layer, also after a "
                       "restart that names the method"));
  }
}

}  // namespace talweg::detail
