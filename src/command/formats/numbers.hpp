#pragma once

// Single numbers, on the command line or in files.

#include <string>

#include "command/formats/input_file.hpp"
#include "command/formats/sources.hpp"

namespace talweg::command {

/// Whether a text is meant as a number, and not as the name of a file.
bool is_number(const std::string& text);

/// Reads a number as C or Fortran prints it, which may be a NaN or infinite.
double parse_number(std::string_view text);

/// Whether a file starts with text that has numbers in it, which binary numbers hardly ever do.
bool holds_text(const InputFile& file);

/// Reads a text file with one number, the number after the label that the details name, or an
/// array with one element. Collective.
double read_number(const World& world, const Source& source);

}  // namespace talweg::command
