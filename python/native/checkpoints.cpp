// Folders of checkpoints, and a checkpoint's contents as dictionaries.

#include "checkpoint/checkpoint.hpp"
#include "checkpoint/folder.hpp"
#include "persistence/stored_arrays.hpp"
#include "plain_class.hpp"

namespace talweg::python {
namespace {

using Dictionary = nb::typed<nb::dict, nb::str, nb::any>;

struct Folder {
  detail::AnchoredPath path;
  std::optional<Checkpoints> open;
};

template <class Result>
auto with_folder(Result (Checkpoints::*call)(Optimizer&)) {
  return [call](Folder& self, Guarded& optimizer) {
    return optimizer.change([&](Optimizer& opt) {
      if (!self.open) detail::fail(ErrorCode::invalid_argument, "these checkpoints are closed");
      return (*self.open.*call)(opt);
    });
  };
}

void close_folder(Folder& self) {
  natively([&] { self.open.reset(); });
}

detail::Contents read_contents(const std::string& path, bool only_extras) {
  using namespace detail;
  const Executor executor(c::Place().execution());
  const std::unique_ptr<Comm> alone = make_single_comm();
  CheckpointReader reader(&executor, *alone, {path});
  Contents& contents = reader.contents();
  for_groups(contents, [&](const char*, auto& records) {
    for (auto& [name, record] : records) {
      if (only_extras) record.arrays.clear();
    }
  });
  for_arrays(contents, [&](const ArrayName&, StoredArray& array) {
    array.local_parts =
        stored_replica(executor.allocate("talweg::python", array.type, array.shape)).local_parts;
  });
  reader.verify();
  reader.read();
  return std::move(contents);
}

nb::dict dictionary_of(const detail::Record& record) {
  nb::dict arrays;
  for (const auto& [name, array] : record.arrays)
    arrays[nb::cast(name)] = array_of(array.local_parts->patches.front().data, true);
  nb::dict both;
  both["attributes"] = record.attributes;
  both["arrays"] = arrays;
  return both;
}

detail::Record record_from(nb::handle dictionary) {
  detail::Record record;
  for (const auto& [name, value] : nb::cast<nb::dict>(dictionary["attributes"]))
    record.attributes[nb::cast<std::string>(name)] = nb::cast<detail::Attribute>(value, false);
  for (const auto& [name, array] :
       nb::cast<std::map<std::string, nb::object>>(dictionary["arrays"]))
    record.arrays[name] = detail::stored_replica(tensor_of(array, name));
  return record;
}

Dictionary read_dictionary(const std::filesystem::path& path, bool only_extras) {
  const detail::Contents contents = natively([&] {
    return detail::with_context([&] { return read_contents(path, only_extras); },
                                [&] { return "cannot read " + path.string(); });
  });
  nb::dict all;
  all["root"] = dictionary_of(contents.root);
  detail::for_groups(contents, [&](const char* title, const auto& records) {
    nb::dict group;
    for (const auto& [name, record] : records) group[nb::cast(name)] = dictionary_of(record);
    all[title] = group;
  });
  return nb::borrow<Dictionary>(all);
}

void write_dictionary(const std::filesystem::path& path, const Dictionary& all) {
  detail::Contents contents{record_from(all["root"]), {}, {}};
  detail::for_groups(contents, [&](const char* title, auto& records) {
    for (const auto& [name, record] : nb::cast<nb::dict>(all[title]))
      records[nb::cast<std::string>(name)] = record_from(record);
  });
  natively([&] {
    detail::pack_small_parameters(contents);
    detail::write_checkpoint(detail::Executor(c::Place().execution()), *detail::make_single_comm(),
                             {path}, contents);
  });
}

}  // namespace

void bind_checkpoints(nb::module_& module) {
  using Reasons = std::map<std::string, std::string>;
  PlainClass<ResumeReport>(module, "ResumeReport", "It is true if a checkpoint has been loaded.")
      .field("path", &ResumeReport::path, "That checkpoint's, or empty.")
      .converted(
          "passed_over",
          [](const ResumeReport& report) {
            Reasons reasons;
            for (const auto& [path, reason] : report.passed_over) reasons[path] = reason;
            return reasons;
          },
          [](ResumeReport& report, nb::handle reasons) {
            for (const auto& [path, reason] : nb::cast<Reasons>(reasons))
              report.passed_over.push_back({path, reason});
          },
          "The newer checkpoints that are damaged, and what is wrong with each.")
      .def("__bool__", &ResumeReport::operator bool);
  PlainClass<CheckpointReport>(module, "CheckpointReport", "The result of Checkpoints.update.")
      .field("saved", &CheckpointReport::saved)
      .field("stop", &CheckpointReport::stop)
      .def_prop_ro("should_stop", &CheckpointReport::should_stop,
                   "Whether the run should end now. If so, it has been saved.");
  nb::class_<Folder>(
      module, "Checkpoints",
      "Keeps an optimizer's recent checkpoints in a folder, and watches for signals and\n"
      "deadlines. As a context manager, it closes itself.")
      .def(
          "__init__",
          [](Folder* self, const std::filesystem::path& path, const std::string& text,
             const nb::kwargs& keywords) {
            Checkpoints open(path, options_of(text, keywords));
            new (self) Folder{detail::AnchoredPath(path), std::move(open)};
          },
          "folder"_a, "options"_a = "", "keywords"_a)
      .def("resume", with_folder(&Checkpoints::resume), "optimizer"_a,
           "Loads the newest sound checkpoint, if there is any at all. Collective.")
      .def("update", with_folder(&Checkpoints::update), "optimizer"_a,
           "Call it after each step. It saves if that is due. Collective.")
      .def("save", with_folder(&Checkpoints::save), "optimizer"_a,
           "Saves now, and returns the path. Collective.")
      .def_prop_ro(
          "paths",
          [](const Folder& self) {
            std::vector<std::filesystem::path> paths;
            for (const std::int64_t step : detail::stored_steps(self.path.now()))
              paths.emplace_back(detail::checkpoint_path(self.path.now(), step));
            return paths;
          },
          "The checkpoints in the folder, with the newest first.")
      .def_prop_ro(
          "folder", [](const Folder& self) { return self.path.now(); }, "Its path.")
      .def("close", close_folder, "Unlocks the folder, and puts the earlier signal handlers back.")
      .def(
          "__enter__", [](Folder& self) -> Folder& { return self; }, nb::rv_policy::reference)
      .def("__exit__", [](Folder& self, const nb::args&) { close_folder(self); });
  module.def("read_checkpoint", read_dictionary, "path"_a, "only_extras"_a = false,
             "Verifies a checkpoint, and returns its records: one under \"root\", which has the\n"
             "extras, and one for each name under \"parameters\" and \"shared\". A record has\n"
             "\"attributes\" and \"arrays\". With only_extras, no other arrays are read.");
  module.def("write_checkpoint", write_dictionary, "path"_a, "records"_a,
             "Writes such records as a checkpoint, on this process alone.");
}

}  // namespace talweg::python
