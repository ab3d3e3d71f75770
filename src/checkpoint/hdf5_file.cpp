#include "checkpoint/file.hpp"
#include "checkpoint/hdf5.hpp"
#include "checkpoint/posix.hpp"
#include "core/hash.hpp"

namespace talweg::detail {
namespace {

using hdf5::check;
using hdf5::Handle;

/// A parameter's name as one link, so that "a" and "a/b" do not collide.
std::string link_name(const std::string& name) {
  if (name == ".") return "%2E";
  std::string link;
  for (const char c : name) link += c == '/' ? "%2F" : (c == '%' ? "%25" : std::string(1, c));
  return link;
}

std::int64_t contents_checksum(const Contents& contents) {
  return static_cast<std::int64_t>(Hash().text(serialize(contents)).value());
}

Handle access_properties() {
  Handle properties(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_fapl_sec2(properties));
  // Without a buffer for small writes, closing a dataset has nothing left to fail at.
  check(H5Pset_sieve_buf_size(properties, 0));
  // The 1.8 format is the first to checksum its own metadata, and every later HDF5 reads it.
  check(H5Pset_libver_bounds(properties, H5F_LIBVER_V18, H5F_LIBVER_V18));
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
  // A file is never changed under its final name, and many cluster file systems cannot lock.
  check(H5Pset_file_locking(properties, false, true));
#endif
  return properties;
}

class Hdf5File final : public File {
 public:
  Hdf5File(const std::string& path, bool create)
      : file_(create ? H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access_properties())
                     : H5Fopen(path.c_str(), H5F_ACC_RDONLY, access_properties())),
        unfinished_(create) {}

  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;

  /// If closing a file fails, as on a full disk, HDF5 crashes when the program ends. So an
  /// unfinished file, which is going to be removed, takes its last writes in memory.
  ~Hdf5File() override {
    void* descriptor = nullptr;
    if (unfinished_ && H5Fget_vfd_handle(file_, H5P_DEFAULT, &descriptor) >= 0) {
      divert_to_memory(*static_cast<int*>(descriptor));
      H5Fflush(file_, H5F_SCOPE_LOCAL);  // the first flush after a failed one may fail as well
    }
  }

  void create_arrays(const Contents& contents) override {
    const Handle parameters(H5Gcreate2(file_, "parameters", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    for (const auto& [parameter, record] : contents.parameters) {
      const Handle group(H5Gcreate2(parameters, link_name(parameter).c_str(), H5P_DEFAULT,
                                    H5P_DEFAULT, H5P_DEFAULT));
      hdf5::write_attribute(group, "name", parameter);
      for (const auto& [name, value] : record.attributes) hdf5::write_attribute(group, name, value);
      for (const auto& [name, array] : record.arrays) {
        const Handle dataset(H5Dcreate2(group, name.c_str(), hdf5::stored_type(array.type),
                                        hdf5::make_space(array.shape), H5P_DEFAULT, H5P_DEFAULT,
                                        H5P_DEFAULT));
      }
    }
  }

  void finish(const Contents& contents) override {
    for_arrays(contents, [&](const auto& parameter, const auto& name, const StoredArray& array) {
      select(parameter, name);
      hdf5::write_attribute(dataset_, "checksum", static_cast<std::int64_t>(array.checksum));
    });
    dataset_ = {};
    for (const auto& [name, value] : contents.root.attributes) {
      hdf5::write_attribute(file_, name, value);
    }
    hdf5::write_attribute(file_, "format", std::string("talweg"));
    hdf5::write_attribute(file_, "format_version", format_version);
    hdf5::write_attribute(file_, "checksum", contents_checksum(contents));
    check(H5Fflush(file_, H5F_SCOPE_LOCAL));
    unfinished_ = false;
    check(H5Fclose(file_.release()));
  }

  Contents read_contents() override {
    if (check(H5Aexists(file_, "format_version")) == 0) {
      fail(ErrorCode::checkpoint_damaged, "it is an HDF5 file, but not a Talweg checkpoint");
    }
    Contents contents{{hdf5::read_attributes(file_), {}}, {}};
    const auto version = contents.root.get<std::int64_t>("format_version");
    if (version > format_version) {
      fail(ErrorCode::checkpoint_mismatch, "it has format version ", version,
           ", and this Talweg reads up to ", format_version, "; use a newer Talweg");
    }
    const auto checksum = contents.root.get<std::int64_t>("checksum");
    for (const char* own : {"format", "format_version", "checksum"}) {
      contents.root.attributes.erase(own);
    }
    const Handle parameters(H5Gopen2(file_, "parameters", H5P_DEFAULT));
    for (const std::string& link : hdf5::members(parameters)) {
      Record record = read_record(Handle(H5Gopen2(parameters, link.c_str(), H5P_DEFAULT)));
      const std::string name = record.get<std::string>("name");
      record.attributes.erase("name");
      contents.parameters[name] = std::move(record);
    }
    if (contents_checksum(contents) != checksum) {
      fail(ErrorCode::checkpoint_damaged, "its names, options or counters fail their checksum");
    }
    return contents;
  }

  void select(const std::string& parameter, const std::string& array) override {
    const std::string path = concat("/parameters/", link_name(parameter), "/", array);
    dataset_ = Handle(H5Dopen2(file_, path.c_str(), H5P_DEFAULT));
  }

  void write(const Region& region, ScalarType type, const void* elements) override {
    check(H5Dwrite(dataset_, hdf5::memory_type(type), hdf5::make_space(region.extents),
                   selection(region), H5P_DEFAULT, elements));
  }

  void read(const Region& region, ScalarType type, void* elements) override {
    check(H5Dread(dataset_, hdf5::memory_type(type), hdf5::make_space(region.extents),
                  selection(region), H5P_DEFAULT, elements));
  }

 private:
  static Record read_record(hid_t group) {
    Record record{hdf5::read_attributes(group), {}};
    for (const std::string& name : hdf5::members(group)) {
      const Handle dataset(H5Dopen2(group, name.c_str(), H5P_DEFAULT));
      const Record own{hdf5::read_attributes(dataset), {}};
      StoredArray& array = record.arrays[name];
      array.type = hdf5::scalar_type(Handle(H5Dget_type(dataset)));
      array.shape = hdf5::shape_of(Handle(H5Dget_space(dataset)));
      array.checksum = static_cast<std::uint64_t>(own.get<std::int64_t>("checksum"));
    }
    return record;
  }

  Handle selection(const Region& region) const {
    Handle space(H5Dget_space(dataset_));
    if (region.extents.rank() == 0) return space;
    const std::vector<hsize_t> start(region.offset.begin(), region.offset.end());
    const std::vector<hsize_t> count(region.extents.begin(), region.extents.end());
    check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
    return space;
  }

  hdf5::Silence silence_;
  Handle file_;
  Handle dataset_;
  bool unfinished_;
};

}  // namespace

std::unique_ptr<File> create_file(const std::string& path) {
  return std::make_unique<Hdf5File>(path, true);
}

std::unique_ptr<File> open_file(const std::string& path) {
  return std::make_unique<Hdf5File>(path, false);
}

}  // namespace talweg::detail
