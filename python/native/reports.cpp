// The enumerations, and what calls return.

#include <cmath>

#include "conversions.hpp"
#include "optimizer/run_log.hpp"

namespace talweg::python {
namespace {

/// Binds an enumeration whose members are numbered without gaps, up to `last`.
template <class Enum>
void bind_named(nb::module_& module, const char* name, Enum last, const char* doc) {
  nb::enum_<Enum> type(module, name, doc);
  for (int k = 0; k <= static_cast<int>(last); ++k)
    type.value(name_of(static_cast<Enum>(k)), static_cast<Enum>(k));
}

void bind_enumerations(nb::module_& module) {
  nb::enum_<Status>(module, "Status", "Whether a method has more to do.")
      .value("running", Status::running)
      .value("converged", Status::converged)
      .value("stopped", Status::stopped);
  nb::enum_<Request>(module, "Request", "What the next step must bring.")
      .value("none", Request::none)
      .value("evaluation", Request::evaluation)
      .value("objective", Request::objective)
      .value("product", Request::product)
      .value("preconditioner", Request::preconditioner)
      .value("residuals", Request::residuals)
      .value("values", Request::values);
  bind_named(module, "Ending", Ending::optimality_tolerance, "Why a solver has ended.");
  bind_named(module, "Cause", Cause::tolerance_too_small, "The likely cause of no_progress.");
  nb::enum_<TaylorVerdict>(module, "Verdict", "What a check of derivatives has shown.")
      .value("failed", TaylorVerdict::failed)
      .value("passed", TaylorVerdict::passed)
      .value("inconclusive", TaylorVerdict::inconclusive);
  nb::enum_<StopReason>(module, "StopReason", "Why a run should end now.")
      .value("none", StopReason::none)
      .value("signal", StopReason::signal)
      .value("deadline", StopReason::deadline);
  nb::enum_<ErrorCode>(module, "ErrorCode", "Why a call has failed.")
      .value("invalid_argument", ErrorCode::invalid_argument)
      .value("invalid_option", ErrorCode::invalid_option)
      .value("nonfinite_gradient", ErrorCode::nonfinite_gradient)
      .value("ranks_disagree", ErrorCode::ranks_disagree)
      .value("io", ErrorCode::io)
      .value("checkpoint_mismatch", ErrorCode::checkpoint_mismatch)
      .value("checkpoint_damaged", ErrorCode::checkpoint_damaged)
      .value("out_of_memory", ErrorCode::out_of_memory)
      .value("unavailable", ErrorCode::unavailable)
      .value("communication", ErrorCode::communication)
      .value("internal", ErrorCode::internal)
      .value("factorization_failed", ErrorCode::factorization_failed);
}

std::string line_of(const StepReport& report) {
  const bool searches = !std::isnan(report.best_objective);
  std::string line = detail::readable_line(report, report.iterations,
                                           searches ? report.best_objective : report.objective);
  line.pop_back();
  return line;
}

std::map<std::string, ConstraintReport> constraints_of(const StepReport& report) {
  std::map<std::string, ConstraintReport> all;
  for (const ConstraintReport& one : report.constraints) all.emplace(one.name, one);
  return all;
}

void bind_step_report(nb::module_& module) {
  nb::class_<ConstraintReport>(module, "ConstraintReport", "A constraint at the accepted point.")
      .def_ro("name", &ConstraintReport::name)
      .def_ro("value", &ConstraintReport::value)
      .def_ro("multiplier", &ConstraintReport::multiplier, "λ in ∇f + Σ λ·∇c = 0.")
      .def_ro("violation", &ConstraintReport::violation, "How far it is outside its limits, or 0.")
      .def_ro("is_met", &ConstraintReport::is_met);
  using R = StepReport;
  nb::class_<R>(module, "StepReport", "What a step has done. A number that it lacks is NaN.")
      .def_prop_ro("running", &R::running, "Whether the method wants another step.")
      .def_prop_ro("text", &R::text, "The status in words, with the likely cause.")
      .def("__str__", line_of)
      .def("__repr__", [](const R& report) { return "<StepReport: " + line_of(report) + ">"; })
      .def_ro("status", &R::status)
      .def_ro("ending", &R::ending)
      .def_ro("cause", &R::cause)
      .def_ro("request", &R::request, "What the next step must bring.")
      .def_ro("step", &R::step, "The steps completed.")
      .def_ro("skipped", &R::skipped, "A gradient was not finite, under nonfinite=skip.")
      .def_ro("objective", &R::objective, "Reduced over the ranks. At an ending, the best one.")
      .def_ro("gradient_norm", &R::gradient_norm, "Before clipping.")
      .def_ro("clip_factor", &R::clip_factor)
      .def_ro("lr", &R::lr, "The learning rate, after its schedule.")
      .def_ro("updated", &R::updated, "How many parameters were updated.")
      .def_ro("absent", &R::absent, "How many had no gradient on any rank.")
      .def_ro("replicas_equal", &R::replicas_equal)
      .def_ro("roots_computed", &R::roots_computed)
      .def_ro("roots_skipped", &R::roots_skipped)
      .def_ro("roots_failed", &R::roots_failed)
      .def_ro("momentum", &R::momentum)
      .def_ro("damping", &R::damping)
      .def_ro("reduction_ratio", &R::reduction_ratio)
      .def_ro("rejected", &R::rejected, "K-FAC's step would have raised the loss.")
      .def_ro("iterations", &R::iterations,
              "The points that a solver has accepted, after the first.")
      .def_ro("accepted", &R::accepted, "Whether the point just evaluated was accepted.")
      .def_ro("best_objective", &R::best_objective, "At the last accepted point.")
      .def_ro("projected_gradient", &R::projected_gradient, "Its largest entry there.")
      .def_ro("evaluations", &R::evaluations)
      .def_ro("products", &R::products)
      .def_ro("jacobians", &R::jacobians)
      .def_prop_ro("constraints", constraints_of, "Each constraint's report, by its name.")
      .def_ro("violation", &R::violation, "The largest violation of a constraint.")
      .def_ro("optimality", &R::optimality, "The optimality error, which is 0 at a solution.")
      .def_ro("variance", &R::variance, "Of the local energies.");
}

void bind_checks(nb::module_& module) {
  nb::class_<TaylorReport>(module, "TaylorReport", "The result of Optimizer.taylor_test.")
      .def("__str__", &TaylorReport::text)
      .def_ro("passed", &TaylorReport::passed)
      .def_ro("verdict", &TaylorReport::verdict)
      .def_ro("steps", &TaylorReport::steps)
      .def_ro("remainders", &TaylorReport::remainders)
      .def_ro("order", &TaylorReport::order)
      .def_ro("predicted_slope", &TaylorReport::predicted_slope)
      .def_ro("measured_slope", &TaylorReport::measured_slope)
      .def_ro("slope_uncertainty", &TaylorReport::slope_uncertainty)
      .def_ro("name", &TaylorReport::name, "The constraint's; it is empty for the objective.")
      .def_ro("constraints", &TaylorReport::constraints);
  nb::class_<JacobianReport>(module, "JacobianReport", "The result of Optimizer.check_jacobian.")
      .def("__str__", &JacobianReport::text)
      .def_ro("passed", &JacobianReport::passed)
      .def_ro("verdict", &JacobianReport::verdict);
  const auto vector_of = [](const std::vector<double>& numbers) {
    const auto copy = std::make_shared<std::vector<double>>(numbers);
    Tensor tensor(copy->data(), {static_cast<std::int64_t>(copy->size())});
    tensor.owner = copy;
    return array_of(tensor, true);
  };
  nb::class_<Uncertainty>(module, "Uncertainty", "How well the data determine a fit.")
      .def("__str__", &Uncertainty::text)
      .def_prop_ro(
          "standard_errors",
          [=](const Uncertainty& found) {
            std::map<std::string, nb::any> arrays;
            for (const auto& [name, errors] : found.standard_errors)
              arrays[name] = vector_of(errors);
            return arrays;
          },
          "For each parameter, those of its entries in row-major order.")
      .def_prop_ro(
          "covariance",
          [=](const Uncertainty& found) {
            const auto side = std::llround(std::sqrt(found.covariance.size()));
            return nb::borrow<nb::any>(vector_of(found.covariance).attr("reshape")(side, side));
          },
          "Of all entries, with the parameters in the order of Optimizer.names.")
      .def_ro("variance", &Uncertainty::variance)
      .def_ro("degrees_of_freedom", &Uncertainty::degrees_of_freedom)
      .def_ro("undetermined", &Uncertainty::undetermined)
      .def_ro("at_bounds", &Uncertainty::at_bounds);
}

}  // namespace

void bind_reports(nb::module_& module) {
  bind_enumerations(module);
  bind_step_report(module);
  bind_checks(module);
  nb::class_<MemoryEstimate>(module, "MemoryEstimate", "What an optimizer allocates on one rank.")
      .def_ro("state_bytes", &MemoryEstimate::state_bytes)
      .def_ro("scratch_bytes", &MemoryEstimate::scratch_bytes);
  nb::class_<SaveReport>(module, "SaveReport", "How a checkpoint was written.")
      .def_ro("writers", &SaveReport::writers, "How many ranks had the file open.")
      .def_ro("fallback", &SaveReport::fallback, "Why rank 0 had to write everything, or empty.");
}

}  // namespace talweg::python
