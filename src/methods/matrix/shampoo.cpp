#include "core/errors.hpp"
#include "methods/matrix/family.hpp"
#include "methods/shared_options.hpp"

namespace talweg::detail {
namespace {

struct ShampooOptions : FamilyOptions {
  explicit ShampooOptions(const Settings* settings, OptionTable* table = nullptr,
                          double usual_eps = 1e-12)
      : FamilyOptions(settings, table, {0.999, usual_eps, "adam"}) {}

  RootMethod root_method = declare(option::root_method());
  double exponent = declare(Option::real(
      "exponent", 0, {0, 4}, "Each root is the factor to the minus this; 0 means 1/2k"));
  double exponent_multiplier = declare(option::exponent_multiplier());
  bool whitened = false;  ///< true for KL-Shampoo

  double full_exponent() const { return exponent_multiplier * (exponent == 0 ? 1 : exponent); }
  bool keeps_bases() const { return refresh_tolerance > 0; }
};

struct KlShampooOptions : ShampooOptions {
  explicit KlShampooOptions(const Settings* settings, OptionTable* table = nullptr)
      : ShampooOptions(settings, table, 1e-8) {
    whitened = true;
  }
};

/// Shampoo (Gupta, Koren and Singer 2018, arXiv:1802.09568), as Shi et al. distribute it
/// (arXiv:2309.06497). For a block with k factors, and Gᵢ its gradient unfolded along axis i:
///   Sᵢ ← β₂Sᵢ + (1−β₂)·GᵢGᵢᵀ,   Rᵢ = (Ŝᵢ + εI)^(−1/2k) at each refresh,
///   d = the averaged gradient times each Rᵢ, at the graft's length.
/// KL-Shampoo (Lin et al. 2025, arXiv:2509.03378) first applies the other axes' roots to G.
struct ShampooRule : FamilyRule {
  using Options = ShampooOptions;
  bool whitened;

  ShampooRule(const Options& options, std::int64_t t)
      : FamilyRule(options, t), whitened(options.whitened) {
    refresh.request.method = options.root_method;
    refresh.request.exponent = options.full_exponent();
    refresh.by_order = options.exponent == 0;
  }
};

template <class T>
void find_direction(Worker& worker, const BlockBatch<T>& blocks, const ShampooRule& rule) {
  accumulate_factors(worker, blocks, rule.factors, rule.whitened);
  refresh_roots(worker, blocks, rule.refresh);
  const Numbers norms = update_moments(worker, blocks, rule.grafting);
  if (rule.grafting.leads) return;
  const ScratchPair<T> scratch(worker, blocks);
  set_direction(worker, blocks, transform(worker, blocks, blocks.work, Along::roots, scratch),
                norms);
}

BlockForm shampoo_form(const Recipe& recipe, const Shape& shape, const Shape& extents,
                       ScalarType type) {
  const auto& options = recipe.options<ShampooOptions>();
  return family_form(options, shape, extents, type, {true, options.keeps_bases(), 0}, 1);
}

std::string shampoo_conditions(const Recipe& recipe) {
  const std::string others = family_conditions(recipe);
  return concat("refresh_tolerance ",
                recipe.options<ShampooOptions>().keeps_bases() ? "above 0" : "0",
                others.empty() ? "" : " and ", others);
}

const Variant& select_shampoo(const Recipe& recipe) {
  const auto& options = recipe.options<ShampooOptions>();
  check_exponent(options.root_method, options.exponent == 0 ? "exponent_multiplier" : "exponent",
                 options.full_exponent());
  if (options.keeps_bases() && options.root_method != RootMethod::eigen) {
    fail(ErrorCode::invalid_option,
         "option \"refresh_tolerance\" needs a basis, which only root_method=eigen has");
  }
  static constexpr Blocking blocking{family_edges, shampoo_form, shampoo_conditions};
  return family_variant<ShampooRule>(options, blocking);
}

}  // namespace

Method shampoo() {
  return {"shampoo", "Shampoo. As `DistributedShampoo` in `facebookresearch/optimizers`.",
          table_of<ShampooOptions>(), select_shampoo, gradient_limit::factors};
}

Method kl_shampoo() {
  return {"kl_shampoo",
          "Shampoo whose factors see the other axes' roots. As in `facebookresearch/optimizers`.",
          table_of<KlShampooOptions>(), select_shampoo, gradient_limit::factors};
}

}  // namespace talweg::detail
