#include "command/formats/text.hpp"

#include <charconv>
#include <map>
#include <regex>

#include "command/formats/headerless.hpp"
#include "command/formats/numbers.hpp"
#include "command/formats/table.hpp"

namespace talweg::command {
namespace {

using Names = std::vector<std::string>;

std::string ending_of(const std::string& path) {
  return lower_case(fs::path(path).extension().string());
}

bool is_numeric(const TextTable& table, std::size_t column) {
  return column != table.column_named("name") &&
         std::any_of(table.rows.begin(), table.rows.end(),
                     [&](const auto& row) { return looks_numeric(row.cells[column]); });
}

std::string title_of(const TextTable& table, std::size_t column) {
  const bool has_heading = !table.header.empty() && !table.header[column].empty();
  return has_heading ? table.header[column] : to_text(column + 1);
}

std::size_t find_column(const TextTable& table, const std::string& details) {
  if (const auto named = table.column_named(details)) return *named;
  std::size_t number = 0;
  const char* end = details.data() + details.size();
  if (std::from_chars(details.data(), end, number).ptr == end && number >= 1 &&
      number <= table.columns())
    return number - 1;
  const std::string_view near = closest(details, {table.header.begin(), table.header.end()});
  refuse("it has ", table.columns(), " columns, and none is ", quote(details),
         near.empty() ? "" : concat("; did you mean ", quote(near), "?"));
}

/// Lines such as "1,5" or "gain 1,5" may have one number each, or end in a second column.
void refuse_split_decimals(const TextTable& table) {
  static const std::regex whole(R"((.*\s)?[-+]?\d+)");
  static const std::regex fraction(R"(\d+([eEdD][-+]?\d+)?)");
  const auto may_be_split = [](const TextTable::Row& row) {
    const std::vector<std::string>& cells = row.cells;
    return cells[0].size() + cells[1].size() < 200 && std::regex_match(cells[0], whole) &&
           std::regex_match(cells[1], fraction);
  };
  if (table.separator != ',' || table.columns() != 2 || !table.header.empty() ||
      !std::all_of(table.rows.begin(), table.rows.end(), may_be_split))
    return;
  refuse("its commas may divide columns or start decimals; write points for decimals, or name a ",
         "column, as in FILE:2");
}

/// The columns that hold the array: one, or several if it is a row or a matrix.
std::vector<std::size_t> choose_columns(const TextTable& table, const std::string& details,
                                        const Expectation& expected) {
  if (!details.empty()) return {find_column(table, details)};
  for (const std::string& heading : expected.headings) {
    if (const auto named = table.column_named(heading)) return {*named};
  }
  refuse_split_decimals(table);
  std::vector<std::size_t> numeric;
  for (std::size_t k = 0; k < table.columns(); ++k) {
    if (is_numeric(table, k)) numeric.push_back(k);
  }
  if (numeric.empty() && !expected.words.empty()) return {table.columns() - 1};
  if (numeric.empty()) refuse("it holds no number");
  const bool is_row = table.rows.size() == 1 && numeric.size() == table.columns();
  const bool is_matrix =
      expected.shape && squeezed(*expected.shape) == Shape{length(table.rows), length(numeric)};
  if (numeric.size() == 1 || is_row || is_matrix) return numeric;
  refuse("it has ", numeric.size(), " columns of numbers, such as ",
         quote(title_of(table, numeric[0])), " and ", quote(title_of(table, numeric[1])),
         "; name one, as in FILE:", title_of(table, numeric[1]));
}

/// A row takes its names from the header. A column takes them from the column "name", or else from
/// the first one if that has no numbers.
Names names_of(const TextTable& table, const std::vector<std::size_t>& columns) {
  if (columns.size() > 1) return table.rows.size() == 1 ? table.header : Names();
  const std::size_t own = table.column_named("name").value_or(0);
  Names names;
  if (own == columns.front() || is_numeric(table, own)) return names;
  for (const TextTable::Row& row : table.rows) names.push_back(row.cells[own]);
  return names;
}

double value_of(const TextTable& table, const TextTable::Row& row, std::size_t column,
                const Expectation& expected) {
  const auto word = expected.words.find(lower_case(row.cells[column]));
  return word != expected.words.end() ? word->second : table.number(row, column);
}

void put_in_order(ArrayFile& array, const Names& wanted) {
  if (array.names.empty() || wanted.empty() || array.names == wanted) return;
  std::map<std::string, double> by_name;
  for (std::size_t k = 0; k < array.names.size(); ++k) {
    if (!by_name.emplace(array.names[k], array.values[k]).second)
      refuse("it has ", quote(array.names[k]), " twice");
  }
  array.values.clear();
  for (const std::string& name : wanted) {
    const auto found = by_name.extract(name);
    if (!found) refuse("it has no value for ", quote(name));
    array.values.push_back(found.mapped());
  }
  if (!by_name.empty())
    refuse("it has ", quote(by_name.begin()->first), ", which is not wanted here");
  array.names = wanted;
}

}  // namespace

bool is_text(const Source& source) {
  if (describes_binary(source.details) || source.files().size() > 1) return false;
  const std::string ending = ending_of(source.path);
  return ending == ".csv" || ending == ".tsv" || ending == ".txt" ||
         holds_text(InputFile(source.files().front()));
}

void examine_text(ArrayFile& array, const Source& source, const Expectation& expected) {
  const TextTable table(InputFile(array.paths.front()));
  const std::vector<std::size_t> columns = choose_columns(table, source.details, expected);
  for (const TextTable::Row& row : table.rows) {
    for (const std::size_t column : columns)
      array.values.push_back(value_of(table, row, column, expected));
  }
  array.format = Format::text;
  array.headings = table.header;
  array.names = names_of(table, columns);
  put_in_order(array, expected.names);
  const bool is_matrix = columns.size() > 1 && table.rows.size() > 1;
  array.encoding =
      Encoding::of(ScalarType::float64, is_matrix ? Shape{length(table.rows), length(columns)}
                                                  : Shape{length(array.values)});
}

bool has_column(const ArrayFile& array, const std::string& heading) {
  return array.names != array.headings &&
         std::any_of(array.headings.begin(), array.headings.end(),
                     [&](const std::string& own) { return lower_case(own) == heading; });
}

void write_text(const ArrayFile& array) {
  const bool is_csv = ending_of(array.paths.front()) == ".csv";
  std::string text = is_csv && !array.names.empty() ? "name,value\n" : "";
  for (std::size_t k = 0; k < array.values.size(); ++k) {
    if (!array.names.empty()) text += csv_cell(array.names[k]) + (is_csv ? "," : " = ");
    text += concat(array.values[k], "\n");
  }
  write_file(array.paths.front(), text);
}

}  // namespace talweg::command
