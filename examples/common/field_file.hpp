#pragma once

#include <array>
#include <map>
#include <string>

#include "common/grid.hpp"
#include "common/world.hpp"

namespace example {

/// Where this rank's Fields lie among the points of a uniform grid. Each pair is (y, x).
struct Window {
  std::array<std::int64_t, 2> points, first;
  double origin, spacing;
};

/// Writes STEM.h5, with a dataset for each field, and STEM.xdmf, which ParaView opens. The first
/// `owners` ranks of the world hold the grid once, and write in turn. Collective over the world.
void write_fields(const World& world, int owners, const Window& window, const std::string& stem,
                  const std::map<std::string, Field>& fields);

}  // namespace example
