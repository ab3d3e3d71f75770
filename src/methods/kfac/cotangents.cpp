// Makes cotangents c such that the expectation of c·cᵀ, summed over the passes, is the Hessian H of
// the loss with respect to the predictions.

#include "methods/kfac/cotangents.hpp"

#include <talweg/curvature.hpp>

#include "core/errors.hpp"
#include "core/footprints.hpp"
#include "core/launch.hpp"
#include "kernels/arithmetic.hpp"
#include "kernels/copy.hpp"
#include "kernels/strided.hpp"

namespace talweg {
namespace detail {

namespace {

using Loss = CotangentOptions::Loss;
using Estimator = CotangentOptions::Estimator;

/// Fills the cotangents of one example. On entry, that row of `cotangents` holds the random numbers
/// or the targets, if the estimator needs them.
template <class T>
struct FillRow {
  DevicePointer<T> cotangents, predictions;
  Strided to, from;
  Loss loss;
  Estimator estimator;
  double variance, scale;
  std::int64_t pass;

  KOKKOS_FUNCTION void operator()(std::int64_t row) const {
    const std::int64_t n = to.row_size;
    const auto c = [&](std::int64_t k) -> T& { return cotangents[to.offset(row, k)]; };
    const auto y = [&](std::int64_t k) -> double { return predictions[from.offset(row, k)]; };
    // Entry k of the vector that multiplies a factor of H: a unit vector for the exact estimator,
    // and random signs for a probe.
    const auto sign = [&](std::int64_t k) -> double {
      return estimator == Estimator::exact ? (k == pass ? 1 : 0) : (c(k) < T(0.5) ? -1 : 1);
    };
    const bool by_factor = estimator == Estimator::probe || estimator == Estimator::exact;
    if (loss != Loss::categorical) {
      for (std::int64_t k = 0; k < n; ++k) {
        const double mean = loss == Loss::normal ? y(k) : 1 / (1 + exp(-y(k)));
        const double hessian = loss == Loss::normal ? 1 / variance : mean / (1 + exp(y(k)));
        const double drawn =
            loss == Loss::normal ? c(k) * sqrt(hessian) : mean - (c(k) < mean ? 1 : 0);
        const double own = (mean - c(k)) / (loss == Loss::normal ? variance : 1);
        c(k) = static_cast<T>(scale * (by_factor                         ? sign(k) * sqrt(hessian)
                                       : estimator == Estimator::sampled ? drawn
                                                                         : own));
      }
      return;
    }
    double top = y(0);
    double total = 0;
    for (std::int64_t k = 1; k < n; ++k) top = at_least(y(k), top);
    for (std::int64_t k = 0; k < n; ++k) total += exp(y(k) - top);
    const auto p = [&](std::int64_t k) { return exp(y(k) - top) / total; };
    double along = 0;  // H = B·Bᵀ with B = diag(√p) − p·√pᵀ
    for (std::int64_t k = 0; k < n && by_factor; ++k) along += sqrt(p(k)) * sign(k);
    std::int64_t drawn = 0;
    for (double rest = c(0) - p(0); rest >= 0 && drawn + 1 < n; rest -= p(drawn)) ++drawn;
    for (std::int64_t k = 0; k < n; ++k) {
      const double target = estimator == Estimator::sampled ? (k == drawn ? 1 : 0) : c(k);
      c(k) =
          static_cast<T>(scale * (by_factor ? sqrt(p(k)) * sign(k) - p(k) * along : p(k) - target));
    }
  }
};

void copy_targets(const Executor& executor, const Tensor& to, const Tensor& targets, Loss loss) {
  if (!targets) fail(ErrorCode::invalid_argument, "estimator=empirical needs the targets");
  if (is_real(targets.type)) {
    executor.check_reachable(targets, "the array of targets");
    check_alike(targets, "the array of targets", to, "that of the predictions");
    return copy(executor, to, targets);
  }
  check_tensor(targets, "the array of targets");
  if (loss != Loss::categorical || targets.shape != Shape{to.shape[0]})
    fail(ErrorCode::invalid_argument,
         "integer targets need loss=categorical, and one for each example");
  const std::vector<std::int64_t> classes = to_host<std::int64_t>(executor, targets);
  with_real_type(to.type, [&](auto zero) {
    std::vector<decltype(zero)> rows(to.size());
    for (std::int64_t i = 0; i < length(classes); ++i) {
      if (classes[i] < 0 || classes[i] >= to.shape[1])
        fail(ErrorCode::invalid_argument, "example ", i, " has class ", classes[i],
             ", but there are ", to.shape[1]);
      rows[i * to.shape[1] + classes[i]] = 1;
    }
    copy(executor, to, from_host(executor, "talweg::kfac::targets", rows, to.shape));
  });
}

}  // namespace
}  // namespace detail

int fill_cotangents(const Execution& execution, const Tensor& cotangents, const Tensor& predictions,
                    const Options& options, Seed seed, std::int64_t first_example,
                    const Tensor& targets) {
  using namespace detail;
  const Executor executor(execution);
  const auto wanted = read_options<CotangentOptions>(options, "cotangents");
  executor.check_reachable(predictions, "the array of predictions");
  executor.check_reachable(cotangents, "the array of cotangents");
  check_writable(cotangents, "the array of cotangents");
  check_alike(cotangents, "the array of cotangents", predictions, "that of the predictions");
  if (predictions.rank() != 2 || predictions.shape[1] == 0 || !is_real(predictions.type))
    fail(ErrorCode::invalid_argument, "the predictions are ", predictions.shape, " of ",
         predictions.type, ", not reals of (examples, outputs)");
  Footprints written;
  written.insert(cotangents);
  if (written.find_overlap(predictions, [](const Tensor&) { return true; }) != nullptr)
    fail(ErrorCode::invalid_argument,
         "the cotangents overlap the predictions; give each its own memory");

  const Loss loss = wanted.loss;
  const Estimator estimator = wanted.estimator;
  const bool draws = estimator == Estimator::sampled || estimator == Estimator::probe;
  const std::int64_t passes = draws                           ? wanted.samples
                              : estimator == Estimator::exact ? predictions.shape[1]
                                                              : 1;
  if (wanted.pass >= passes)
    fail(ErrorCode::invalid_option, "option \"pass\" is ", wanted.pass, ", but there are only ",
         passes);
  if (estimator == Estimator::empirical) copy_targets(executor, cotangents, targets, loss);
  if (draws) {
    const bool is_normal = loss == Loss::normal && estimator == Estimator::sampled;
    fill_random(
        execution, cotangents, derive_seed(seed, concat("cotangents ", wanted.pass)),
        is_normal ? "distribution=normal" : "distribution=uniform",
        Box{{first_example + predictions.shape[0], predictions.shape[1]}, {first_example, 0}});
  }
  with_real_type(predictions.type, [&](auto zero) {
    using T = decltype(zero);
    launch(executor, "talweg::kfac::cotangents", predictions.shape[0],
           FillRow<T>{elements_of<T>(cotangents), elements_of<T>(predictions), Strided(cotangents),
                      Strided(predictions), loss, estimator, wanted.variance,
                      draws ? 1 / std::sqrt(wanted.samples) : 1, wanted.pass});
  });
  return static_cast<int>(passes);
}

}  // namespace talweg
