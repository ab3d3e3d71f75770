#include "core/phase.hpp"

#include <Kokkos_Core.hpp>

#include <string>

namespace talweg::detail {

Phase::Phase(Name name) {
  static const std::string labels[] = {"talweg::step",  "talweg::plan",    "talweg::reduce",
                                       "talweg::guard", "talweg::prepare", "talweg::solve",
                                       "talweg::apply", "talweg::publish", "talweg::record",
                                       "talweg::save",  "talweg::load"};
  Kokkos::Profiling::pushRegion(labels[name]);
}

Phase::~Phase() { Kokkos::Profiling::popRegion(); }

}  // namespace talweg::detail
