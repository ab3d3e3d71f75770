#include <algorithm>
#include <cmath>
#include <set>

#include "checkpoint/datasets.hpp"
#include "checkpoint/hdf5_arrays.hpp"
#include "checkpoint/hdf5_missing.hpp"
#include "core/narrowing.hpp"

namespace talweg::detail {
namespace hdf5 {
namespace {

/// Reads an attribute that has an element of variable length for each axis, and visits those.
template <class Element, class Visit>
void for_axes(hid_t dataset, const char* name, std::size_t rank, const Visit& visit) {
  if (check(H5Aexists(dataset, name)) == 0) return;
  const Handle attribute(H5Aopen(dataset, name, H5P_DEFAULT));
  const Handle space(H5Aget_space(attribute));
  const Handle type(H5Aget_type(attribute));
  const bool fits = std::is_same_v<Element, hvl_t>
                        ? H5Tget_class(type) == H5T_VLEN &&
                              H5Tequal(Handle(H5Tget_super(type)), H5T_STD_REF_OBJ) > 0
                        : H5Tis_variable_str(type) > 0;
  if (!fits || H5Sget_simple_extent_npoints(space) != static_cast<hssize_t>(rank)) return;
  std::vector<Element> elements(rank);
  check(H5Aread(attribute, type, elements.data()));
  for (std::size_t axis = 0; axis < rank; ++axis) visit(axis, elements[axis]);
  free_variable_lengths(type, space, elements.data());
}

void read_ends(hid_t coordinates, Axis& axis) {
  const Shape shape = shape_of(Handle(H5Dget_space(coordinates)));
  const H5T_class_t kind = H5Tget_class(Handle(H5Dget_type(coordinates)));
  if (shape.rank() != 1 || shape[0] < 2 || (kind != H5T_FLOAT && kind != H5T_INTEGER)) return;
  transfer_run(H5Dread, coordinates, H5T_NATIVE_DOUBLE, {0, 1}, &axis.first);
  transfer_run(H5Dread, coordinates, H5T_NATIVE_DOUBLE, {shape[0] - 1, shape[0]}, &axis.last);
}

/// NetCDF's dimensions are datasets that an axis refers to. HDF5 also has plain labels.
std::vector<Axis> axes_of(hid_t dataset, const Shape& shape) {
  std::vector<Axis> axes;
  for (const std::int64_t extent : shape) axes.push_back({"", extent});
  const std::size_t rank = axes.size();
  for_axes<hvl_t>(dataset, "DIMENSION_LIST", rank, [&](std::size_t axis, const hvl_t& scales) {
    const hid_t id =
        scales.len > 0 ? H5Rdereference2(dataset, H5P_DEFAULT, H5R_OBJECT, scales.p) : -1;
    if (id < 0) return;
    const Handle scale(id);
    if (H5Iget_type(scale) != H5I_DATASET) return;
    const std::string path =
        text_from([&](char* to, std::size_t size) { return H5Iget_name(scale, to, size); });
    axes[axis].name = path.substr(path.rfind('/') + 1);
    read_ends(scale, axes[axis]);
  });
  for_axes<char*>(dataset, "DIMENSION_LABELS", rank, [&](std::size_t axis, const char* label) {
    if (label != nullptr && *label != '\0') axes[axis].name = label;
  });
  return axes;
}

bool holds_coordinates(hid_t dataset) {
  return read_attributes(dataset)["CLASS"] == Attribute("DIMENSION_SCALE");
}

/// See Datasets::paths. Links may form a cycle, so it follows only so many in a row.
std::vector<std::string> datasets_in(hid_t group, int links_to_follow = 2) {
  std::vector<std::string> found;
  std::set<std::string> cell_bounds;
  const auto consider = [&](const std::string& path, hid_t object) {
    if (H5Iget_type(object) != H5I_DATASET) return;
    if (!holds_coordinates(object)) return found.push_back(path);
    auto attributes = read_attributes(object);
    if (const auto* name = std::get_if<std::string>(&attributes["bounds"]))
      cell_bounds.insert(path.substr(0, path.rfind('/') + 1) + *name);
  };
  for (const std::string& path : descendants(group))
    consider(path, Handle(H5Oopen(group, path.c_str(), H5P_DEFAULT)));
  for (const std::string& path : descendants(group, H5L_TYPE_EXTERNAL)) {
    const hid_t id = links_to_follow > 0 ? H5Oopen(group, path.c_str(), H5P_DEFAULT) : -1;
    if (id < 0) {
      found.push_back(path);
      continue;
    }
    const Handle object(id);
    consider(path, object);
    if (H5Iget_type(object) != H5I_GROUP) continue;
    for (const std::string& inner : datasets_in(object, links_to_follow - 1))
      found.push_back(concat(path, "/", inner));
  }
  const auto is_bounds = [&](const std::string& path) { return cell_bounds.count(path) > 0; };
  found.erase(std::remove_if(found.begin(), found.end(), is_bounds), found.end());
  return found;
}

class PlainFile final : public Arrays<Datasets> {
 public:
  template <class Open>
  PlainFile(const Open& open_root, Access access, OnMissing on_missing)
      : Arrays(open_root, access != Access::read),
        is_writing_(access != Access::read),
        on_missing_(on_missing) {}

  bool is_checkpoint() override {
    const auto attributes = read_attributes(root_);
    const auto format = attributes.find("format");
    return format != attributes.end() && format->second == Attribute("talweg");
  }

  std::vector<std::string> paths() override { return datasets_in(root_); }

  bool has(const std::string& path) override {
    if (H5Lexists(root_, path.c_str(), H5P_DEFAULT) <= 0) return false;
    const hid_t id = H5Oopen(root_, path.c_str(), H5P_DEFAULT);
    if (id < 0) return true;
    const Handle object(id);
    return H5Iget_type(object) == H5I_DATASET && !holds_coordinates(object);
  }

  bool has_reals(const std::string& path) override {
    return H5Tget_class(Handle(H5Dget_type(open(path)))) == H5T_FLOAT;
  }

  DatasetInfo describe(const std::string& path) override {
    std::string what = concat("the dataset ", quote(path));
    const Handle dataset = open(path);
    for (const auto& [name, neutral] :
         {std::pair{"scale_factor", 1.0}, std::pair{"add_offset", 0.0}}) {
      if (check(H5Aexists(dataset, name)) > 0 && numbers_in(dataset, name) != std::vector{neutral})
        fail(ErrorCode::invalid_argument, what, " has the attribute ", name, "; store it unscaled");
    }
    if (!has_reals(path)) fail(ErrorCode::invalid_argument, what, " does not hold real numbers");
    const MissingValues missing =
        with_context([&] { return MissingValues(dataset); }, [&] { return what; });
    if (!missing.is_written()) fail(ErrorCode::io, what, " has not been written in full");
    const Shape shape = shape_of(Handle(H5Dget_space(dataset)));
    return {type_of(dataset), shape, axes_of(dataset, shape), missing.valid()};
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
    if (!is_writing_) missing_ = MissingValues(dataset_);
  }

  /// Marks are recognised before any rounding.
  void read(Interval run, void* elements) override {
    const bool narrows = size_of(type_of(dataset_)) > size_of(type_);
    wide_.resize(narrows ? run.size() : 0);
    narrows ? transfer_run(H5Dread, dataset_, H5T_NATIVE_DOUBLE, run, wide_.data())
            : Arrays::read(run, elements);
    with_real_type(type_, [&](auto zero) {
      using T = decltype(zero);
      T* const to = static_cast<T*>(elements);
      for (std::int64_t i = 0; i < run.size(); ++i) to[i] = take<T>(narrows ? wide_[i] : to[i]);
    });
  }

 private:
  static ScalarType type_of(hid_t dataset) {
    const bool is_narrow = H5Tget_size(Handle(H5Dget_type(dataset))) <= sizeof(float);
    return is_narrow ? ScalarType::float32 : ScalarType::float64;
  }

  template <class T>
  T take(double value) const {
    const bool is_masked = missing_.is_masked(value);
    const bool is_refused = is_masked
                                ? on_missing_ == OnMissing::refuse && !std::isnan(value)
                                : on_missing_ != OnMissing::keep && missing_.is_ambiguous(value);
    if (is_refused) refuse_element(value, is_masked);
    return on_missing_ == OnMissing::flag ? T(is_masked) : narrowed<T>(value);
  }

  [[noreturn]] void refuse_element(double value, bool is_masked) const {
    fail(ErrorCode::io, "the dataset ", quote(path_), " has missing elements, which hold ",
         is_masked ? "" : "its fill value ", value,
         is_masked ? ""
                   : ". If they are a mask, give the dataset the attribute _FillValue, and if they "
                     "are data, write it without a fill value");
  }

  Handle open(const std::string& path) {
    // A run cuts through many compressed chunks, and the next run needs the same ones.
    constexpr std::size_t cached_bytes = 1 << 28;
    constexpr std::size_t slots = 10007;
    const Handle properties(H5Pcreate(H5P_DATASET_ACCESS));
    check(H5Pset_chunk_cache(properties, slots, cached_bytes, 1));
    const hid_t dataset = H5Dopen2(root_, path.c_str(), properties);
    if (dataset >= 0) return Handle(dataset);
    if (has(path)) fail(ErrorCode::io, "its link ", quote(path), " leads to no dataset");
    const std::vector<std::string> all = paths();
    const std::string_view near = closest(path, {all.begin(), all.end()});
    fail(ErrorCode::checkpoint_mismatch, "it has no dataset ", quote(path),
         near.empty() ? "" : concat("; did you mean ", quote(near), "?"));
  }

  bool is_writing_;
  OnMissing on_missing_;
  std::string path_;
  MissingValues missing_;
  std::vector<double> wide_;
};

}  // namespace
}  // namespace hdf5

std::unique_ptr<Datasets> open_datasets(const std::string& path, Access access,
                                        OnMissing on_missing) {
  const auto open = [&] {
    if (access == Access::read) return hdf5::open_to_read(path);
    const hdf5::Handle properties = hdf5::access_properties();
    return hdf5::Handle(access == Access::create
                            ? H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, properties)
                            : H5Fopen(path.c_str(), H5F_ACC_RDWR, properties));
  };
  return std::make_unique<hdf5::PlainFile>(open, access, on_missing);
}

}  // namespace talweg::detail
