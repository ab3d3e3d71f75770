#pragma once

// What Shampoo, KL-Shampoo and SOAP share: options, blocks, and the coefficients of a step.

#include "methods/matrix/descent.hpp"
#include "methods/matrix/factors.hpp"
#include "methods/matrix/grafting.hpp"

namespace talweg::detail {

struct FamilyDefaults {
  double beta2, eps;
  std::string_view graft;
};

OptionTable family_options(const FamilyDefaults& defaults);

/// Throws if the shared options contradict each other.
void check_family(const Settings& settings);

/// For Blocking.
Shape family_edges(const Settings& settings, const Shape& shape);
std::string family_conditions(const Settings& settings);

/// A form with merged axes, moments, and a factor for each chosen axis.
BlockForm family_form(const Settings& settings, const Shape& shape, const Shape& extents,
                      ScalarType type, FactorState state, int products);

struct FamilyRule {
  Grafting grafting;
  SecondMoment statistics;
  RootRefresh refresh;  ///< its method and exponent are left to set

  FamilyRule(const Settings& settings, std::int64_t t);
};

/// The variant of a rule, with or without momentum.
template <class Rule>
const Variant& family_variant(const Settings& settings, const Blocking& blocking) {
  static const Variant plain{{}, {}, descend_by<Rule>, &blocking};
  static const Variant with_momentum{{"momentum_buffer"}, {}, descend_by<Rule>, &blocking};
  check_family(settings);
  return settings.real("momentum") > 0 ? with_momentum : plain;
}

}  // namespace talweg::detail
