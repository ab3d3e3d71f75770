#pragma once

#include "solvers/convergence/options.hpp"
#include "solvers/rows/forms.hpp"

namespace talweg::detail {

struct GaussNewtonOptions : SolverOptions {
  enum class Derivatives { on_request, always, forward_differences, central_differences };
  enum class Factorization { as_needed, cholesky, qr };

  using SolverOptions::SolverOptions;
  Derivatives derivatives = declare(
      Option::choice("derivatives",
                     {"on_request", "always", "forward_differences", "central_differences"},
                     "Whether you fill the Jacobian when asked, or with every evaluation, or "
                     "Talweg takes differences of the residuals")
          .structural());
  bool sketch = declare(Option::flag(
      "sketch", true,
      "With differences: far from the minimum, take coarse Jacobians and update them from the "
      "steps, which saves evaluations"));
  std::int64_t max_trials = declare(Option::integer(
      "max_trials", 0, non_negative,
      "Stopped after so many points, counting the start and no differences or probes; 0 turns it "
      "off"));
  bool fresh_rows = declare(
      Option::flag("fresh_rows", false,
                   "You may draw new rows whenever derivatives are wanted. Each step is judged on "
                   "its own rows, and only your own limits end the run"));
  RowLoss::Kind loss =
      declare(Option::choice("loss", {"squares", "huber", "cauchy", "soft_l1", "arctan"},
                             "What a residual costs; all but the first resist outliers"));
  double loss_scale = declare(
      Option::real("loss_scale", 1, positive,
                   "The size of a weighted residual from which those treat it as an outlier"));
  double max_corrections = declare(Option::integer(
      "max_corrections", automatic, {0, 100},
      "The most geodesic corrections of one step. They need a copy of the Jacobian, so `auto` is "
      "3 if that has at most 2²³ entries, and otherwise 0"));
  Form form = declare(Option::choice("form", {"auto", "parameters", "rows"},
                                     "Solve with JᵀJ or with JJᵀ; `auto` takes JJᵀ if that is "
                                     "smaller and there are over 32 unknowns"));
  Factorization factorization = declare(
      Option::choice("factorization", {"auto", "cholesky", "qr"},
                     "`auto` takes QR for up to 32 unknowns, and once Cholesky loses too many "
                     "digits"));
  std::int64_t max_factor_dim = declare(longest_side_option());

  RowLoss row_loss() const { return {loss, loss_scale}; }
  bool takes_central_differences() const { return derivatives == Derivatives::central_differences; }
  bool takes_differences() const { return derivatives >= Derivatives::forward_differences; }
};

}  // namespace talweg::detail
