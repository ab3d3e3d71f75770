#include "command/formats/headerless.hpp"

#include <charconv>

#include "command/formats/numbers.hpp"
#include "command/formats/records.hpp"

namespace talweg::command {
namespace {

struct Details {
  std::optional<Format> format;
  std::optional<Precision> precision;
  std::optional<bool> is_big_endian, is_column_major;
  std::optional<Shape> shape;
  std::int64_t record = 0;  ///< counted from 1; 0 stands for all
  bool names_format = false;
};

/// Reads "100x200", or returns nothing.
std::optional<Shape> parse_extents(std::string_view word) {
  std::vector<std::int64_t> extents;
  for (const std::string_view digits : split(word, 'x')) {
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, extents.emplace_back());
    if (error != std::errc() || stop != end) return std::nullopt;
  }
  check_shape(extents, "the array");
  return extents;
}

Details parse_details(const std::string& text) {
  Details details;
  const std::string words = lower_case(text);
  const auto set = [](auto& field, const auto& value) {
    if (field && *field != value) refuse("its details contradict each other");
    field = value;
  };
  for (const std::string_view word : split(words, ',')) {
    if (word.empty()) continue;
    const bool names_record = word.substr(0, 7) == "record=" && word.size() > 7;
    const std::optional<Shape> numbers = parse_extents(word.substr(names_record ? 7 : 0));
    if (word == "raw" || word == "fortran") {
      set(details.format, word == "raw" ? Format::raw : Format::fortran);
    } else if (word == "float32" || word == "float64") {
      set(details.precision, word == "float32" ? Precision::float32 : Precision::float64);
    } else if (word == "big-endian" || word == "little-endian") {
      set(details.is_big_endian, word == "big-endian");
    } else if (word == "column-major" || word == "row-major") {
      set(details.is_column_major, word == "column-major");
    } else if (names_record && numbers && numbers->rank() == 1 && numbers->count() > 0) {
      details.record = numbers->count();
      set(details.format, Format::fortran);
    } else if (!names_record && numbers) {
      set(details.shape, *numbers);
    } else {
      refuse(quote(word), " is not raw, fortran, float32, float64, little-endian, big-endian, ",
             "row-major, column-major, a shape such as 100x200, or record=N");
    }
  }
  return details;
}

Details complete_details(const std::string& text, const ArrayFile* model) {
  Details details = parse_details(text);
  details.names_format = details.format.has_value();
  if (model != nullptr && !details.precision) details.precision = model->encoding.precision;
  const bool has_model =
      model != nullptr && (model->format == Format::raw || model->format == Format::fortran);
  if (has_model && details.format.value_or(model->format) == model->format) {
    details.format = model->format;
    details.is_column_major = details.is_column_major.value_or(model->encoding.is_column_major);
    details.is_big_endian = details.is_big_endian.value_or(model->encoding.is_big_endian);
  }
  if (!details.format || !details.precision) {
    refuse("it is not text, or a .npy, HDF5 or NetCDF-4 file. If it is binary, say what it holds, ",
           "as in FILE:raw,float32 or FILE:fortran,float64");
  }
  return details;
}

/// The places of the array's bytes among a file's records, whose markers show the byte order.
FortranRecord choose_records(const InputFile& file, Details& details) {
  const bool expects_big = details.is_big_endian.value_or(false);
  auto records = find_records(file, expects_big);
  auto swapped = find_records(file, !expects_big);
  if (!records && !swapped) refuse("it is cut short, or does not consist of Fortran's records");
  if (records && swapped && !details.is_big_endian)
    refuse("its records make sense in both byte orders; add big-endian or little-endian");
  details.is_big_endian = records ? expects_big : !expects_big;
  const std::vector<FortranRecord>& found = records ? *records : *swapped;
  if (details.record > length(found))
    refuse("it has no record ", details.record, ", but only ", found.size());
  if (details.record > 0) return found[details.record - 1];
  FortranRecord all;
  std::int64_t each = 0;
  for (const FortranRecord& record : found) {
    if (record.empty()) continue;
    if (all.empty()) each = bytes_in(record);
    if (bytes_in(record) != each)
      refuse("its ", found.size(), " records differ in length; name one, as in FILE:record=2");
    all.insert(all.end(), record.begin(), record.end());
  }
  return all;
}

std::vector<std::int64_t> bytes_of_parts(const ArrayFile& array) {
  std::vector<std::int64_t> bytes(array.paths.size());
  for (const auto& [file, place] : array.extents) bytes[file] += place.size();
  return bytes;
}

void check_count(std::int64_t bytes, std::int64_t count, const Encoding& encoding) {
  const std::int64_t needed = count * encoding.element_bytes();
  if (bytes == needed) return;
  const char* other = encoding.precision == Precision::float32 ? "float64" : "float32";
  const bool fits_other = bytes == count * (12 - encoding.element_bytes());
  refuse("it is too ", bytes < needed ? "short" : "long", ": it has ", bytes,
         " bytes of data, and ", count, " numbers of ", encoding.type(), " take ", needed,
         fits_other ? concat(". If it holds ", other, ", write FILE:", other) : "");
}

}  // namespace

bool describes_binary(const std::string& details) {
  try {
    const Details found = parse_details(details);
    return found.format || found.precision || found.is_big_endian || found.is_column_major;
  } catch (const Error&) {
    return details.find(',') != std::string::npos;
  }
}

void examine_headerless(ArrayFile& array, const Source& source, const Expectation& expected) {
  Details details =
      about(source.path, [&] { return complete_details(source.details, expected.model); });
  Encoding& encoding = array.encoding;
  array.format = *details.format;
  array.shares_file = details.record > 0;
  encoding.precision = *details.precision;
  encoding.is_column_major = details.is_column_major.value_or(array.format == Format::fortran);
  const ArrayFile* model = expected.model;
  const bool is_parted_alike = model != nullptr && array.paths.size() > 1 &&
                               model->paths.size() > 1 && expected.shape == model->encoding.shape;
  if (is_parted_alike && array.paths.size() != model->paths.size())
    refuse(source.path, ": it has ", array.paths.size(), " parts, not ", model->paths.size());
  const auto model_bytes = is_parted_alike ? bytes_of_parts(*model) : std::vector<std::int64_t>();
  const std::optional<Shape> shape = details.shape ? details.shape : expected.shape;

  std::int64_t total = 0;
  for (std::int64_t part = 0; part < length(array.paths); ++part) {
    about(array.paths[part], [&] {
      const InputFile file(array.paths[part]);
      const bool is_raw = array.format == Format::raw;
      if (is_raw && !details.names_format && holds_text(file)) {
        refuse("it holds text, and would be read as binary. If it is binary after all, write ",
               "FILE:raw");
      }
      if (is_raw && !shape && (find_records(file, false) || find_records(file, true)))
        refuse(
            "it seems to hold Fortran's records; write fortran in place of raw, or give a shape");
      const FortranRecord places =
          is_raw ? FortranRecord{{0, file.size()}} : choose_records(file, details);
      if (part == 0) encoding.is_big_endian = details.is_big_endian.value_or(false);
      if (encoding.is_big_endian != details.is_big_endian.value_or(false))
        refuse("its byte order differs from that of the first part");
      const std::int64_t bytes = bytes_in(places);
      if (is_parted_alike)
        check_count(bytes, model_bytes[part] / model->encoding.element_bytes(), encoding);
      if (!shape && bytes % encoding.element_bytes() != 0)
        refuse("its ", bytes, " bytes of data are no whole number of ", encoding.type());
      for (const Interval& place : places) array.extents.push_back({part, place});
      total += bytes;
    });
  }
  encoding.shape = shape.value_or(Shape{total / encoding.element_bytes()});
  about(source.path, [&] { check_count(total, encoding.shape.count(), encoding); });
}

}  // namespace talweg::command
