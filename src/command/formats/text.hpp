#pragma once

// Arrays in text files: one column of a table, or all of it.

#include "command/formats/array_file.hpp"

namespace talweg::command {

/// Whether a source that has no header is to be read as text.
bool is_text(const Source& source);

/// Reads the numbers into `array`. Its details name a column, by heading or from 1.
void examine_text(ArrayFile& array, const Source& source, const Expectation& expected);

/// Whether the file is a table with that heading.
bool has_column(const ArrayFile& array, const std::string& heading);

/// Writes the array's names and values: as CSV if its path ends in .csv, and else as NAME = VALUE.
void write_text(const ArrayFile& array);

}  // namespace talweg::command
