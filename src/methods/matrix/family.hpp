#pragma once

// What Shampoo, KL-Shampoo and SOAP share: blocks, and the coefficients of a step.

#include "methods/matrix/descent.hpp"
#include "methods/matrix/factors.hpp"
#include "methods/matrix/grafting.hpp"

namespace talweg::detail {

/// Throws if the shared options contradict each other.
void check_family(const FamilyOptions& options);

/// These two serve as Blocking::edges and Blocking::conditions.
Shape family_edges(const Recipe& recipe, const Shape& shape);
std::string family_conditions(const Recipe& recipe);

/// The form of a block, with its axes merged if the options ask for that, with the moments, and
/// with a factor for each axis that `precondition_axes` selects.
BlockForm family_form(const FamilyOptions& options, const Shape& shape, const Shape& extents,
                      ScalarType type, FactorState state, int products);

/// The coefficients of update `t` that all three methods need.
struct FamilyRule {
  Grafting grafting;
  SecondMoment statistics;
  FactorUpdate factors;
  RootRefresh refresh;  ///< each method sets the root method and the exponent here
  bool has_refreshed;   ///< whether a refresh has taken effect before this step

  FamilyRule(const FamilyOptions& options, std::int64_t t);
};

/// The variant of a rule, with or without momentum.
template <class Rule>
const Variant& family_variant(const FamilyOptions& options, const Blocking& blocking) {
  static const Variant plain{{}, {}, descend_by<Rule>, &blocking};
  static const Variant with_momentum{{"momentum_buffer"}, {}, descend_by<Rule>, &blocking};
  check_family(options);
  return options.momentum > 0 ? with_momentum : plain;
}

}  // namespace talweg::detail
