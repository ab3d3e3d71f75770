#include <algorithm>
#include <cmath>

#include "checkpoint/datasets.hpp"
#include "checkpoint/hdf5_arrays.hpp"

namespace talweg::detail {
namespace hdf5 {
namespace {

/// Whether the writer has stored all elements. HDF5 would read the others as zeros.
bool is_written(hid_t dataset, const Shape& shape) {
  const Handle properties(H5Dget_create_plist(dataset));
  const H5D_layout_t layout = H5Pget_layout(properties);
  if (shape.count() == 0 || layout == H5D_VIRTUAL) return true;
#if H5_VERSION_GE(1, 10, 5)
  if (layout == H5D_CHUNKED) {
    std::vector<hsize_t> chunk(shape.rank());
    check(H5Pget_chunk(properties, shape.rank(), chunk.data()));
    hsize_t needed = 1;
    for (int axis = 0; axis < shape.rank(); ++axis)
      needed *= divide_up(shape[axis], std::max<std::int64_t>(chunk[axis], 1));
    hsize_t stored = 0;
    check(H5Dget_num_chunks(dataset, Handle(H5Dget_space(dataset)), &stored));
    return stored >= needed;
  }
#endif
  return H5Dget_storage_size(dataset) >= (layout == H5D_CHUNKED ? 1 : hsize_t(shape.count()));
}

/// The number that stands for a missing element, or NaN. NetCDF's default for it is 9.97e36.
double missing_value(hid_t dataset) {
  const Handle properties(H5Dget_create_plist(dataset));
  double fill = 0;
  const bool is_set = H5Pget_fill_value(properties, H5T_NATIVE_DOUBLE, &fill) >= 0 && fill != 0;
  const bool marks = std::abs(fill) >= 1e30 || check(H5Aexists(dataset, "_FillValue")) > 0;
  return is_set && marks ? fill : std::nan("");
}

class PlainFile final : public Arrays<Datasets> {
 public:
  using Arrays::Arrays;

  bool is_checkpoint() override {
    const auto attributes = read_attributes(root_);
    const auto format = attributes.find("format");
    return format != attributes.end() && format->second == Attribute("talweg");
  }

  std::vector<std::string> paths() override {
    std::vector<std::string> found;
    for (const std::string& path : descendants(root_)) {
      const Handle object(H5Oopen(root_, path.c_str(), H5P_DEFAULT));
      if (H5Iget_type(object) != H5I_DATASET) continue;
      if (read_attributes(object)["CLASS"] != Attribute("DIMENSION_SCALE")) found.push_back(path);
    }
    return found;
  }

  bool has_reals(const std::string& path) override {
    return H5Tget_class(Handle(H5Dget_type(open(path)))) == H5T_FLOAT;
  }

  StoredArray describe(const std::string& path) override {
    const std::string what = concat("the dataset ", quote(path));
    if (!has_reals(path)) fail(ErrorCode::invalid_argument, what, " does not hold real numbers");
    const Handle dataset = open(path);
    const Handle space(H5Dget_space(dataset));
    StoredArray array;
    array.shape = shape_of(space);
    check_shape(array.shape, what);
    if (H5Sget_simple_extent_type(space) == H5S_NULL || !is_written(dataset, array.shape))
      fail(ErrorCode::io, what, " has not been written in full");
    for (const char* name : {"scale_factor", "add_offset"}) {
      if (check(H5Aexists(dataset, name)) > 0)
        fail(ErrorCode::invalid_argument, what, " has the attribute ", name, "; store it unscaled");
    }
    const bool is_narrow = H5Tget_size(Handle(H5Dget_type(dataset))) <= sizeof(float);
    array.type = is_narrow ? ScalarType::float32 : ScalarType::float64;
    return array;
  }

  void create(const std::string& path, const StoredArray& array) override {
    const Handle links(H5Pcreate(H5P_LINK_CREATE));
    check(H5Pset_create_intermediate_group(links, 1));
    dataset_ = Handle(H5Dcreate2(root_, path.c_str(), stored_type(array.type),
                                 make_space(array.shape), links, H5P_DEFAULT, H5P_DEFAULT));
  }

  void select(const ArrayName& name, const StoredArray& array) override {
    path_ = name.array;
    dataset_ = open(path_);
    type_ = array.type;
    missing_ = missing_value(dataset_);
  }

  void read(Interval run, void* elements) override {
    Arrays::read(run, elements);
    const bool has_gaps = !std::isnan(missing_) && with_real_type(type_, [&](auto zero) {
      using T = decltype(zero);
      return std::count(static_cast<T*>(elements), static_cast<T*>(elements) + run.size(),
                        static_cast<T>(missing_)) > 0;
    });
    if (has_gaps) {
      fail(ErrorCode::io, "the dataset ", quote(path_),
           " has missing elements, which hold its fill value ", missing_);
    }
  }

 private:
  Handle open(const std::string& path) {
    // A run cuts through many compressed chunks, and the next run needs the same ones.
    constexpr std::size_t cached_bytes = 1 << 28;
    constexpr std::size_t slots = 10007;
    const Handle properties(H5Pcreate(H5P_DATASET_ACCESS));
    check(H5Pset_chunk_cache(properties, slots, cached_bytes, 1));
    const hid_t dataset = H5Dopen2(root_, path.c_str(), properties);
    if (dataset >= 0) return Handle(dataset);
    const std::vector<std::string> all = paths();
    const std::string_view near = closest(path, {all.begin(), all.end()});
    fail(ErrorCode::checkpoint_mismatch, "it has no dataset ", quote(path),
         near.empty() ? "" : concat("; did you mean ", quote(near), "?"));
  }

  std::string path_;
  double missing_ = 0;
};

}  // namespace
}  // namespace hdf5

std::unique_ptr<Datasets> open_datasets(const std::string& path, Access access) {
  const auto open = [&] {
    if (access == Access::read) return hdf5::open_to_read(path);
    const hdf5::Handle properties = hdf5::access_properties();
    return hdf5::Handle(access == Access::create
                            ? H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, properties)
                            : H5Fopen(path.c_str(), H5F_ACC_RDWR, properties));
  };
  return std::make_unique<hdf5::PlainFile>(open, access != Access::read);
}

}  // namespace talweg::detail
