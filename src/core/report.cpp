#include <talweg/report.hpp>

#include <algorithm>
#include <array>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace talweg {
namespace {

struct Wording {
  const char* name;
  const char* meaning;
  Status status = Status::stopped;
};

constexpr std::array<Wording, 15> endings{{
    {"none", "", Status::running},
    {"gradient_tolerance", "The projected gradient is zero, or within its tolerance.",
     Status::converged},
    {"objective_tolerance", "No more than objective_tolerance is left to gain.", Status::converged},
    {"max_evaluations", "The budget of evaluations is spent."},
    {"no_progress", "It finds no lower point."},
    {"failed_start", "The starting point, its objective or its gradient is not finite."},
    {"step_tolerance", "The parameters have settled, and the gradient has fallen.",
     Status::converged},
    {"rounding", "This is a minimum, as nearly as rounding and noise allow.", Status::converged},
    {"gradient_share", "The gradient has fallen to that share of the first.", Status::converged},
    {"objective_share", "The objective has fallen to that share of the first.", Status::converged},
    {"unbounded",
     "The objective keeps falling as the parameters grow. Check its sign, or add bounds or a "
     "regularization."},
    {"objective_changed",
     "Right beside the accepted point the objective has another value, so it has changed or has a "
     "jump there. Call restart() whenever you change it. Another step carries on with the new "
     "one."},
    {"infeasible",
     "No point nearby meets the constraints, or comes nearer to that. Relax them or the bounds, "
     "check their gradients with a Taylor test, or start elsewhere."},
    {"optimality_tolerance",
     "The constraints are met, and their gradients balance the objective's.", Status::converged},
    {"target_misfit", "The misfit has fallen to its target.", Status::converged},
}};

constexpr std::array<Wording, 7> causes{{
    {"none", ""},
    {"wrong_gradient",
     " The objective rises where the gradient says that it falls, so the gradient is probably "
     "wrong or too inexact. Run a Taylor test, or for a Jacobian check_jacobian."},
    {"failed_evaluations",
     " The simulation fails (NaN or Inf) on the way downhill. Set bounds that keep it valid."},
    {"rough_objective",
     " The objective seems to have noise, jumps or kinks that hide its slope. Solve more exactly, "
     "or smooth it."},
    {"rounding",
     " Rounding hides any further gain, but no minimum has shown. The objective may be flat or "
     "have a kink here, or the parameters may need scales."},
    {"tolerance_too_small",
     " This is a minimum, but rounding keeps the gradient above the tolerance that was asked for."},
    {"no_effect",
     " Some parameters have no effect on the objective here, so this may be a plateau. Check that "
     "the model uses them, start nearer to the answer, or give scales."},
}};

template <std::size_t Size, class Enum>
Wording wording_of(const std::array<Wording, Size>& table, Enum value) {
  const auto index = static_cast<std::size_t>(value);
  return index < Size ? table[index] : Wording{"unknown", ""};
}

/// A sentence that names the most violated constraints, if there are any, and counts the others.
std::string describe_unmet(const ConstraintReports& constraints) {
  constexpr std::size_t most_named = 5;
  std::vector<const ConstraintReport*> unmet;
  for (const ConstraintReport& one : constraints) {
    if (!one.is_met && one.violation > 0) unmet.push_back(&one);
  }
  if (unmet.empty()) return {};
  std::stable_sort(unmet.begin(), unmet.end(),
                   [](const auto* a, const auto* b) { return a->violation > b->violation; });
  std::vector<std::string> parts;
  for (std::size_t k = 0; k < std::min(unmet.size(), most_named); ++k)
    parts.push_back(detail::concat(detail::quote(unmet[k]->name), " by ", unmet[k]->violation));
  if (unmet.size() > most_named)
    parts.push_back(detail::concat(unmet.size() - most_named, " more"));
  return detail::concat(" This point violates ",
                        detail::enumerate({parts.begin(), parts.end()}, "and"), ".");
}

}  // namespace

const char* name_of(Ending ending) { return wording_of(endings, ending).name; }

const char* name_of(Cause cause) { return wording_of(causes, cause).name; }

Status status_of(Ending ending) { return wording_of(endings, ending).status; }

std::string StepReport::text() const {
  if (solve_unfinished)
    return "Running, but conjugate gradients have not finished. Raise max_cg_iterations or "
           "damping.";
  if (blocks_overflowed > 0)
    return "Running, but a block has stayed where it was, because its direction has overflowed.";
  if (running()) return "Running.";
  return detail::concat(status == Status::converged ? "Converged (" : "Stopped (", name_of(ending),
                        "). ", wording_of(endings, ending).meaning,
                        wording_of(causes, cause).meaning, describe_unmet(constraints));
}

const ConstraintReport& ConstraintReports::operator[](std::string_view name) const {
  for (const ConstraintReport& one : *this) {
    if (one.name == name) return one;
  }
  detail::fail(ErrorCode::invalid_argument, "the report has no constraint ", detail::quote(name));
}

}  // namespace talweg
