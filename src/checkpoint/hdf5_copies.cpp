// Makes the copy of an HDF5 file independent of other files.

#include "checkpoint/datasets.hpp"
#include "checkpoint/hdf5_arrays.hpp"
#include "checkpoint/mover.hpp"

namespace talweg::detail {
namespace hdf5 {
namespace {

/// The datasets whose elements are in other files, or in other datasets.
std::vector<std::string> datasets_stored_elsewhere(hid_t file) {
  std::vector<std::string> paths;
  for (const std::string& path : descendants(file)) {
    const Handle object(H5Oopen(file, path.c_str(), H5P_DEFAULT));
    if (H5Iget_type(object) != H5I_DATASET) continue;
    const Handle properties(H5Dget_create_plist(object));
    if (H5Pget_layout(properties) == H5D_VIRTUAL || H5Pget_external_count(properties) > 0)
      paths.push_back(path);
  }
  return paths;
}

void copy_attributes(hid_t from, hid_t to) {
  for (const std::string& name : attribute_names(from)) {
    const Handle old(H5Aopen(from, name.c_str(), H5P_DEFAULT));
    const Handle type(H5Aget_type(old));
    const Handle space(H5Aget_space(old));
    std::vector<std::byte> bytes((H5Sget_simple_extent_npoints(space) + 1) * H5Tget_size(type));
    check(H5Aread(old, type, bytes.data()));
    const Handle fresh(H5Acreate2(to, name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT));
    check(H5Awrite(fresh, type, bytes.data()));
    free_variable_lengths(type, space, bytes.data());
  }
}

/// Replaces a dataset of the copy by a plain one. The elements are read through the original,
/// because the names of the other files may count from its folder.
void store_inside(hid_t original, hid_t copy, const std::string& path) {
  const Handle source(H5Dopen2(original, path.c_str(), H5P_DEFAULT));
  const Handle type(H5Tcopy(Handle(H5Dget_type(source))));
  const Shape shape = shape_of(Handle(H5Dget_space(source)));
  const Handle plain(H5Dcreate_anon(copy, type, make_space(shape), H5P_DEFAULT, H5P_DEFAULT));
  const auto element = static_cast<std::int64_t>(H5Tget_size(type));
  const std::int64_t longest = divide_up(longest_transfer, element);
  std::vector<std::byte> buffer(std::min(longest, shape.count()) * element);
  for (std::int64_t begin = 0; begin < shape.count(); begin += longest) {
    const Interval run{begin, std::min(shape.count(), begin + longest)};
    transfer_run(H5Dread, source, type, run, buffer.data());
    transfer_run(H5Dwrite, plain, type, run, buffer.data());
    free_variable_lengths(type, make_space({run.size()}), buffer.data());
  }
  copy_attributes(Handle(H5Dopen2(copy, path.c_str(), H5P_DEFAULT)), plain);
  check(H5Ldelete(copy, path.c_str(), H5P_DEFAULT));
  check(H5Olink(plain, copy, path.c_str(), H5P_DEFAULT, H5P_DEFAULT));
}

class FileCopy final : public Arrays<ArrayIo> {
 public:
  using Arrays::Arrays;

  void select(const ArrayName&, const StoredArray&) override {}

  void take_in(hid_t original) {
    const Handle expanding(H5Pcreate(H5P_OBJECT_COPY));
    check(H5Pset_copy_object(expanding,
                             H5O_COPY_EXPAND_EXT_LINK_FLAG | H5O_COPY_EXPAND_SOFT_LINK_FLAG));
    for (const std::string& path : descendants(original, H5L_TYPE_EXTERNAL)) {
      if (H5Oexists_by_name(original, path.c_str(), H5P_DEFAULT) <= 0) continue;
      check(H5Ldelete(root_, path.c_str(), H5P_DEFAULT));
      check(H5Ocopy(original, path.c_str(), root_, path.c_str(), expanding, H5P_DEFAULT));
    }
    for (const std::string& path : datasets_stored_elsewhere(root_)) {
      with_context([&] { store_inside(original, root_, path); },
                   [&] { return concat("cannot copy the dataset ", quote(path)); });
    }
  }
};

}  // namespace
}  // namespace hdf5

void make_self_contained(const std::string& original, const std::string& copy) {
  using namespace hdf5;
  const Silence silence;
  const Handle from = open_to_read(original);
  if (descendants(from, H5L_TYPE_EXTERNAL).empty() && datasets_stored_elsewhere(from).empty())
    return;
  FileCopy to([&] { return Handle(H5Fopen(copy.c_str(), H5F_ACC_RDWR, access_properties())); },
              true);
  to.take_in(from);
  to.close();
}

}  // namespace talweg::detail
