#pragma once

#include "command/formats/array_file.hpp"

namespace talweg::command {

/// Fills in an array whose `paths` are raw files or Fortran's records. Such files do not describe
/// themselves, so what the source's details leave out comes from the expected model.
void examine_headerless(ArrayFile& array, const Source& source, const Expectation& expected);

/// Whether a source's details have a word that only a binary file can have.
bool describes_binary(const std::string& details);

}  // namespace talweg::command
