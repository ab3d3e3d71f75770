#include "core/errors.hpp"
#include "methods/matrix/family.hpp"
#include "methods/shared_options.hpp"

namespace talweg::detail {
namespace {

/// Shampoo (Gupta, Koren and Singer 2018, arXiv:1802.09568), as Shi et al. distribute it
/// (arXiv:2309.06497). For a block with k factors, and Gᵢ its gradient unfolded along axis i:
///   Sᵢ ← β₂Sᵢ + (1−β₂)·GᵢGᵢᵀ,   Rᵢ = (Ŝᵢ + εI)^(−1/2k) at each refresh,
///   d = the averaged gradient times each Rᵢ, at the graft's length.
/// KL-Shampoo (Lin et al. 2025, arXiv:2509.03378) first applies the other axes' roots to G.
struct ShampooRule : FamilyRule {
  bool whitened;

  ShampooRule(const Settings& s, std::int64_t t)
      : FamilyRule(s, t), whitened(s.choice("method") == "kl_shampoo") {
    refresh.request.method = root_method_of(s);
    refresh.request.exponent = exponent_of(s);
    refresh.by_order = s.real("exponent") == 0;
  }

  static double exponent_of(const Settings& s) {
    return s.real("exponent_multiplier") * (s.real("exponent") == 0 ? 1 : s.real("exponent"));
  }
};

template <class T>
void find_direction(Worker& worker, const BlockBatch<T>& blocks, const ShampooRule& rule) {
  accumulate_factors(worker, blocks, rule.statistics.keep, rule.whitened);
  refresh_roots(worker, blocks, rule.refresh);
  const Numbers norms = update_moments(worker, blocks, rule.grafting);
  if (rule.grafting.leads) return;
  const ScratchPair<T> scratch(worker, blocks);
  set_direction(worker, blocks, transform(worker, blocks, blocks.work, Along::roots, scratch),
                norms);
}

bool keeps_bases(const Settings& s) { return s.real("refresh_tolerance") > 0; }

BlockForm form(const Settings& s, const Shape& shape, const Shape& extents, ScalarType type) {
  return family_form(s, shape, extents, type, {true, keeps_bases(s), 0}, 1);
}

std::string conditions(const Settings& s) {
  const std::string others = family_conditions(s);
  return concat("refresh_tolerance ", keeps_bases(s) ? "above 0" : "0",
                others.empty() ? "" : " and ", others);
}

const Variant& select(const Settings& s) {
  check_exponent(s, s.real("exponent") == 0 ? "exponent_multiplier" : "exponent",
                 ShampooRule::exponent_of(s));
  if (keeps_bases(s) && root_method_of(s) != RootMethod::eigen) {
    fail(ErrorCode::invalid_option,
         "option \"refresh_tolerance\" needs a basis, which only root_method=eigen has");
  }
  static constexpr Blocking blocking{family_edges, form, conditions};
  return family_variant<ShampooRule>(s, blocking);
}

OptionTable shampoo_options(double eps) {
  OptionTable options = family_options({0.999, eps, "adam"});
  options.push_back(option::root_method());
  options.push_back(Option::real("exponent", 0, {0, 4},
                                 "Each root is the factor to the minus this; 0 means 1/2k"));
  options.push_back(option::exponent_multiplier());
  return options;
}

}  // namespace

Method shampoo() {
  return {"shampoo", "Shampoo. As `DistributedShampoo` in `facebookresearch/optimizers`.",
          shampoo_options(1e-12), select, gradient_limit::factors};
}

Method kl_shampoo() {
  return {"kl_shampoo",
          "Shampoo whose factors see the other axes' roots. As in `facebookresearch/optimizers`.",
          shampoo_options(1e-8), select, gradient_limit::factors};
}

}  // namespace talweg::detail
