#pragma once

// Fortran's unformatted sequential files. A record's length in bytes stands before and after it.
// A record above 2 GiB comes in pieces, and a negative length before a piece announces another.

#include <optional>
#include <vector>

#include "command/formats/input_file.hpp"

namespace talweg::command {

inline constexpr std::int64_t most_records = 1'000'000;

/// The places of a record's pieces in its file. An empty record has none.
using FortranRecord = std::vector<Interval>;

/// Returns nothing unless the file consists of whole records in that byte order.
std::optional<std::vector<FortranRecord>> find_records(const InputFile& file, bool is_big_endian);

std::int64_t bytes_in(const FortranRecord& record);

}  // namespace talweg::command
