#pragma once

// Text files with columns, as spreadsheets, simulations and people write them.

#include <string>
#include <vector>

#include "command/formats/input_file.hpp"

namespace talweg::command {

/// A file's text as UTF-8, with "\n" as the only line end. Throws if it is too long, or no text.
std::string read_text(const InputFile& file);

/// Whether a cell is meant as a number. It may still be a faulty one.
bool looks_numeric(std::string_view cell);

/// The text as one cell of a CSV file.
std::string csv_cell(const std::string& text);

/// The cells of a file, without its comments and blank lines. Every row has the same length.
struct TextTable {
  struct Row {
    std::int64_t line;
    std::vector<std::string> cells;
  };

  explicit TextTable(const InputFile& file);

  std::size_t columns() const { return rows.front().cells.size(); }

  /// The column with that heading, in any case of letters, or nothing.
  std::optional<std::size_t> column_named(std::string_view heading) const;

  /// Throws an error that names the line unless the cell holds a number.
  double number(const Row& row, std::size_t column) const;

  std::vector<std::string> header;  ///< empty if it has none
  std::vector<Row> rows;            ///< there is at least one
  char separator = ' ';
  bool has_decimal_commas = false;
};

}  // namespace talweg::command
