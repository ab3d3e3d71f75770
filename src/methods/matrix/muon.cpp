#include <cmath>

#include "dense/basics.hpp"
#include "dense/loops.hpp"
#include "methods/companion.hpp"
#include "methods/matrix/descent.hpp"
#include "methods/matrix/factors.hpp"
#include "methods/shared_options.hpp"

namespace talweg::detail {
namespace {

struct MuonOptions : OptionStruct {
  enum class Gain { original, match_rms_adamw };

  using OptionStruct::OptionStruct;
  double lr = declare(option::lr(1e-3));
  double weight_decay = declare(option::weight_decay(0.1));
  double momentum =
      declare(Option::real("momentum", 0.95, below_one, "Decay of the gradient's average"));
  bool nesterov = declare(option::nesterov(true));
  std::int64_t ns_steps =
      declare(Option::integer("ns_steps", 5, {1, 99}, "Newton-Schulz iterations"));
  double ns_a = declare(Option::real("ns_a", 3.4445, {}, "Their linear coefficient"));
  double ns_b = declare(Option::real("ns_b", -4.775, {}, "Their cubic coefficient"));
  double ns_c = declare(Option::real("ns_c", 2.0315, {}, "Their quintic coefficient"));
  double eps = declare(
      Option::real("eps", 0, non_negative, "The least norm that the momentum is divided by"));
  Gain adjust_lr_fn = declare(
      Option::choice("adjust_lr_fn", {"original", "match_rms_adamw"},
                     "A step grows by √max(1, rows/columns), or by 0.2·√max(rows, columns)"));
  std::int64_t companion = declare(option::companion("adamw", "The method of vectors and scalars"));
  double companion_lr_factor = declare(option::companion_lr_factor());
  std::int64_t max_factor_dim = declare(option::max_factor_dim());
  ProductPrecision product_precision = declare(option::product_precision());
};

/// Muon (Jordan et al. 2024): momentum, with its singular values brought near 1.
///   M ← μM + (1−μ)G,   X = (1−μ)G + μM with Nesterov's momentum and else M,   X ← X/‖X‖,
///   then `ns_steps` times:   A = XXᵀ,   X ← (aI + bA + cA²)·X
struct MuonRule {
  using Options = MuonOptions;
  RootRefresh refresh;
  double momentum, eps, a, b, c;
  bool nesterov, matches_adamw;
  std::int64_t steps;

  MuonRule(const Options& options, std::int64_t)
      : momentum(options.momentum),
        eps(options.eps),
        a(options.ns_a),
        b(options.ns_b),
        c(options.ns_c),
        nesterov(options.nesterov),
        matches_adamw(options.adjust_lr_fn == Options::Gain::match_rms_adamw),
        steps(options.ns_steps) {}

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
  const bool tall = rows > columns;  // a tall matrix is processed as Xᵀ, whose A is smaller
  const Extent small{blocks.work.count, std::min(rows, columns), std::min(rows, columns)};
  const auto a = worker.take<T>(small);
  const auto polynomial = worker.take<T>(small);
  auto x = blocks.work.as(rows, columns);
  auto next = worker.take<T>(x);
  if (rule.steps % 2 == 1) std::swap(x, next);  // so that the last product lands in `blocks.work`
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

BlockForm muon_form(const Recipe& recipe, const Shape& shape, const Shape&, ScalarType type) {
  BlockForm made{{shape[0], shape.count() / shape[0]}, type};
  const std::int64_t side = std::min(made.axes[0], made.axes[1]);
  check_size(recipe.options<MuonOptions>().max_factor_dim, made, side,
             "add it in smaller pieces, or choose another method");
  made.add("momentum_buffer", BlockArray::Kind::elements);
  const std::int64_t size = shape.count();
  const double cost = 1e5 + 20 * static_cast<double>(size) * static_cast<double>(side + 8);
  made.job = {{2 * Needs::of(side * side, size_of(type)) + Needs::of(size, size_of(type)) +
               small_needs(1, size)},
              cost,
              cost};
  return made;
}

const Variant& select_muon(const Recipe&) {
  static constexpr Blocking blocking{[](const Recipe&, const Shape& shape) { return shape; },
                                     muon_form, [](const Recipe&) { return std::string(); }};
  static const Variant variant{{}, {}, descend_by<MuonRule>, &blocking};
  return variant;
}

}  // namespace

Method muon() {
  Method method{"muon", "Orthogonalised momentum, for matrices. As `torch.optim.Muon`.",
                table_of<MuonOptions>(), select_muon, gradient_limit::none};
  method.companion = named_companion<MuonOptions>;
  method.suits = [](const Recipe&, const Shape& shape) { return shape.rank() >= 2; };
  return method;
}

}  // namespace talweg::detail
