#include "common/field_file.hpp"

#include <hdf5.h>

#include <filesystem>
#include <fstream>
#include <stdexcept>

namespace example {
namespace {

/// An HDF5 identifier that closes itself.
class Id {
 public:
  Id(hid_t id, const std::string& path) : id_(id) {
    if (id < 0) throw std::runtime_error("cannot write " + path);
  }
  Id(const Id&) = delete;
  Id& operator=(const Id&) = delete;
  ~Id() { H5Idec_ref(id_); }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

void write_window(const std::string& path, bool is_first, const Window& window,
                  const std::map<std::string, Field>& fields) {
  const auto pair = [](std::int64_t a, std::int64_t b) {
    return std::array{static_cast<hsize_t>(a), static_cast<hsize_t>(b)};
  };
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  const Id file(is_first ? H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT)
                         : H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT),
                path);
  const Id stored(H5Screate_simple(2, pair(window.points[0], window.points[1]).data(), nullptr),
                  path);
  const auto rows = static_cast<std::int64_t>(fields.begin()->second.extent(0));
  const auto columns = static_cast<std::int64_t>(fields.begin()->second.extent(1));
  const Id ghosted(H5Screate_simple(2, pair(rows, columns).data(), nullptr), path);
  const auto owned = pair(rows - 2, columns - 2);
  H5Sselect_hyperslab(stored, H5S_SELECT_SET, pair(window.first[0], window.first[1]).data(),
                      nullptr, owned.data(), nullptr);
  H5Sselect_hyperslab(ghosted, H5S_SELECT_SET, pair(1, 1).data(), nullptr, owned.data(), nullptr);
  for (const auto& [name, field] : fields) {
    const Id dataset(is_first ? H5Dcreate2(file, name.c_str(), H5T_IEEE_F64LE, stored, H5P_DEFAULT,
                                           H5P_DEFAULT, H5P_DEFAULT)
                              : H5Dopen2(file, name.c_str(), H5P_DEFAULT),
                     path);
    const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), field);
    if (H5Dwrite(dataset, H5T_NATIVE_DOUBLE, ghosted, stored, H5P_DEFAULT, host.data()) < 0 ||
        H5Fflush(file, H5F_SCOPE_LOCAL) < 0)
      throw std::runtime_error("cannot write " + path);
  }
}

void write_xdmf(const std::string& stem, const Window& window,
                const std::map<std::string, Field>& fields) {
  std::string data;
  for (const char c : std::filesystem::path(stem + ".h5").filename().string())
    data += c == '&' ? "&amp;" : c == '<' ? "&lt;" : std::string(1, c);
  const std::string dimensions =
      std::to_string(window.points[0]) + " " + std::to_string(window.points[1]);
  std::ofstream out(stem + ".xdmf");
  out << "<?xml version='1.0'?>\n<Xdmf Version='2.0'><Domain><Grid Name='grid'>\n"
      << "  <Topology TopologyType='2DCoRectMesh' Dimensions='" << dimensions << "'/>\n"
      << "  <Geometry GeometryType='ORIGIN_DXDY'>\n";
  for (const double item : {window.origin, window.spacing})
    out << "    <DataItem Format='XML' Dimensions='2'>" << item << " " << item << "</DataItem>\n";
  out << "  </Geometry>\n";
  for (const auto& [name, field] : fields) {
    out << "  <Attribute Name='" << name
        << "' Center='Node'><DataItem Format='HDF' Precision='8' Dimensions='" << dimensions << "'>"
        << data << ":/" << name << "</DataItem></Attribute>\n";
  }
  if (!(out << "</Grid></Domain></Xdmf>" << std::endl))
    throw std::runtime_error("cannot write " + stem + ".xdmf");
}

}  // namespace

void write_fields(const World& world, int owners, const Window& window, const std::string& stem,
                  const std::map<std::string, Field>& fields) {
  for (int turn = 0; turn < owners; ++turn) {
    world.together([&] {
      if (world.rank == turn) write_window(stem + ".h5", turn == 0, window, fields);
      if (world.rank == 0 && turn == 0) write_xdmf(stem, window, fields);
    });
  }
}

}  // namespace example
