#include "command/formats/records.hpp"

#include <cstdlib>

namespace talweg::command {

std::optional<std::vector<FortranRecord>> find_records(const InputFile& file, bool is_big_endian) {
  constexpr std::int64_t width = 4;
  const auto marker_at = [&](std::int64_t address) -> std::int64_t {
    return static_cast<std::int32_t>(integer_in(file.read(address, width), is_big_endian));
  };
  std::vector<FortranRecord> records;
  // Raw zeros look like empty records.
  constexpr std::int64_t most_empty_in_a_row = 1000;
  std::int64_t empty_in_a_row = 0;
  bool goes_on = false;
  for (std::int64_t at = 0; at < file.size();) {
    const std::int64_t marker = marker_at(at);
    const Interval piece{at + width, at + width + std::abs(marker)};
    at = piece.end + width;
    empty_in_a_row = marker == 0 ? empty_in_a_row + 1 : 0;
    if (at > file.size() || std::abs(marker_at(piece.end)) != piece.size() ||
        empty_in_a_row > most_empty_in_a_row)
      return std::nullopt;
    if (!goes_on) records.emplace_back();
    if (marker != 0) records.back().push_back(piece);
    goes_on = marker < 0;
    if (length(records) > most_records || length(records.back()) > most_records)
      refuse("it has more than ", most_records, " records, which is the limit");
  }
  if (goes_on || empty_in_a_row == length(records)) return std::nullopt;
  return records;
}

std::int64_t bytes_in(const FortranRecord& record) {
  std::int64_t bytes = 0;
  for (const Interval& piece : record) bytes += piece.size();
  return bytes;
}

}  // namespace talweg::command
