#pragma once

// What checkpoints and plain HDF5 files have in common: an open file, and runs of a dataset.

#include "checkpoint/file.hpp"
#include "checkpoint/hdf5.hpp"
#include "checkpoint/posix.hpp"

namespace talweg::detail::hdf5 {

Handle access_properties(bool unlocked = true);
Handle open_to_read(const std::string& path);
bool uses_mpi_io(hid_t object);

/// Calls H5Dread or H5Dwrite for a run of a dataset's elements, which are of `type` in memory.
template <class Call>
void transfer_run(Call* call, hid_t dataset, hid_t type, Interval run, void* elements) {
  const Handle space(H5Dget_space(dataset));
  for (const auto& [offset, extents] : split_range(shape_of(space), run.begin, run.end)) {
    const std::vector<hsize_t> start(offset.begin(), offset.end());
    const std::vector<hsize_t> count(extents.begin(), extents.end());
    if (!count.empty())
      check(
          H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
    check(call(dataset, type, make_space(extents), space, H5P_DEFAULT, elements));
    elements = static_cast<std::byte*>(elements) + extents.count() * H5Tget_size(type);
  }
}

/// Implements all of ArrayIo but `select`, for an interface that is derived from it.
template <class Interface>
class Arrays : public Interface {
 public:
  /// `open` returns the Handle of a file or a group. `writes_alone` says that this process has
  /// opened the file itself for writing, without MPI-IO.
  template <class Open>
  Arrays(const Open& open, bool writes_alone)
      : root_(open()), is_shared_(uses_mpi_io(root_)), unfinished_(writes_alone) {}

  Arrays(const Arrays&) = delete;
  Arrays& operator=(const Arrays&) = delete;

  /// If closing a file fails, as on a full disk, HDF5 crashes when the program ends. An unfinished
  /// file is going to be removed anyway, so its last writes are redirected to memory.
  ~Arrays() override {
    void* descriptor = nullptr;
    if (unfinished_ && H5Fget_vfd_handle(root_, H5P_DEFAULT, &descriptor) >= 0) {
      divert_to_memory(*static_cast<int*>(descriptor));
      H5Fflush(root_, H5F_SCOPE_LOCAL);  // the first flush after a failed one may fail as well
    }
  }

  bool is_shared() const override { return is_shared_; }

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

  void write(Interval run, const void* elements) override {
    transfer(H5Dwrite, run, const_cast<void*>(elements));
  }

  void read(Interval run, void* elements) override { transfer(H5Dread, run, elements); }

 protected:
  Silence silence_;
  Handle root_;
  Handle dataset_;
  std::int64_t first_ = 0;  ///< where the selected array starts in its dataset
  ScalarType type_ = ScalarType::none;

 private:
  template <class Call>
  void transfer(Call* call, Interval run, void* elements) const {
    transfer_run(call, dataset_, memory_type(type_), {first_ + run.begin, first_ + run.end},
                 elements);
  }

  bool is_shared_, unfinished_;
};

}  // namespace talweg::detail::hdf5
