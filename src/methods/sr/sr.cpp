// Stochastic reconfiguration (Sorella 1998). Each row is a sample's O = ∂ log ψ, and its residual
// is the local energy E. With both centred, and weighted by √(w/Σw),
//   φ = (OᵀO + λ·I)⁻¹·2OᵀE,   x ← x − lr·φ.
// Solving with OOᵀ is minSR (Chen and Heyl, arXiv:2302.01941). With a momentum μ, the damping pulls
// φ towards μ times the last φ in place of 0, as in SPRING (Goldshlager et al., arXiv:2401.10190).

#include <cmath>
#include <numeric>
#include <optional>

#include "comm/agreement.hpp"
#include "dense/loops.hpp"
#include "methods/shared_options.hpp"
#include "methods/solver.hpp"
#include "solvers/rows/damped_system.hpp"
#include "solvers/rows/forms.hpp"
#include "solvers/rows/unknowns.hpp"

namespace talweg::detail {
namespace {

struct SrOptions : OptionStruct {
  using OptionStruct::OptionStruct;
  double lr = declare(option::lr(0.01));
  double damping = declare(
      Option::real("damping", 1e-3, positive, "λ, which is added to the diagonal of OᵀO/n"));
  double momentum = declare(Option::real("momentum", 0, below_one,
                                         "SPRING's μ: the share of the last direction to keep"));
  double max_step_norm = declare(Option::real("max_step_norm", 0, non_negative,
                                              "Shorten a step to this 2-norm; 0 turns it off"));
  double max_step = declare(Option::real(
      "max_step", 0, non_negative,
      "Shorten a step until no entry moves further; each parameter may have its own, and 0 turns "
      "it off"));
  Form form = declare(Option::choice("form", {"auto", "parameters", "rows", "cg"},
                                     "Solve with OᵀO, with OOᵀ, or by conjugate gradients; `auto` "
                                     "takes the smaller matrix if that "
                                     "fits"));
  std::int64_t max_factor_dim = declare(longest_side_option());
  double cg_tolerance = declare(
      Option::real("cg_tolerance", 1e-6, {0, 1, false, false},
                   "The share of the gradient's norm that conjugate gradients may leave, with "
                   "each column scaled to one size"));
  std::int64_t max_cg_iterations = declare(Option::integer(
      "max_cg_iterations", 1000, {1, 1e9}, "The most iterations of conjugate gradients in a step"));
};

/// Subtracts the weighted means from the rows, and returns that of the energy's real part. Each row
/// has been multiplied by its `roots`, √w. The real and the imaginary parts have their own means.
double centre_samples(RowWorkspace& space, Matrix rows, Matrix roots, Index parts, double weight) {
  const Matrix chosen = space.image.resize(space.executor, parts, rows.rows);
  const Matrix sums = space.vector.resize(space.executor, parts, rows.columns);
  each(
      space.worker, chosen, KOKKOS_LAMBDA(Index, Index part, Index r) {
        chosen(0, part, r) = r % parts == part ? roots(0, r) : 0;
      });
  rows.rows > 0 ? multiply(space.worker, sums, chosen, rows) : set_to_zero(space.worker, sums);
  space.sum_over_ranks(sums);
  each(
      space.worker, rows, KOKKOS_LAMBDA(Index, Index r, Index c) {
        rows(0, r, c) -= roots(0, r) / weight * sums(0, r % parts, c);
      });
  space.download(space.staging, sums);
  return space.staging[rows.columns - 1] / weight;
}

struct SrState {
  HostVector direction;  ///< −φ/2
  std::int64_t updates = 0;
};

class SrStepper final : public Stepper {
 public:
  SrStepper(const Executor& executor, const Batch& batch, SrState& state)
      : state_(state),
        rows_(*batch.rows),
        space_(executor, *batch.comm, batch.portable, batch.method_name),
        unknowns_(space_, rows_),
        system_(space_, samples_) {}

  Request take_evaluation(const StepContext& context) override {
    const Recipe& recipe = *context.recipe;
    try {
      context.report.skipped = !read_samples(recipe, context.report);
      if (!context.report.skipped) find_direction(recipe.options<SrOptions>(), context.report);
    } catch (const Error& error) {
      refuse_step(error.code(), context.step, reason(error));
    }
    if (!context.report.skipped) move(recipe, context.report);
    return Request::evaluation;
  }

 private:
  /// Returns false if the step is to be skipped.
  bool read_samples(const Recipe& recipe, StepReport& report) {
    const auto& options = recipe.options<SrOptions>();
    RowTotals totals;
    collectively(space_.comm, [&] { totals = add_up(space_, rows_, {}, true); });
    totals.sum_over_ranks(space_.comm);
    const Index parts = totals.with_complex > 0 ? 2 : 1;
    weight_ = totals.weight / static_cast<double>(parts);
    const RowCounts counts{rows_.count(), static_cast<Index>(totals.rows), unknowns_.size()};
    const Form form = choose_form(options.form, counts, options.max_factor_dim, true);
    with_hint_on_memory(samples_, counts, true, [&] {
      Matrix roots;
      collectively(space_.comm, [&] {
        samples_.begin(space_, form, false, true, counts.columns);
        const Matrix own = samples_.rows.resize(space_.executor, counts.own, counts.columns + 1);
        roots = pack_rows(space_, own, rows_, 0, {});
      });
      report.objective = centre_samples(space_, samples_.rows.get(), roots, parts, weight_);
      samples_.note(totals);
      samples_.finish(space_);
    });
    if (samples_.first_bad_column() >= 0) {
      if (recipe.optimizer.nonfinite == NonFinite::skip) return false;
      refuse_nonfinite_rows(space_, rows_, totals, true, samples_);
    }
    report.variance = square(samples_.norms.back()) / weight_;
    report.gradient_norm = 2 * norm_of(samples_.gradient) / weight_;
    return true;
  }

  void find_direction(const SrOptions& options, StepReport& report) {
    ones_.assign(unknowns_.size(), 1);
    system_.cg_tolerance = options.cg_tolerance;
    system_.most_cg_iterations = options.max_cg_iterations;
    system_.forget();
    if (system_.factor(ones_, options.damping * weight_) < 1e-13) {
      samples_.by_qr = true;
      if (samples_.form == Form::parameters) samples_.finish(space_);
      system_.forget();
      system_.factor(ones_, options.damping * weight_);
    }
    kept_ = state_.direction;
    kept_.resize(unknowns_.size());
    for (double& entry : kept_) entry *= options.momentum;
    system_.solve(kept_, direction_);
    for (Index i = 0; i < unknowns_.size(); ++i) direction_[i] += kept_[i];
    if (!std::isfinite(norm_of(direction_)))
      fail(ErrorCode::factorization_failed, "the direction is not finite; raise the damping");
    report.damping = options.damping;
    report.momentum = options.momentum;
    report.products = samples_.form == Form::cg ? system_.cg_iterations : 0;
    report.solve_unfinished = samples_.form == Form::cg && system_.is_cg_unfinished;
  }

  void move(const Recipe& recipe, StepReport& report) {
    const double most = recipe.options<SrOptions>().max_step_norm;
    unknowns_.read_options();
    double rate = report.lr;
    if (most > 0) rate = std::min(rate, most / (2 * norm_of(direction_)));
    for (Index i = 0; i < unknowns_.size(); ++i)
      rate = std::min(rate, unknowns_[i].max_step / std::abs(2 * direction_[i]));
    report.lr = rate;
    unknowns_.read(point_);
    const double factor = recipe.kernel.maximize ? -2 * rate : 2 * rate;
    for (Index i = 0; i < unknowns_.size(); ++i)
      point_[i] = unknowns_[i].nearest(point_[i] + factor * direction_[i]);
    unknowns_.write(point_);
    unknowns_.count_update();
    state_.direction = direction_;
    ++state_.updates;
  }

  static double norm_of(const HostVector& v) {
    return std::sqrt(std::inner_product(v.begin(), v.end(), v.begin(), 0.0));
  }

  SrState& state_;
  const BoundRows& rows_;
  RowWorkspace space_;
  Unknowns unknowns_;
  Linearization samples_;
  DampedSystem system_;
  HostVector ones_, kept_, direction_, point_;
  double weight_ = 0;  ///< Σw
};

class SrSolver final : public Solver {
 public:
  std::vector<StateRecord> state() override {
    StateRecord record{"sr"};
    record.add("updates", state_.updates);
    record.add_varying("direction", state_.direction);
    return {record};
  }

  std::unique_ptr<Stepper> make_stepper(const Executor& executor,
                                        const std::vector<Batch>& batches) override {
    return std::make_unique<SrStepper>(executor, batches.front(), state_);
  }

  void restart(const Executor&) override { state_ = {}; }
  bool has_begun() const override { return state_.updates > 0; }

  MemoryEstimate estimate_memory(const Executor& executor, const Comm& comm, const Recipe& recipe,
                                 RowCounts counts) const override {
    const auto& options = recipe.options<SrOptions>();
    const Form form = choose_form(options.form, counts, options.max_factor_dim, true);
    return {0, bytes_for_rows(executor, comm, form, false, true, counts, 1)};
  }

 private:
  SrState state_;
};

const Variant& select_sr(const Recipe&) {
  static const Variant variant{};
  return variant;
}

}  // namespace

Method sr() {
  Method method{
      "sr",
      "Stochastic reconfiguration, with minSR and SPRING, for a whole optimizer. It takes "
      "each sample's local energy and logarithmic derivatives.",
      table_of<SrOptions>(), select_sr, gradient_limit::none};
  method.takes.clipping = method.takes.local_steps = false;
  method.takes.rows = true;
  method.make_solver = []() -> std::unique_ptr<Solver> { return std::make_unique<SrSolver>(); };
  return method;
}

}  // namespace talweg::detail
