#include "checkpoint/hdf5_layout.hpp"

#include "core/hash.hpp"

namespace talweg::detail::hdf5 {
namespace {

/// Escapes a name so that it is a single HDF5 link and not a path. Otherwise "a" and "a/b" would
/// collide.
std::string link_name(std::string_view name) {
  if (name == ".") return "%2E";
  std::string link;
  for (const char c : name) link += c == '/' ? "%2F" : (c == '%' ? "%25" : std::string(1, c));
  return link;
}

std::int64_t contents_checksum(const Contents& contents) {
  return static_cast<std::int64_t>(Hash().text(serialize(contents)).value());
}

Handle create_group(hid_t parent, const std::string& name) {
  return Handle(H5Gcreate2(parent, name.c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
}

Handle open_group(hid_t parent, const std::string& name) {
  return Handle(H5Gopen2(parent, name.c_str(), H5P_DEFAULT));
}

/// Removes an attribute from a record, and returns its value.
template <class T>
T extract(Record& record, const std::string& name) {
  T value = record.get<T>(name);
  record.attributes.erase(name);
  return value;
}

/// Reads the metadata of a group's arrays. Each array is keyed by its link name, or with
/// `are_extras` by its attribute `name`.
std::map<std::string, StoredArray> read_arrays(hid_t group, bool are_extras) {
  std::map<std::string, StoredArray> arrays;
  for (const std::string& link : members(group)) {
    const Handle dataset(H5Dopen2(group, link.c_str(), H5P_DEFAULT));
    const Record own{read_attributes(dataset), {}};
    StoredArray& array = arrays[are_extras ? own.get<std::string>("name") : link];
    array.type = scalar_type(Handle(H5Dget_type(dataset)));
    array.shape = shape_of(Handle(H5Dget_space(dataset)));
    array.checksum = static_cast<std::uint64_t>(own.get<std::int64_t>("checksum"));
    double bytes = static_cast<double>(size_of(array.type));
    for (const std::int64_t extent : array.shape)
      bytes *= extent < 0 ? 1e300 : static_cast<double>(extent);
    const bool is_packed = H5Pget_layout(Handle(H5Dget_create_plist(dataset))) == H5D_CHUNKED;
    const double room = is_packed ? 0x1p62 : static_cast<double>(H5Dget_storage_size(dataset));
    if (array.type == ScalarType::none || !array.shape.valid() || !(bytes <= room))
      fail(ErrorCode::checkpoint_damaged, "array ", quote(link), " has an impossible type or size");
  }
  return arrays;
}

}  // namespace

void create_layout(hid_t root, const Contents& contents) {
  H5G_info_t info{};
  check(H5Gget_info(root, &info));
  if (info.nlinks > 0) fail(ErrorCode::invalid_argument, "the group is not empty; pass a new one");
  for (const char* name :
       {"checksum", "format", "format_version", "options", "period_weights", "step"}) {
    if (check(H5Aexists(root, name)) > 0)
      fail(ErrorCode::invalid_argument, "the group has an attribute ", quote(name),
           ", and a checkpoint needs that name; pass a new group");
  }
  // Allocate each array's space at creation, so that writing its elements changes no metadata.
  const Handle properties(H5Pcreate(H5P_DATASET_CREATE));
  check(H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY));
  check(H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER));
  const auto create = [&](hid_t group, const std::string& name, const StoredArray& array) {
    return Handle(H5Dcreate2(group, link_name(name).c_str(), stored_type(array.type),
                             make_space(array.shape), H5P_DEFAULT, properties, H5P_DEFAULT));
  };
  const Handle extras = create_group(root, "extras");
  for (const auto& [name, array] : contents.root.arrays)
    write_attribute(create(extras, name, array), "name", name);
  for_groups(contents, [&](const char* title, const std::map<std::string, Record>& records) {
    const Handle parent = create_group(root, title);
    for (const auto& [owner, record] : records) {
      const Handle group = create_group(parent, link_name(owner));
      write_attribute(group, "name", owner);
      for (const auto& [name, value] : record.attributes) write_attribute(group, name, value);
      for (const auto& [name, array] : record.arrays) create(group, name, array);
    }
  });
}

void finish_layout(hid_t root, const Contents& contents) {
  for_arrays(contents, [&](const ArrayName& name, const StoredArray& array) {
    write_attribute(open_array(root, name), "checksum", static_cast<std::int64_t>(array.checksum));
  });
  for (const auto& [name, value] : contents.root.attributes) write_attribute(root, name, value);
  write_attribute(root, "checksum", contents_checksum(contents));
  write_attribute(root, "format", std::string("talweg"));
  write_attribute(root, "format_version", format_version);
}

Contents read_layout(hid_t root) {
  if (check(H5Aexists(root, "format_version")) == 0)
    fail(ErrorCode::checkpoint_damaged, "it is HDF5, but not a Talweg checkpoint");
  Contents contents;
  // Read only Talweg's own attributes of the root, because the caller may have added others of any
  // type.
  const auto fetch = [&](const std::string& name) {
    if (check(H5Aexists(root, name.c_str())) > 0)
      contents.root.attributes[name] = read_attribute(root, name);
  };
  fetch("format_version");
  const auto version = extract<std::int64_t>(contents.root, "format_version");
  if (version > format_version) {
    fail(ErrorCode::checkpoint_mismatch, "it has format version ", version,
         ", and this Talweg reads up to ", format_version, "; use a newer Talweg");
  }
  for (const char* name : {"checksum", "step", "options", "period_weights"}) fetch(name);
  const auto checksum = extract<std::int64_t>(contents.root, "checksum");
  contents.root.arrays = read_arrays(open_group(root, "extras"), true);
  for_groups(contents, [&](const char* title, std::map<std::string, Record>& records) {
    const Handle parent = open_group(root, title);
    for (const std::string& link : members(parent)) {
      const Handle group = open_group(parent, link);
      Record record{read_attributes(group), read_arrays(group, false)};
      const auto name = extract<std::string>(record, "name");
      records[name] = std::move(record);
    }
  });
  if (contents_checksum(contents) != checksum)
    fail(ErrorCode::checkpoint_damaged, "its names, options or counters fail their checksum");
  return contents;
}

Handle open_array(hid_t root, const ArrayName& name) {
  const std::string path =
      concat(name.group, "/", link_name(name.record), "/", link_name(name.array));
  return Handle(H5Dopen2(root, path.c_str(), H5P_DEFAULT));
}

}  // namespace talweg::detail::hdf5
