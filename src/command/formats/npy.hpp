#pragma once

// The header of NumPy's format for one array.

#include <nlohmann/json.hpp>

#include "command/formats/encoding.hpp"

namespace talweg::command {

inline constexpr std::string_view npy_mark = "\x93NUMPY";

/// No header is longer. NumPy's own limit is 10,000 bytes.
inline constexpr std::int64_t longest_npy_header = 1 << 16;

struct NpyHeader {
  std::int64_t bytes = 0;
  std::string type;  ///< as NumPy spells it, such as "<f8"
  bool has_reals = false;
  Encoding encoding;
};

/// Parses the `start` of a file of `file_bytes`. If it holds real numbers, it must hold exactly
/// those that the header announces.
NpyHeader parse_npy_header(std::string_view start, std::int64_t file_bytes);

/// The header for a row-major array in the byte order of this machine.
std::string npy_header_for(const Tensor& array);

/// Reads a list of extents, and throws unless Talweg can take that shape.
Shape shape_in(const nlohmann::json& extents);

}  // namespace talweg::command
