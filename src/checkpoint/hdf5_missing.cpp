#include "checkpoint/hdf5_missing.hpp"

#include <algorithm>
#include <climits>
#include <filesystem>

#include "checkpoint/hdf5_arrays.hpp"
#include "core/narrowing.hpp"

namespace talweg::detail::hdf5 {
namespace {

namespace fs = std::filesystem;

/// NetCDF masks this number, in float and in double, even where nothing declares it.
constexpr double netcdf_default_fill = 0x1.ep122;

/// What an element that was never written reads as.
double fill_value_of(hid_t properties) {
  H5D_fill_time_t time = H5D_FILL_TIME_NEVER;
  double fill = 0;
  const bool fills = H5Pget_fill_time(properties, &time) >= 0 && time != H5D_FILL_TIME_NEVER;
  return fills && H5Pget_fill_value(properties, H5T_NATIVE_DOUBLE, &fill) >= 0 ? fill : 0;
}

bool has_all_chunks(hid_t dataset, [[maybe_unused]] hid_t properties,
                    [[maybe_unused]] const Shape& shape) {
#if H5_VERSION_GE(1, 10, 5)
  std::vector<hsize_t> chunk(shape.rank());
  check(H5Pget_chunk(properties, shape.rank(), chunk.data()));
  hsize_t needed = 1;
  for (int axis = 0; axis < shape.rank(); ++axis)
    needed *= divide_up(shape[axis], std::max<std::int64_t>(chunk[axis], 1));
  hsize_t stored = 0;
  check(H5Dget_num_chunks(dataset, Handle(H5Dget_space(dataset)), &stored));
  return stored >= needed;
#else
  return H5Dget_storage_size(dataset) > 0;
#endif
}

/// HDF5 reads zeros beyond the end of a raw file that holds a dataset's elements.
void check_raw_files(hid_t dataset, hid_t properties, hsize_t bytes) {
  const Handle access(H5Dget_access_plist(dataset));
  const fs::path prefix =
      text_from([&](char* to, std::size_t size) { return H5Pget_efile_prefix(access, to, size); });
  for (int k = 0; k < H5Pget_external_count(properties) && bytes > 0; ++k) {
    std::string name(PATH_MAX, '\0');
    hsize_t size = 0;
    off_t offset = 0;
    check(H5Pget_external(properties, k, name.size() - 1, name.data(), &offset, &size));
    size = std::min(size, bytes);
    bytes -= size;
    const fs::path path = prefix / name.c_str();
    std::error_code error;
    if (fs::file_size(path, error) < offset + size || error)
      fail(ErrorCode::io, "its elements are in ", path.string(), ", which is missing or too short");
  }
}

/// Opens a source of a virtual dataset where HDF5 looks for it.
Handle open_source(hid_t dataset, const fs::path& file, const std::string& path) {
  if (file == ".") return Handle(H5Dopen2(dataset, ("/" + path).c_str(), H5P_DEFAULT));
  const Handle access(H5Dget_access_plist(dataset));
  const fs::path prefix = text_from(
      [&](char* to, std::size_t size) { return H5Pget_virtual_prefix(access, to, size); });
  const fs::path own =
      text_from([&](char* to, std::size_t size) { return H5Fget_name(dataset, to, size); });
  const fs::path name = file.is_absolute() && !fs::exists(file) ? file.filename() : file;
  for (const fs::path& folder : {prefix.empty() ? own.parent_path() : prefix, own.parent_path(),
                                 fs::path(), fs::weakly_canonical(own).parent_path()}) {
    if (fs::exists(folder / name))
      return Handle(H5Dopen2(open_to_read(folder / name), path.c_str(), H5P_DEFAULT));
  }
  fail(ErrorCode::io, "the file is missing");
}

}  // namespace

std::vector<double> numbers_in(hid_t object, const char* attribute) {
  if (check(H5Aexists(object, attribute)) == 0) return {};
  const Handle found(H5Aopen(object, attribute, H5P_DEFAULT));
  const H5T_class_t kind = H5Tget_class(Handle(H5Aget_type(found)));
  if (kind != H5T_FLOAT && kind != H5T_INTEGER) return {};
  std::vector<double> numbers(check(H5Sget_simple_extent_npoints(Handle(H5Aget_space(found)))));
  if (!numbers.empty()) check(H5Aread(found, H5T_NATIVE_DOUBLE, numbers.data()));
  return numbers;
}

MissingValues::MissingValues(hid_t dataset) : marks_{netcdf_default_fill} {
  is_written_ = check_storage(dataset, 0);
  fill_ = fill_value_of(Handle(H5Dget_create_plist(dataset)));
}

void MissingValues::note_marks(hid_t dataset) {
  // An attribute may be more precise than the elements that it describes.
  const bool is_float = H5Tget_size(Handle(H5Dget_type(dataset))) <= sizeof(float);
  const auto as_stored = [&](const char* attribute) {
    std::vector<double> numbers = numbers_in(dataset, attribute);
    for (double& number : numbers) number = is_float ? rounded_to_float(number) : number;
    return numbers;
  };
  for (const char* attribute : {"_FillValue", "missing_value"}) {
    for (const double mark : as_stored(attribute)) {
      masks_nan_ = masks_nan_ || std::isnan(mark);
      if (std::count(marks_.begin(), marks_.end(), mark) == 0) marks_.push_back(mark);
    }
  }
  for (const double least : as_stored("valid_min")) valid_.least = least;
  for (const double most : as_stored("valid_max")) valid_.most = most;
  if (const std::vector<double> range = as_stored("valid_range"); range.size() == 2)
    valid_ = {range[0], range[1]};
}

/// Also notes the marks of the dataset, and of any that it takes its elements from.
bool MissingValues::check_storage(hid_t dataset, int depth) {
  note_marks(dataset);
  const Handle space(H5Dget_space(dataset));
  if (H5Sget_simple_extent_type(space) == H5S_NULL) return false;
  const Shape shape = shape_of(space);
  check_shape(shape, "it");
  if (shape.count() == 0) return true;
  const Handle properties(H5Dget_create_plist(dataset));
  check_raw_files(dataset, properties, shape.count() * H5Tget_size(Handle(H5Dget_type(dataset))));
  const H5D_layout_t layout = H5Pget_layout(properties);
  if (layout == H5D_VIRTUAL) return check_sources(dataset, properties, depth);
  if (layout != H5D_CHUNKED) return H5Dget_storage_size(dataset) >= hsize_t(shape.count());
  // A writer may leave out the chunks that are all masked.
  const double fill = fill_value_of(properties);
  return has_all_chunks(dataset, properties, shape) ||
         (fill != 0 && is_masked(fill) && H5Dget_storage_size(dataset) > 0);
}

bool MissingValues::check_sources(hid_t dataset, hid_t properties, int depth) {
  constexpr int most_levels = 16;
  if (depth == most_levels) fail(ErrorCode::io, "its sources refer to each other");
  std::size_t count = 0;
  check(H5Pget_virtual_count(properties, &count));
  hssize_t uncovered = H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset)));
  for (std::size_t k = 0; k < count; ++k) {
    const hssize_t covered = H5Sget_select_npoints(Handle(H5Pget_virtual_vspace(properties, k)));
    const std::string file = text_from([&](char* to, std::size_t size) {
      return H5Pget_virtual_filename(properties, k, to, size);
    });
    const std::string path = text_from([&](char* to, std::size_t size) {
      return H5Pget_virtual_dsetname(properties, k, to, size);
    });
    // An unlimited selection grows with the sources that there are, whose names may be a pattern.
    uncovered = covered < 0 ? 0 : uncovered - covered;
    if ((file + path).find("%b") != std::string::npos) continue;
    const bool is_whole =
        with_context([&] { return check_storage(open_source(dataset, file, path), depth + 1); },
                     [&] { return concat("cannot read its source ", file, ":", path); });
    if (!is_whole) return false;
  }
  return uncovered <= 0 || is_masked(fill_value_of(properties));
}

}  // namespace talweg::detail::hdf5
