#pragma once

#include <map>
#include <string>

#include "common/grid.hpp"
#include "common/world.hpp"

namespace example {

/// Writes STEM.h5, with a dataset for each field, and STEM.xdmf, which ParaView opens. The first
/// `owners` ranks of the world hold the grid once, and write in turn. Collective over the world.
void write_fields(const World& world, int owners, const Block& block, const std::string& stem,
                  const std::map<std::string, Field>& fields);

}  // namespace example
