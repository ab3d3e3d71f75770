#pragma once

#include "constrained/planes.hpp"

namespace talweg::detail {

/// Short steps and a fallen gradient can both be the work of a few stiff entries, while soft ones
/// have hardly begun to move. Such a "laggard" still has this `share` of the largest gradient that
/// it has ever had, and no constraint balances that.
///
/// This sets Plane::evaluated to the accepted point with each laggard moved downhill, by `reach`
/// times its magnitude. It returns whether there is any. Collective.
bool place_probe(Planes& planes, const std::vector<double>& multipliers, double reach,
                 double share);

}  // namespace talweg::detail
