#include "command/formats/array_file.hpp"

#include "command/formats/axes.hpp"
#include "command/formats/headerless.hpp"
#include "command/formats/input_file.hpp"
#include "command/formats/npy.hpp"
#include "command/formats/text.hpp"

namespace talweg::command {
namespace {

std::string choose_dataset(Datasets& file, const std::string& preferred) {
  if (!preferred.empty() && file.has(preferred)) return preferred;
  const std::vector<std::string> all = file.paths();
  if (all.size() == 1) return all.front();
  std::vector<std::string> paths;
  for (const std::string& path : all) {
    if (file.has_reals(path)) paths.push_back(path);
  }
  if (paths.size() == 1) return paths.front();
  if (paths.empty()) refuse("it has no dataset of real numbers");
  refuse("it has ", paths.size(), " datasets, such as ", quote(paths[0]), " and ", quote(paths[1]),
         "; name one, as in FILE:", paths[0]);
}

void examine_hdf5(ArrayFile& array, const std::string& details, const Expectation& expected) {
  const std::unique_ptr<Datasets> file = open_datasets(array.paths.front(), Access::read);
  array.format = Format::hdf5;
  array.shares_file = true;
  array.dataset = details.empty() ? choose_dataset(*file, expected.dataset) : details;
  const DatasetInfo stored = file->describe(array.dataset);
  array.encoding = Encoding::of(stored.type, stored.shape);
  array.axes = stored.axes;
  array.valid = stored.valid;
}

void examine_npy(ArrayFile& array, const InputFile& file, const std::string& details) {
  if (!details.empty()) refuse("it has a header, so leave out ", quote(":" + details));
  const NpyHeader header = parse_npy_header(file.read(0, longest_npy_header), file.size());
  if (!header.has_reals)
    refuse("its elements are of the type ", quote(header.type), "; save float32 or float64");
  array.format = Format::npy;
  array.encoding = header.encoding;
  array.extents = {{0, {header.bytes, file.size()}}};
}

/// Returns false if the file has no header.
bool examine_header(ArrayFile& array, const std::string& details, const Expectation& expected) {
  const InputFile file(array.paths.front());
  const std::string ending = lower_case(fs::path(array.paths.front()).extension().string());
  if (file.starts_with(npy_mark) || ending == ".npy") {
    examine_npy(array, file, details);
  } else if (file.is_hdf5()) {
    examine_hdf5(array, details, expected);
  } else if (file.starts_with("CDF") && ending == ".nc") {
    refuse("it is in NetCDF's classic format; write NetCDF-4, or convert it with nccopy -k nc4");
  } else if (ending == ".h5" || ending == ".hdf5" || ending == ".nc") {
    refuse("it is too short, or not an HDF5 or NetCDF-4 file");
  } else if (ending == ".npz") {
    refuse("it is an archive; save the one array with numpy.save");
  } else {
    return false;
  }
  if (array.paths.size() > 1) refuse("only raw files and Fortran's records can be in parts");
  return true;
}

}  // namespace

ArrayFile examine(const Source& source, const Expectation& expected) {
  ArrayFile array;
  array.paths = source.files();
  if (!about(array.paths.front(),
             [&] { return examine_header(array, source.details, expected); })) {
    about(source.path, [&] { return is_text(source); })
        ? about(source.path, [&] { examine_text(array, source, expected); })
        : examine_headerless(array, source, expected);
  }
  if (expected.shape) about(source.path, [&] { conform(array, *expected.shape, expected.model); });
  return array;
}

ArrayFile moved_to(ArrayFile array, const std::string& folder) {
  for (std::string& path : array.paths) path = fs::path(folder) / fs::path(path).filename();
  return array;
}

void share(const Comm& comm, ArrayFile& array) {
  comm.broadcast(&array.format, sizeof array.format, 0);
  comm.broadcast(&array.encoding, sizeof array.encoding, 0);
  comm.broadcast(&array.shares_file, sizeof array.shares_file, 0);
  comm.broadcast(&array.valid, sizeof array.valid, 0);
  comm.broadcast(array.dataset, 0);
  comm.broadcast(array.extents, 0);
  comm.broadcast(array.values, 0);
  for (auto* texts : {&array.paths, &array.names, &array.headings}) share(comm, *texts);
}

}  // namespace talweg::command
