#include "problem/configuration.hpp"

#include "core/errors.hpp"

namespace talweg::detail {
namespace {

std::string describe_state(const Recipe& recipe) {
  const auto& names = recipe.variant->state_names;
  return names.empty() ? "nothing" : enumerate(names, "and");
}

std::string word_of(const Settings::Entry& entry) {
  return concat(entry.option->name, "=", entry.assignment().value);
}

}  // namespace

OpeningOptions::OpeningOptions(std::string_view text) {
  for (const std::string_view word : split(text, ' ')) words_.emplace(word);
}

void OpeningOptions::add(const Assignments& given, const Settings& settings) {
  for (const Assignment& assignment : given) {
    const Settings::Entry& entry = *settings.find(assignment.key);
    if (entry.option->lifetime == Lifetime::changeable) words_.insert(word_of(entry));
  }
}

Assignments OpeningOptions::remove_from(Assignments given, const Settings& settings,
                                        const Assignments& stored) const {
  for (const Assignment& assignment : Assignments(given)) {
    const Settings::Entry& entry = *settings.find(assignment.key);
    if (words_.count(word_of(entry)) > 0 && stored.find(entry.option->name) != nullptr)
      given.erase(assignment.key);
  }
  return given;
}

std::string OpeningOptions::text() const {
  std::string text;
  for (const std::string& word : words_) text += concat(text.empty() ? "" : " ", word);
  return text;
}

const OptionTable& optimizer_options() {
  static const OptionTable table{
      Option::choice("nonfinite", {"error", "skip", "ignore", "back_off"},
                     "What a NaN, Inf or overflowing gradient does; `ignore` saves a read of the "
                     "gradients, and `back_off` is `error` except at a trial point of `lbfgs`"),
      Option::text("log", {"none", "stdout", "a path that ends in .csv"},
                   "Where rank 0 writes a line for each iteration")
          .setup(),
      Option::real("gradient_scale", 1, positive, "Multiplies every gradient, before clipping"),
      Option::real("clip_norm", 0, non_negative,
                   "Scale the gradients down to this global 2-norm; 0 turns it off"),
      Option::choice("gradient_reduction", {"mean", "sum", "none"},
                     "How ranks' gradients combine; `mean` is by sample weight")
          .setup(),
      Option::choice(
          "objective_reduction", {"auto", "mean", "sum", "none"},
          "How ranks' objectives combine; `auto` is as the gradients, `none` is rank 0's")
          .setup(),
      Option::flag("reproducible", false,
                   "Sum norms exactly, so that no rank or thread count shows in them")
          .setup(),
      Option::flag("shard_state", false,
                   "Keep 1/P of the state of replicated parameters on each rank")
          .setup(),
      Option::integer("period", 0, non_negative,
                      "Take local steps, and average the replicas this often; 0 turns it off")
          .setup(),
      Option::integer("local_after", 0, non_negative,
                      "With `period`, the steps that first use averaged gradients")
          .setup(),
      Option::integer("bucket_bytes", 1 << 22, {8, 1 << 30}, "The longest message of gradients")
          .setup(),
      Option::flag("gpu_aware_mpi", false, "Hand MPI device memory, without a copy on the host")
          .setup(),
      Option::choice(
          "dense_library", {"vendor", "portable"},
          "Dense algebra by BLAS, LAPACK, cuBLAS and cuSOLVER if built in, or in Kokkos alone")
          .setup(),
      Option::choice("checkpoint_io", {"parallel", "root"},
                     "Whether all ranks open a checkpoint where they can, or rank 0 alone")
          .setup(),
      Option::choice("memory", {"host", "device"},
                     "In the C API, where the arrays are; in C++ the execution space says so")
          .setup(),
  };
  return table;
}

Configuration configure_optimizer(Assignments restored, Assignments given) {
  Configuration made{std::move(restored), std::move(given), {}};
  if (const auto imply = method_named_in(made.merged()).implied_options)
    made.implied = imply(made.merged());
  made.recipe = std::make_shared<Recipe>(make_recipe(made.merged(), &optimizer_options()));
  const Settings& settings = made.recipe->settings;
  if (settings.integer("period") > 0 && settings.flag("shard_state")) {
    fail(ErrorCode::invalid_option,
         "options \"period\" and \"shard_state\" exclude each other: a local step needs the whole "
         "state");
  }
  if (settings.integer("period") == 0 && settings.integer("local_after") > 0) {
    fail(ErrorCode::invalid_option,
         "option \"local_after\" needs option \"period\", such as period=4");
  }
  return made;
}

Configuration configure_parameter(const Configuration& optimizer, Assignments restored,
                                  Assignments given) {
  Configuration made{std::move(restored), std::move(given), optimizer.recipe};
  if (made.restored.empty() && made.given.empty()) return made;
  const Assignments own = made.merged();
  for (const Assignment& assignment : own) {
    if (find_option(optimizer_options(), assignment.key) != nullptr) {
      fail(ErrorCode::invalid_option, "option ", quote(assignment.key),
           " applies to a whole optimizer; set it there");
    }
  }
  const bool names_method = own.find("method") != nullptr;
  Assignments inherited;
  for (const Assignment& assignment : optimizer.merged()) {
    const OptionTable& methods_own = optimizer.recipe->method->options;
    if (!names_method || find_option(methods_own, assignment.key) == nullptr)
      inherited.set(assignment);
  }
  made.recipe = std::make_shared<Recipe>(make_recipe(inherited.with(own), &optimizer_options()));
  return made;
}

Assignments own_options(const Configuration& parameter) {
  const Assignments merged = parameter.merged();
  const Recipe& recipe = *parameter.recipe;
  Assignments own;
  for (const Assignment& assignment : merged) {
    own.set(recipe.settings.find(assignment.key)->assignment());
  }
  if (merged.find("method") != nullptr) {
    for (const Option& option : recipe.method->options) {
      own.set(recipe.settings.find(option.name)->assignment());
    }
  }
  return own;
}

const Settings::Entry* first_change(const Recipe& before, const Recipe& after, Lifetime lifetime) {
  for (const Settings::Entry& entry : after.settings) {
    if (entry.option->lifetime != lifetime) continue;
    const Settings::Entry* old = before.settings.find(entry.option->name);
    if (old != nullptr && old->value != entry.value) return &entry;
  }
  return nullptr;
}

void check_state_survives(const Recipe& before, const Recipe& after) {
  if (const auto* change = first_change(before, after, Lifetime::structural)) {
    const std::string_view name = change->option->name;
    fail(ErrorCode::invalid_option, "option ", quote(name), " is ", change->assignment().value,
         ", but the state was made with ", before.settings.find(name)->assignment().value,
         ", and it cannot change after the first update");
  }
  if (before.variant != after.variant) {
    fail(ErrorCode::invalid_option, "the state holds ", describe_state(before),
         ", but these options need ", describe_state(after),
         "; \"momentum\" cannot change to or from 0 after the first update");
  }
  if (!before.same_state(after)) {
    const auto conditions = before.variant->blocking->conditions;
    fail(ErrorCode::invalid_option, "the state was made for ", conditions(before.settings),
         ", and cannot serve ", conditions(after.settings), " after the first update");
  }
}

}  // namespace talweg::detail
