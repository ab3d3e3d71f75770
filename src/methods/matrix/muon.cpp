#include <cmath>

#include "dense/basics.hpp"
#include "dense/loops.hpp"
#include "methods/companion.hpp"
#include "methods/matrix/descent.hpp"
#include "methods/matrix/factors.hpp"
#include "methods/shared_options.hpp"

namespace talweg::detail {
namespace {

/// Muon (Jordan et al. 2024): momentum, with its singular values brought near 1.
///   M ← μM + (1−μ)G,   X = (1−μ)G + μM with Nesterov's momentum and else M,   X ← X/‖X‖,
///   then `ns_steps` times:   A = XXᵀ,   X ← (aI + bA + cA²)·X
struct MuonRule {
  RootRefresh refresh;
  double momentum, eps, a, b, c;
  bool nesterov, matches_adamw;
  std::int64_t steps;

  MuonRule(const Settings& s, std::int64_t)
      : momentum(s.real("momentum")),
        eps(s.real("eps")),
        a(s.real("ns_a")),
        b(s.real("ns_b")),
        c(s.real("ns_c")),
        nesterov(s.flag("nesterov")),
        matches_adamw(s.choice("adjust_lr_fn") == "match_rms_adamw"),
        steps(s.integer("ns_steps")) {}

  double gain(double rows, double columns) const {
    return matches_adamw ? 0.2 * std::sqrt(std::max(rows, columns))
                         : std::sqrt(std::max(1.0, rows / columns));
  }
};

template <class T>
void normalised_momentum(Worker& worker, Matrices<T> x, const BlockBatch<T>& blocks,
                         const MuonRule& rule) {
  const Worker::Frame frame(worker);
  const auto g = blocks.work;
  const auto m = blocks.array("momentum_buffer");
  const Average<T> average(rule.momentum);
  const Average<T> look_ahead(rule.nesterov ? rule.momentum : 1);
  const Numbers norms = worker.numbers(g.count);
  sum(
      worker, norms, g, KOKKOS_LAMBDA(Index b, Index, Index i) {
        const T mean = average(m(b, i), g(b, i));
        const T update = look_ahead(mean, g(b, i));
        m(b, i) = mean;
        x(b, i) = update;
        return square(update);
      });
  // The squares of doubles can overflow or vanish, so X is first brought to a safe size.
  const Numbers factors = worker.numbers(g.count);
  each(
      worker, norms, KOKKOS_LAMBDA(Index b, Index, Index) {
        const double unless_huge = norms(b) < 0x1p-900 ? 0x1p600 : 1;
        factors(b) = norms(b) > 0x1p900 ? 0x1p-600 : unless_huge;
      });
  if (std::is_same_v<T, double>) {
    sum(
        worker, norms, g, KOKKOS_LAMBDA(Index b, Index, Index i) {
          return square(x(b, i) *= static_cast<T>(factors(b)));
        });
  }
  const double eps = rule.eps;
  each(
      worker, norms, KOKKOS_LAMBDA(Index b, Index, Index) {
        norms(b) = norms(b) > 0 ? 1 / at_least(sqrt(norms(b)), eps * factors(b)) : 0;
      });
  each(
      worker, g,
      KOKKOS_LAMBDA(Index b, Index, Index i) { x(b, i) = static_cast<T>(norms(b) * x(b, i)); });
}

/// A² ← aI + bA + cA².
template <class T>
void form_polynomial(Worker& worker, Matrices<T> squared, Matrices<T> plain, const MuonRule& rule) {
  const auto linear = static_cast<T>(rule.b);
  const auto quadratic = static_cast<T>(rule.c);
  const auto constant = static_cast<T>(rule.a);
  each(
      worker, flat(plain), KOKKOS_LAMBDA(Index b, Index, Index i) {
        squared(b, i) = linear * plain(b, i) + quadratic * squared(b, i);
      });
  each(
      worker, plain.row(0),
      KOKKOS_LAMBDA(Index b, Index, Index i) { squared(b, i, i) += constant; });
}

template <class T>
void find_direction(Worker& worker, const BlockBatch<T>& blocks, const MuonRule& rule) {
  const Index rows = blocks.form.axes[0];
  const Index columns = blocks.form.axes[1];
  const bool tall = rows > columns;  // then it works on Xᵀ, whose A is smaller
  const Extent small{blocks.work.count, std::min(rows, columns), std::min(rows, columns)};
  const auto a = worker.take<T>(small);
  const auto polynomial = worker.take<T>(small);
  auto x = blocks.work.as(rows, columns);
  auto next = worker.take<T>(x);
  if (rule.steps % 2 == 1) std::swap(x, next);  // so that the last product lands in the work
  normalised_momentum(worker, x, blocks, rule);
  for (Index step = 1; step <= rule.steps; ++step) {
    full_gram(worker, a, x.t(tall));
    full_gram(worker, polynomial, a.t());
    form_polynomial(worker, polynomial, a, rule);
    multiply(worker, next, tall ? x : polynomial, tall ? polynomial : x,
             step == rule.steps ? rule.gain(rows, columns) : 1);
    std::swap(x, next);
  }
}

BlockForm form(const Settings& s, const Shape& shape, const Shape&, ScalarType type) {
  BlockForm made{{shape[0], shape.count() / shape[0]}, type};
  const std::int64_t side = std::min(made.axes[0], made.axes[1]);
  check_size(s, made, side, "add it in smaller pieces, or choose another method");
  made.add("momentum_buffer", BlockArray::Kind::elements);
  const std::int64_t size = shape.count();
  const double cost = 1e5 + 20 * static_cast<double>(size) * static_cast<double>(side + 8);
  made.job = {{2 * Needs::of(side * side, size_of(type)) + Needs::of(size, size_of(type)) +
               small_needs(1, size)},
              cost,
              cost};
  return made;
}

const Variant& select(const Settings&) {
  static constexpr Blocking blocking{[](const Settings&, const Shape& shape) { return shape; },
                                     form, [](const Settings&) { return std::string(); }};
  static const Variant variant{{}, {}, descend_by<MuonRule>, &blocking};
  return variant;
}

}  // namespace

Method muon() {
  const OptionTable options{
      option::lr(1e-3),
      option::weight_decay(0.1),
      Option::real("momentum", 0.95, below_one, "Decay of the gradient's average"),
      option::nesterov(true),
      Option::integer("ns_steps", 5, {1, 99}, "Newton-Schulz iterations"),
      Option::real("ns_a", 3.4445, {}, "Their linear coefficient"),
      Option::real("ns_b", -4.775, {}, "Their cubic coefficient"),
      Option::real("ns_c", 2.0315, {}, "Their quintic coefficient"),
      Option::real("eps", 0, non_negative, "The least norm that the momentum is divided by"),
      Option::choice("adjust_lr_fn", {"original", "match_rms_adamw"},
                     "A step grows by √max(1, rows/columns), or by 0.2·√max(rows, columns)"),
      option::companion("adamw", "The method of vectors and scalars"),
      option::companion_lr_factor(),
      option::max_factor_dim()};
  Method method{"muon", "Orthogonalised momentum, for matrices. As `torch.optim.Muon`.", options,
                select, gradient_limit::none};
  method.companion = named_companion;
  method.suits = [](const Settings&, const Shape& shape) { return shape.rank() >= 2; };
  return method;
}

}  // namespace talweg::detail
