#include "command/formats/table.hpp"

#include <iconv.h>

#include <cctype>
#include <iomanip>
#include <regex>
#include <sstream>

#ifdef TALWEG_ENABLE_LIBCSV
#include <csv.h>
#endif

#include "command/formats/numbers.hpp"

namespace talweg::command {
namespace {

constexpr std::int64_t longest_table = std::int64_t{64} << 20;
using Row = TextTable::Row;
using Cells = std::vector<std::string>;

struct Line {
  std::int64_t number;
  std::string_view text;
};

std::string from_utf16(std::string bytes) {
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  const std::unique_ptr<void, int (*)(iconv_t)> converter(iconv_open("UTF-8", "UTF-16"),
                                                          iconv_close);
  iconv(converter.get(), &from, &unread, &to, &room);
  if (unread > 0) refuse("it starts as UTF-16, and is cut short or damaged");
  text.resize(text.size() - room);
  return text;
}

void replace_all(std::string& text, std::string_view old, std::string_view fresh) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find(old, done)) != std::string::npos; done = at + old.size())
    result.append(text, done, at - done).append(fresh);
  if (done > 0) text = result.append(text, done);
}

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\f");
  return first == std::string::npos
             ? ""
             : text.substr(first, text.find_last_not_of(" \t\f") + 1 - first);
}

/// A comment starts with # after a space, or with #, % or ! at the start of a line.
std::vector<Line> lines_in(std::string_view text) {
  std::vector<Line> lines;
  std::int64_t number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    const std::string_view bare = trimmed(line);
    const bool is_error_cell =
        bare.substr(0, 4) == "#N/A" ||
        (bare.size() < 9 && bare.size() > 3 && bare[0] == '#' &&
         std::isupper(static_cast<unsigned char>(bare[1])) != 0 && bare.back() == '!');
    if (bare.find_first_not_of(",;\t \"") == std::string::npos || bare.substr(0, 4) == "sep=" ||
        (bare.find_first_of("#%!") == 0 && !is_error_cell))
      continue;
    const std::size_t comment = std::min(line.find(" #"), line.find("\t#"));
    const std::string_view before = line.substr(0, comment);
    const bool is_quoted = std::count(before.begin(), before.end(), '"') % 2 == 1;
    lines.push_back({number, is_quoted ? line : before});
  }
  return lines;
}

Cells words_in(std::string_view line) {
  std::istringstream stream{std::string(line)};
  Cells words;
  for (std::string word;
       stream >> std::ws, !stream.eof() && stream >> std::quoted(word, '"', '\0');)
    words.push_back(word);
  return words;
}

#ifdef TALWEG_ENABLE_LIBCSV
Cells cells_in(std::string_view line, char separator) {
  csv_parser parser{};
  csv_init(&parser, 0);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
  csv_set_delim(&parser, static_cast<unsigned char>(separator));
  Cells cells;
  const auto add = [](void* cell, std::size_t size, void* all) {
    static_cast<Cells*>(all)->emplace_back(trimmed({static_cast<const char*>(cell), size}));
  };
  csv_parse(&parser, line.data(), line.size(), add, nullptr, &cells);
  csv_fini(&parser, add, nullptr, &cells);
  return cells;
}
#else
Cells cells_in(std::string_view, char) {
  fail(ErrorCode::unavailable, "this command was built without libcsv, so it reads only columns ",
       "with spaces between them");
}
#endif

/// Throws unless the rows have one length. Columns that are empty to the end are left out.
std::vector<Row> rows_in(const std::vector<Line>& lines, char separator) {
  std::vector<Row> rows;
  std::size_t width = 0;
  for (const auto& [number, text] : lines) {
    Cells cells = separator == ' ' ? words_in(text) : cells_in(text, separator);
    const auto last =
        std::find_if(cells.rbegin(), cells.rend(), [](auto& cell) { return !cell.empty(); });
    width = std::max<std::size_t>(width, cells.rend() - last);
    rows.push_back({number, std::move(cells)});
  }
  for (Row& row : rows) {
    if (row.cells.size() < width) {
      refuse("line ", row.line, " has ", row.cells.size(), " of ", width, " columns. The file may ",
             "be cut short; if that line is a title, start it with #");
    }
    row.cells.resize(width);
  }
  return rows;
}

bool has_number(const Cells& cells) {
  return std::any_of(cells.begin(), cells.end(), looks_numeric);
}

/// The first of these that every line has.
char separator_of(const std::vector<Line>& lines) {
  for (const char separator : {';', '\t', '=', ','}) {
    const auto has_it = [&](const Line& line) {
      return trimmed(line.text).find(separator) != std::string::npos;
    };
    // Tabs that align a table leave empty cells, and spaces between numbers make them mere spaces.
    const auto is_aligned = [](const Line& line) {
      const Cells words = words_in(line.text);
      const auto numbers = std::count_if(words.begin(), words.end(), looks_numeric);
      return numbers == length(words) || line.text[0] == '\t';
    };
    if (!std::all_of(lines.begin(), lines.end(), has_it)) continue;
    return separator == '\t' && is_aligned(lines.back()) ? ' ' : separator;
  }
  return ' ';
}

/// Commas between digits are decimal if the file has no point, and not all might group thousands.
bool commas_are_decimal(const std::vector<Row>& rows) {
  static const std::regex thousands(R"([-+]?[1-9]\d{0,2},\d{3})");
  bool is_clear = false;
  for (const Row& row : rows) {
    for (const std::string& cell : row.cells) {
      if (!looks_numeric(cell)) continue;
      if (cell.find('.') != std::string::npos) return false;
      is_clear = is_clear || (cell.find(',') != std::string::npos && cell.size() < 64 &&
                              !std::regex_match(cell, thousands));
    }
  }
  return is_clear;
}

}  // namespace

std::string read_text(const InputFile& file) {
  if (file.size() > longest_table)
    refuse("it is longer than the limit of ", longest_table, " bytes for text; save it as .npy");
  std::string text = file.read(0, file.size());
  if (file.starts_with("\xff\xfe") || file.starts_with("\xfe\xff")) text = from_utf16(text);
  if (text.find('\0') != std::string::npos)
    refuse("it is not text in UTF-8. If it is binary, say so, as in FILE:raw,float64");
  // Byte-order marks, and the spaces and minus signs that are pasted from a page.
  const std::pair<const char*, const char*> substitutes[] = {
      {"\xef\xbb\xbf", ""}, {"\r\n", "\n"}, {"\r", "\n"}, {"\xc2\xa0", " "}, {"\xe2\x88\x92", "-"}};
  for (const auto& [old, fresh] : substitutes) replace_all(text, old, fresh);
  return text;
}

bool looks_numeric(std::string_view cell) {
  const std::size_t first = std::min(cell.find_first_not_of("+-.,"), cell.size());
  const std::string start = lower_case(cell.substr(first, 9));
  return (!start.empty() && start[0] >= '0' && start[0] <= '9') || start == "nan" ||
         start == "inf" || start == "infinity";
}

std::string csv_cell(const std::string& text) {
  if (text.find_first_of("\",;=#\t ") == std::string::npos) return text;
  std::string doubled = text;
  replace_all(doubled, "\"", "\"\"");
  return concat("\"", doubled, "\"");
}

TextTable::TextTable(const InputFile& file) {
  const std::string text = read_text(file);
  const std::vector<Line> lines = lines_in(text);
  if (lines.empty()) refuse("it holds no number");
  separator = separator_of(lines);
  rows = rows_in(lines, separator);
  const auto numbers =
      std::find_if(rows.begin(), rows.end(), [](const Row& row) { return has_number(row.cells); });
  if (numbers != rows.end() && numbers > rows.begin() + 1 && separator != ' ' && separator != '=') {
    refuse("lines ", rows[0].line, " and ", rows[1].line, " both come before the numbers; keep ",
           "one line of headings, and start the others with #");
  }
  const Cells& first = rows.front().cells;
  const auto has_letter = [](const std::string& cell) {
    return std::any_of(cell.begin(), cell.end(),
                       [](unsigned char c) { return std::isalpha(c) != 0 || c > 127; });
  };
  if (!has_number(first) && has_letter(first.back()) && first.back()[0] != '#' &&
      separator != '=') {
    header = first;
    rows.erase(rows.begin());
  }
  if (rows.empty()) refuse("it holds no number");
  has_decimal_commas = commas_are_decimal(rows);
}

std::optional<std::size_t> TextTable::column_named(std::string_view heading) const {
  std::optional<std::size_t> found;
  for (std::size_t k = 0; k < header.size(); ++k) {
    if (lower_case(header[k]) != lower_case(heading)) continue;
    if (found) refuse("it has two columns ", quote(heading));
    found = k;
  }
  return found;
}

double TextTable::number(const Row& row, std::size_t column) const {
  std::string cell = row.cells[column];
  if (has_decimal_commas) std::replace(cell.begin(), cell.end(), ',', '.');
  return with_context(
      [&] {
        if (cell.empty()) refuse("column ", column + 1, " is empty");
        return parse_number(cell);
      },
      [&] { return concat("line ", row.line); });
}

}  // namespace talweg::command
