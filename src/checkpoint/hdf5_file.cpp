#include "checkpoint/file.hpp"
#include "checkpoint/hdf5.hpp"
#include "checkpoint/hdf5_layout.hpp"
#include "checkpoint/posix.hpp"

namespace talweg::detail {
namespace {

using hdf5::check;
using hdf5::Handle;

Handle access_properties([[maybe_unused]] bool unlocked = true) {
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

bool is_group_or_file(hid_t id) {
  const H5I_type_t kind = H5Iis_valid(id) > 0 ? H5Iget_type(id) : H5I_BADID;
  return kind == H5I_GROUP || kind == H5I_FILE;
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

/// Returns the name of the file that contains `object` if the file is open through MPI-IO, and
/// otherwise an empty string.
std::string name_if_shared(hid_t object) {
  if (!is_group_or_file(object) || !uses_mpi_io(object)) return "";
  std::string name(static_cast<std::size_t>(check(H5Fget_name(object, nullptr, 0))) + 1, '\0');
  check(H5Fget_name(object, name.data(), name.size()));
  return name;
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

class Hdf5File final : public File {
 public:
  /// `open` returns the Handle of a file or a group. `writes_alone` says that this process has
  /// opened the file itself for writing, without MPI-IO.
  template <class Open>
  Hdf5File(const Open& open, bool writes_alone)
      : root_(open()), is_shared_(uses_mpi_io(root_)), unfinished_(writes_alone) {}

  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;

  /// If closing a file fails, as on a full disk, HDF5 crashes when the program ends. An unfinished
  /// file is going to be removed anyway, so its last writes are redirected to memory.
  ~Hdf5File() override {
    void* descriptor = nullptr;
    if (unfinished_ && H5Fget_vfd_handle(root_, H5P_DEFAULT, &descriptor) >= 0) {
      divert_to_memory(*static_cast<int*>(descriptor));
      H5Fflush(root_, H5F_SCOPE_LOCAL);  // the first flush after a failed one may fail as well
    }
  }

  bool is_shared() const override { return is_shared_; }
  void create_arrays(Contents& contents) override { hdf5::create_layout(root_, contents); }
  void finish(const Contents& contents) override { hdf5::finish_layout(root_, contents); }
  Contents read_contents() override { return hdf5::read_layout(root_); }

  void close() override {
    dataset_ = {};
    try {
      check(H5Fflush(root_, H5F_SCOPE_LOCAL));
    } catch (const Error&) {
      // Closing a shared file is collective, and the other ranks are waiting in that call.
      if (is_shared_) H5Idec_ref(root_.release());
      throw;
    }
    unfinished_ = false;
    check(H5Idec_ref(root_.release()));
  }

  void select(const ArrayName& name, const StoredArray& array) override {
    dataset_ = hdf5::open_array(root_, name, array);
    first_ = std::max<std::int64_t>(array.packed_at, 0);
    type_ = array.type;
  }

  void write(Interval run, const void* elements) override {
    transfer(H5Dwrite, run, const_cast<void*>(elements));
  }

  void read(Interval run, void* elements) override { transfer(H5Dread, run, elements); }

 private:
  template <class Call>
  void transfer(Call* call, Interval run, void* elements) const {
    const Handle space(H5Dget_space(dataset_));
    for (const auto& [offset, extents] :
         split_range(hdf5::shape_of(space), first_ + run.begin, first_ + run.end)) {
      const std::vector<hsize_t> start(offset.begin(), offset.end());
      const std::vector<hsize_t> count(extents.begin(), extents.end());
      if (!count.empty())
        check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, count.data(),
                                  nullptr));
      check(call(dataset_, hdf5::memory_type(type_), hdf5::make_space(extents), space, H5P_DEFAULT,
                 elements));
      elements = advance(elements, type_, extents.count());
    }
  }

  hdf5::Silence silence_;
  Handle root_;
  Handle dataset_;
  std::int64_t first_ = 0;  ///< where the selected array starts in its dataset
  ScalarType type_ = ScalarType::none;
  bool is_shared_, unfinished_;
};

}  // namespace

std::unique_ptr<File> open_file(const std::string& path, Access access, std::int64_t alignment) {
  const auto open = [&] {
    if (access == Access::read) return open_to_read(path);
    const Handle properties = access_properties();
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
