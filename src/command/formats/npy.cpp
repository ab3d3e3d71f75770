#include "command/formats/npy.hpp"

#include "command/formats/input_file.hpp"

namespace talweg::command {
namespace {

/// Rewrites the Python literal of a header as JSON.
std::string literal_as_json(std::string_view literal) {
  std::string text;
  for (const char c : lower_case(literal)) {
    const bool ends_long_integer =
        c == 'l' && !text.empty() && text.back() >= '0' && text.back() <= '9';
    if (c == ' ' || ends_long_integer) continue;
    if ((c == ')' || c == '}') && !text.empty() && text.back() == ',') text.pop_back();
    text += c == '\'' ? '"' : c == '(' ? '[' : c == ')' ? ']' : c;
  }
  return text;
}

}  // namespace

Shape shape_in(const nlohmann::json& extents) {
  const auto is_extent = [](const nlohmann::json& one) { return one.is_number_unsigned(); };
  if (!extents.is_array() || !std::all_of(extents.begin(), extents.end(), is_extent))
    refuse("its header has a shape that is not a list of extents");
  const Shape shape = extents.get<std::vector<std::int64_t>>();
  check_shape(shape, "the array");
  return shape;
}

NpyHeader parse_npy_header(std::string_view start, std::int64_t file_bytes) {
  constexpr std::size_t length_at = 8;
  if (start.size() < length_at + 4 || start.substr(0, npy_mark.size()) != npy_mark)
    refuse("it is too short, or not in NumPy's format");
  const int version = static_cast<unsigned char>(start[npy_mark.size()]);
  if (version < 1 || version > 3) refuse("it has version ", version, " of NumPy's format");
  const std::size_t width = version == 1 ? 2 : 4;
  const std::uint64_t literal_bytes = integer_in(std::string(start.substr(length_at, width)));
  const std::string_view literal = start.substr(length_at + width, literal_bytes);
  if (literal.size() < literal_bytes)
    refuse("its header is cut short, or longer than the limit of ", longest_npy_header, " bytes");
  auto fields = nlohmann::json::parse(literal_as_json(literal), nullptr, false);
  if (!fields.is_object() || !fields["fortran_order"].is_boolean()) refuse("its header is damaged");

  NpyHeader header;
  header.bytes = static_cast<std::int64_t>(length_at + width + literal_bytes);
  header.type = fields["descr"].is_string() ? fields["descr"].get<std::string>() : "records";
  Encoding& encoding = header.encoding;
  encoding.shape = shape_in(fields["shape"]);
  encoding.is_column_major = fields["fortran_order"].get<bool>();
  for (const Precision precision : {Precision::float16, Precision::float32, Precision::float64}) {
    encoding.precision = precision;
    encoding.is_big_endian = header.type == concat(">f", encoding.element_bytes());
    header.has_reals =
        encoding.is_big_endian || header.type == concat("<f", encoding.element_bytes());
    if (header.has_reals) break;
  }
  if (header.has_reals && file_bytes - header.bytes != encoding.bytes()) {
    refuse("it is too ", file_bytes - header.bytes < encoding.bytes() ? "short" : "long",
           ": its header announces ", encoding.bytes(), " bytes for the shape ", encoding.shape,
           ", and ", file_bytes - header.bytes, " follow");
  }
  return header;
}

std::string npy_header_for(const Tensor& array) {
  std::string literal = concat("{'descr': '", __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ">" : "<",
                               is_real(array.type) ? "f" : "i", size_of(array.type),
                               "', 'fortran_order': False, 'shape': (");
  for (const std::int64_t extent : array.shape) literal += concat(extent, ",");
  literal += ")}";
  constexpr std::int64_t before = 10;
  constexpr std::int64_t alignment = 64;
  literal.resize(divide_up(before + length(literal) + 1, alignment) * alignment - before - 1, ' ');
  return concat(npy_mark, little_endian(1, 2), little_endian(literal.size() + 1, 2), literal, "\n");
}

}  // namespace talweg::command
