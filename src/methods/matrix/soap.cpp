#include <cmath>

#include "dense/basics.hpp"
#include "dense/loops.hpp"
#include "methods/matrix/family.hpp"
#include "methods/stored_options.hpp"

namespace talweg::detail {
namespace {

struct SoapOptions : FamilyOptions {
  enum class Basis { eigen, qr };

  explicit SoapOptions(const Settings* settings, OptionTable* table = nullptr)
      : FamilyOptions(settings, table, {0.99, 1e-8, "none"}) {}

  Basis basis = declare(Option::choice(
      "basis", {"eigen", "qr"}, "A refresh takes the eigenvectors, or one QR step towards them"));
  double exponent = declare(Option::real("exponent", 0.5, {0, 4, false},
                                         "The power of the second moment that divides the step"));
  bool rotate_second_moment =
      declare(Option::flag("rotate_second_moment", true,
                           "Carry the second moment into each new basis. Without it, a refresh is "
                           "that of Meta's code, its QR step included"));
};

/// SOAP (Vyas et al. 2024, arXiv:2409.11321): Adam in the eigenbases of Shampoo's factors. With a
/// prime for a tensor rotated into those bases:
///   D ← β₂D + (1−β₂)·G′²,   d = M̂′/(√D̂ + ε), rotated back.
/// M′ is an average of G′ for as long as the bases stay, which saves a third of the products.
/// When a basis changes from Q to P, D follows it along that axis: D ← (P·Qᵀ)²·D, squared by entry.
struct SoapRule : FamilyRule {
  using Options = SoapOptions;
  double exponent;
  bool rotates_second_moment;

  SoapRule(const Options& options, std::int64_t t)
      : FamilyRule(options, t),
        exponent(options.exponent),
        rotates_second_moment(options.rotate_second_moment) {
    // Meta's code takes its first QR step from the identity, and each from the weakest direction.
    const bool as_meta = !rotates_second_moment;
    const bool by_qr = options.basis == Options::Basis::qr && (as_meta || has_refreshed);
    refresh.request.method = by_qr ? RootMethod::qr : RootMethod::eigen;
    refresh.request.strongest_first = !as_meta;
  }
};

template <class T, bool TakesRoot>
void adam_in_bases(Worker& worker, Matrices<T> rotated, Matrices<T> m, Matrices<T> d,
                   const SoapRule& rule) {
  const Average<T> average(rule.grafting.beta1);
  const auto keep = static_cast<T>(rule.statistics.keep);
  const auto take = static_cast<T>(rule.statistics.take);
  const auto m_correction = static_cast<T>(rule.grafting.correction);
  const auto d_correction = static_cast<T>(std::pow(rule.statistics.correction, rule.exponent));
  const auto eps = static_cast<T>(rule.refresh.request.eps);
  const auto exponent = static_cast<T>(rule.exponent);
  each(
      worker, rotated, KOKKOS_LAMBDA(Index b, Index, Index i) {
        const T g = rotated(b, i);
        const T mean = average(m(b, i), g);
        const T second = keep * d(b, i) + take * g * g;
        m(b, i) = mean;
        d(b, i) = second;
        const T size = TakesRoot ? sqrt(second) : pow(second, exponent);
        rotated(b, i) = m_correction * mean / (d_correction * size + eps);
      });
}

template <class T>
void find_direction(Worker& worker, const BlockBatch<T>& blocks, const SoapRule& rule) {
  accumulate_factors(worker, blocks, rule.factors, false);
  refresh_roots(worker, blocks, rule.refresh,
                rule.rotates_second_moment ? blocks.array("rotated_sq") : Matrices<T>());
  const ScratchPair<T> scratch(worker, blocks);
  const auto rotate = [&](Matrices<T> tensor, Along along) {
    return transform(worker, blocks, tensor, along, scratch);
  };
  const auto m = blocks.array("rotated_exp_avg");
  if (rule.refresh.takes_effect())
    assign(worker, m, rotate(blocks.array("exp_avg"), Along::into_bases));

  auto rotated = rotate(blocks.work, Along::into_bases);
  if (blocks.form.factors.empty()) assign(worker, rotated = scratch.first, blocks.work);
  const auto adam = rule.exponent == 0.5 ? adam_in_bases<T, true> : adam_in_bases<T, false>;
  adam(worker, rotated, m, blocks.array("rotated_sq"), rule);
  const Numbers norms = update_moments(worker, blocks, rule.grafting);
  if (rule.grafting.leads) return;
  set_direction(worker, blocks, rotate(rotated, Along::out_of_bases), norms);
}

BlockForm soap_form(const Recipe& recipe, const Shape& shape, const Shape& extents,
                    ScalarType type) {
  BlockForm made =
      family_form(recipe.options<SoapOptions>(), shape, extents, type, {false, true, 0}, 2);
  made.add("rotated_exp_avg", BlockArray::Kind::elements);
  made.add("rotated_sq", BlockArray::Kind::elements);
  return made;
}

const Variant& select_soap(const Recipe& recipe) {
  static constexpr Blocking blocking{family_edges, soap_form, family_conditions};
  return family_variant<SoapRule>(recipe.options<SoapOptions>(), blocking);
}

/// A run that was saved without the option `rotate_second_moment` did not rotate it.
void upgrade_soap(Contents& contents, const Method&) {
  edit_stored_options(contents, [](Assignments& options) {
    if (has_value(options, "method", "soap") && options.find("rotate_second_moment") == nullptr)
      options.set({"rotate_second_moment", "false"});
  });
}

}  // namespace

Method soap() {
  Method method{"soap",
                "Adam in the eigenbases of Shampoo's factors; `beta2` and `eps` serve both. As "
                "eigenvalue-corrected Shampoo in `facebookresearch/optimizers`.",
                table_of<SoapOptions>(), select_soap, gradient_limit::factors};
  method.upgrade = upgrade_soap;
  return method;
}

}  // namespace talweg::detail
