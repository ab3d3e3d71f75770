#include <cmath>

#include "dense/basics.hpp"
#include "dense/loops.hpp"
#include "dense/polar.hpp"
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
  double halley_steps = declare(Option::integer(
      "halley_steps", automatic, {0, 2},
      "Halley's steps, or 0 for Newton-Schulz steps. `auto` means 1, but 0 on a GPU, with an `ns_` "
      "option, or with a reduced `product_precision`"));
  double ns_steps = declare(
      Option::integer("ns_steps", automatic, {1, 99}, "Newton-Schulz steps; `auto` means 5"));
  double ns_a =
      declare(Option::real("ns_a", automatic, {}, "Their linear coefficient; `auto` means 3.4445"));
  double ns_b =
      declare(Option::real("ns_b", automatic, {}, "Their cubic coefficient; `auto` means -4.775"));
  double ns_c = declare(
      Option::real("ns_c", automatic, {}, "Their quintic coefficient; `auto` means 2.0315"));
  double eps = declare(
      Option::real("eps", 0, non_negative, "The least norm that the momentum is divided by"));
  Gain adjust_lr_fn = declare(
      Option::choice("adjust_lr_fn", {"original", "match_rms_adamw"},
                     "A step grows by √max(1, rows/columns), or by 0.2·√max(rows, columns)"));
  std::int64_t companion = declare(option::companion("adamw", "The method of vectors and scalars"));
  double companion_lr_factor = declare(option::companion_lr_factor());
  std::int64_t max_factor_dim = declare(option::max_factor_dim());
  ProductPrecision product_precision = declare(option::product_precision());

  bool takes_halley_steps() const {
    if (!is_automatic(halley_steps)) return halley_steps > 0;
    return product_precision == ProductPrecision::full && is_automatic(ns_steps) &&
           is_automatic(ns_a) && is_automatic(ns_b) && is_automatic(ns_c);
  }
};

double named_or(double value, double usual) { return is_automatic(value) ? usual : value; }

/// Muon (Jordan et al. 2024): momentum, with its singular values brought near 1.
///   M ← μM + (1−μ)G,   X = (1−μ)G + μM with Nesterov's momentum and else M,   X ← X/‖X‖,
/// and then one of the iterations in dense/polar.hpp.
struct MuonRule {
  using Options = MuonOptions;
  RootRefresh refresh;
  double momentum, eps;
  Quintic quintic;
  bool nesterov, matches_adamw, by_halley;
  std::int64_t steps;

  MuonRule(const Options& options, std::int64_t)
      : momentum(options.momentum),
        eps(options.eps),
        quintic{named_or(options.ns_a, 3.4445), named_or(options.ns_b, -4.775),
                named_or(options.ns_c, 2.0315)},
        nesterov(options.nesterov),
        matches_adamw(options.adjust_lr_fn == Options::Gain::match_rms_adamw),
        by_halley(options.takes_halley_steps()),
        steps(static_cast<std::int64_t>(by_halley ? named_or(options.halley_steps, 1)
                                                  : named_or(options.ns_steps, 5))) {}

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

template <class T>
void find_direction(Worker& worker, const BlockBatch<T>& blocks, const MuonRule& rule) {
  const auto x = blocks.work.as(blocks.form.axes[0], blocks.form.axes[1]);
  const auto other = worker.take<T>(x);
  const double gain = rule.gain(x.rows, x.columns);
  normalised_momentum(worker, rule.by_halley || rule.steps % 2 == 0 ? x : other, blocks, rule);
  if (rule.by_halley) return iterate_halley(worker, x, other, rule.steps, gain);
  iterate_quintic(worker, x, other, rule.steps, rule.quintic, gain);
}

BlockForm muon_form(const Recipe& recipe, const Shape& shape, const Shape&, ScalarType type) {
  BlockForm made{{shape[0], shape.count() / shape[0]}, type};
  const std::int64_t side = std::min(made.axes[0], made.axes[1]);
  check_size(recipe.options<MuonOptions>().max_factor_dim, made, side,
             "add it in smaller pieces, or choose another method");
  made.add("momentum_buffer", BlockArray::Kind::elements);
  const std::int64_t size = shape.count();
  const double cost = 1e5 + 20 * static_cast<double>(size) * static_cast<double>(side + 8);
  made.job = {{polar_temporaries * Needs::of(side * side, size_of(type)) +
               Needs::of(size, size_of(type)) + small_needs(1, size)},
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
  Method method{
      "muon", "Orthogonalised momentum, for matrices. With an `ns_` option, as `torch.optim.Muon`.",
      table_of<MuonOptions>(), select_muon, gradient_limit::none};
  method.options_on_device = "halley_steps=0";
  method.companion = named_companion<MuonOptions>;
  method.suits = [](const Recipe&, const Shape& shape) { return shape.rank() >= 2; };
  return method;
}

}  // namespace talweg::detail
