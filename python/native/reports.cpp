// The enumerations, and what calls return.

#include <cmath>

#include "core/report_fields.hpp"
#include "optimizer/run_log.hpp"
#include "plain_class.hpp"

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
      .value("values", Request::values)
      .value("differences", Request::differences);
  bind_named(module, "Ending", detail::last_ending, "Why a solver has ended.");
  bind_named(module, "Cause", detail::last_cause, "The likely cause of no_progress.");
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

void set_constraints(StepReport& report, nb::handle reports) {
  const auto list = std::make_shared<ConstraintReports::List>();
  for (const auto& named : nb::cast<std::map<std::string, ConstraintReport>>(reports))
    list->push_back(named.second);
  report.constraints = ConstraintReports(list);
}

void bind_step_report(nb::module_& module) {
  PlainClass<ConstraintReport>(module, "ConstraintReport", "A constraint at the accepted point.")
      .field("name", &ConstraintReport::name)
      .field("value", &ConstraintReport::value)
      .field("multiplier", &ConstraintReport::multiplier, "λ in ∇f + Σ λ·∇c = 0.")
      .field("violation", &ConstraintReport::violation, "How far it is outside its limits, or 0.")
      .field("is_met", &ConstraintReport::is_met);
  using R = StepReport;
  PlainClass<R> type(module, "StepReport", "What a step has done. A number that it lacks is NaN.");
  detail::for_each_report_field(
      [&](const char* name, auto member, const char* doc) { type.field(name, member, doc); });
  type.converted("constraints", constraints_of, set_constraints,
                 "Each constraint's report, by its name.")
      .def_prop_ro("running", &R::running, "Whether the method wants another step.")
      .def_prop_ro("text", &R::text, "The status in words, with the likely cause.")
      .def("__str__", line_of)
      .def("__repr__", [](const R& report) { return "<StepReport: " + line_of(report) + ">"; });
}

void bind_checks(nb::module_& module) {
  PlainClass<TaylorReport>(module, "TaylorReport", "The result of Optimizer.taylor_test.")
      .field("passed", &TaylorReport::passed)
      .field("verdict", &TaylorReport::verdict)
      .field("own_verdict", &TaylorReport::own_verdict, "The verdict without the constraints.")
      .field("steps", &TaylorReport::steps)
      .field("remainders", &TaylorReport::remainders)
      .field("order", &TaylorReport::order)
      .field("predicted_slope", &TaylorReport::predicted_slope)
      .field("measured_slope", &TaylorReport::measured_slope)
      .field("slope_uncertainty", &TaylorReport::slope_uncertainty)
      .field("name", &TaylorReport::name, "The constraint's; it is empty for the objective.")
      .field("constraints", &TaylorReport::constraints)
      .def("__str__", &TaylorReport::text);
  using Column = JacobianReport::Column;
  PlainClass<Column>(module, "JacobianColumn", "One entry's derivatives, beside differences.")
      .field("name", &Column::name)
      .field("verdict", &Column::verdict)
      .field("error", &Column::error)
      .field("uncertainty", &Column::uncertainty)
      .field("rank", &Column::rank)
      .field("row", &Column::row)
      .field("given", &Column::given)
      .field("measured", &Column::measured);
  PlainClass<JacobianReport>(module, "JacobianReport", "The result of Optimizer.check_jacobian.")
      .field("passed", &JacobianReport::passed)
      .field("columns", &JacobianReport::columns)
      .field("verdict", &JacobianReport::verdict)
      .def("__str__", &JacobianReport::text);
  PlainClass<Uncertainty>(module, "Uncertainty", "How well the data determine a fit.")
      .converted(
          "standard_errors",
          [](const Uncertainty& found) {
            std::map<std::string, nb::any> arrays;
            for (const auto& [name, errors] : found.standard_errors)
              arrays[name] = array_of(errors);
            return arrays;
          },
          [](Uncertainty& found, nb::handle errors) {
            found.standard_errors = nb::cast<decltype(found.standard_errors)>(errors);
          },
          "For each parameter, those of its entries in row-major order.")
      .converted(
          "covariance",
          [](const Uncertainty& found) {
            const auto side = std::llround(std::sqrt(found.covariance.size()));
            return nb::borrow<nb::any>(array_of(found.covariance).attr("reshape")(side, side));
          },
          [](Uncertainty& found, nb::handle matrix) {
            found.covariance =
                nb::cast<std::vector<double>>(matrix.attr("ravel")().attr("tolist")());
          },
          "Of all entries, with the parameters in the order of Optimizer.names.")
      .field("variance", &Uncertainty::variance)
      .field("degrees_of_freedom", &Uncertainty::degrees_of_freedom)
      .field("undetermined", &Uncertainty::undetermined)
      .field("at_bounds", &Uncertainty::at_bounds)
      .def("__str__", &Uncertainty::text);
}

}  // namespace

void bind_reports(nb::module_& module) {
  bind_enumerations(module);
  bind_step_report(module);
  bind_checks(module);
  PlainClass<MemoryEstimate>(module, "MemoryEstimate", "What an optimizer allocates on one rank.")
      .field("state_bytes", &MemoryEstimate::state_bytes)
      .field("scratch_bytes", &MemoryEstimate::scratch_bytes);
  PlainClass<SaveReport>(module, "SaveReport", "How a checkpoint was written.")
      .field("writers", &SaveReport::writers, "How many ranks had the file open.")
      .field("fallback", &SaveReport::fallback, "Why rank 0 had to write everything, or empty.");
}

}  // namespace talweg::python
