#include "checkpoint/hdf5_arrays.hpp"
#include "checkpoint/hdf5_layout.hpp"

namespace talweg::detail {
namespace hdf5 {

Handle access_properties([[maybe_unused]] bool unlocked) {
  Handle properties(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_fapl_sec2(properties));
  // Turn off the buffering of small writes, so that closing a dataset writes nothing and cannot
  // fail.
  check(H5Pset_sieve_buf_size(properties, 0));
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
  // Locking is unnecessary, because a file is never changed under its final name. Many cluster file
  // systems also do not support locks.
  if (unlocked) check(H5Pset_file_locking(properties, false, true));
#endif
  return properties;
}

bool uses_mpi_io([[maybe_unused]] hid_t object) {
#ifdef H5_HAVE_PARALLEL
  // H5Fget_mpi_atomicity succeeds only for a file that is open through MPI-IO. Asking for the
  // driver instead would duplicate the file's communicator, which is collective.
  hbool_t is_atomic = false;
  return H5Fget_mpi_atomicity(Handle(H5Iget_file_id(object)), &is_atomic) >= 0;
#else
  return false;
#endif
}

Handle open_to_read(const std::string& path) {
  try {
    return Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access_properties()));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unavailable) throw;
    // If the caller has the file open too, HDF5 requires the same locking settings for both, so try
    // again with HDF5's default settings.
    return Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access_properties(false)));
  }
}

}  // namespace hdf5

namespace {

using hdf5::check;
using hdf5::Handle;

bool is_group_or_file(hid_t id) {
  const H5I_type_t kind = H5Iis_valid(id) > 0 ? H5Iget_type(id) : H5I_BADID;
  return kind == H5I_GROUP || kind == H5I_FILE;
}

/// Returns the name of the file that contains `object` if the file is open through MPI-IO, and
/// otherwise an empty string.
std::string name_if_shared(hid_t object) {
  if (!is_group_or_file(object) || !hdf5::uses_mpi_io(object)) return "";
  return hdf5::text_from([&](char* to, std::size_t size) { return H5Fget_name(object, to, size); });
}

class Hdf5File final : public hdf5::Arrays<File> {
 public:
  using Arrays::Arrays;

  void create_arrays(Contents& contents) override { hdf5::create_layout(root_, contents); }
  void finish(const Contents& contents) override { hdf5::finish_layout(root_, contents); }
  Contents read_contents() override { return hdf5::read_layout(root_); }

  void select(const ArrayName& name, const StoredArray& array) override {
    dataset_ = hdf5::open_array(root_, name, array);
    first_ = std::max<std::int64_t>(array.packed_at, 0);
    type_ = array.type;
  }
};

}  // namespace

std::unique_ptr<File> open_file(const std::string& path, Access access, std::int64_t alignment) {
  const auto open = [&] {
    if (access == Access::read) return hdf5::open_to_read(path);
    const Handle properties = hdf5::access_properties();
    // The 1.8 format is the first to checksum its own metadata, and every later HDF5 reads it.
    check(H5Pset_libver_bounds(properties, H5F_LIBVER_V18, H5F_LIBVER_V18));
    check(H5Pset_alignment(properties, 4 * alignment, alignment));
    return Handle(access == Access::create
                      ? H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, properties)
                      : H5Fopen(path.c_str(), H5F_ACC_RDWR, properties));
  };
  return std::make_unique<Hdf5File>(open, access != Access::read);
}

std::unique_ptr<File> open_group(std::int64_t group) {
  const auto open = [&] {
    if (!is_group_or_file(group))
      fail(ErrorCode::invalid_argument, "the identifier is not that of an open HDF5 group or file");
    return Handle(H5Gopen2(group, ".", H5P_DEFAULT));
  };
  return std::make_unique<Hdf5File>(open, false);
}

std::string shared_file_name(std::int64_t group) {
  const hdf5::Silence silence;
  return name_if_shared(group);
}

}  // namespace talweg::detail
