// talweg init.

#include <cmath>
#include <set>

#include "command/coupling/named_flags.hpp"
#include "command/coupling/standing.hpp"
#include "command/formats/numbers.hpp"
#include "core/assignments.hpp"
#include "kernels/copy.hpp"

namespace talweg::command {
namespace {

/// The first evaluation may be older than the run, but not much older than the start's file.
constexpr FileTime start_tolerance = 2'000'000'000;

Limits parse_limits(const std::string& flag, const std::string& text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos)
    refuse(flag, " takes LOWER:UPPER, either of which may be empty, and not ", quote(text));
  const auto limit = [&](const std::string& word, const std::string& fallback) {
    return word.empty() ? fallback : to_text(about(flag, [&] { return parse_number(word); }));
  };
  return {limit(text.substr(0, colon), Limits().lower),
          limit(text.substr(colon + 1), Limits().upper)};
}

LayerSetup parse_layer(const std::string& text) {
  const std::size_t colon = std::min(text.find(':'), text.size());
  const std::size_t comma = std::min(text.find(','), colon);
  return {text.substr(0, comma), comma < colon ? text.substr(comma + 1, colon - comma - 1) : "",
          text.substr(std::min(colon + 1, text.size()))};
}

/// What the flags say without any file.
Setup parse_setup(const Arguments& arguments) {
  Setup setup;
  setup.options = Assignments(arguments.options()).text();
  for (const auto& [name, text] : declared_by(arguments, "--parameter")) setup.parameters[name];
  if (setup.parameters.empty()) refuse("init needs a parameter, as in --parameter vp=start.npy");
  const std::vector<std::string> names = names_in(setup.parameters);
  for (const auto& [name, text] : value_by_name(arguments, "--bounds", names))
    setup.parameters[name].bounds = parse_limits("--bounds", text);
  for (const auto& [name, texts] : values_by_name(arguments, "--parameter-options", names)) {
    for (const std::string& text : texts) setup.parameters[name].options += text + "\n";
  }
  for (const auto& [name, text] : declared_by(arguments, "--constraint"))
    setup.constraints[name].limits = parse_limits("--constraint", text);
  for (const auto& [name, text] : declared_by(arguments, "--layer"))
    setup.layers[name] = parse_layer(text);
  return setup;
}

template <class Visit>
void for_entries(const Slab& slab, const Visit& visit) {
  with_real_type(slab.data.type, [&](auto zero) {
    auto* entries = static_cast<decltype(zero)*>(slab.data.data);
    for (std::int64_t i = 0, count = slab.data.size(); i < count; ++i) visit(entries[i], i);
  });
}

/// Reads the files that the flags name, and writes the setup's folder.
class Founder {
 public:
  Founder(const World& world, const Arguments& arguments, Setup& setup, fs::path folder)
      : world_(world), arguments_(arguments), setup_(setup), folder_(std::move(folder)) {
    for (const auto& [name, text] : declared_by(arguments, "--parameter")) add_start(name, text);
    for (const char* role : {"lower", "upper", "weights", "scale"}) {
      for (const auto& [name, text] :
           value_by_name(arguments, concat("--", role), names_in(setup.parameters)))
        add_array(name, role, text);
    }
    for (const auto& [name, parameter] : setup.parameters) complete_bounds(name);
    for (const auto& [pair, text] :
         value_by_name(arguments, "--coefficients", constraint_pairs(setup))) {
      const std::string constraint = pair.substr(0, pair.find(':'));
      const std::string name = pair.substr(constraint.size() + 1);
      setup.constraints[constraint].linear_in.push_back(name);
      add_array(name, setup.coefficients_role(constraint), text);
    }
    if (!arrays_.empty()) write_datasets(world, folder_ / arrays_name, arrays_);
  }

  /// Reads the starts into a run, and says what they hold.
  std::string fill_starts(const Run& run) {
    std::string news = concat("The method is ", run.method.name,
                              run.method.ends ? "" : ", which never ends by itself", ".\n");
    for (const auto& [name, field] : run.fields) {
      read_slab(world_, starts_.at(name), field.values);
      setup_.parameters[name].start = checksum_of(world_, field.values);
      news += describe_start(name, field.values);
      const std::int64_t moved = run.method.ends ? project(name, field.values) : 0;
      if (moved == 0) continue;
      news += concat("Of its entries, ", moved, " have been moved into the bounds.\n");
      has_moved_ = true;
    }
    return news;
  }

  /// See Progress::point_time.
  FileTime point_time() const { return has_moved_ ? 0 : newest_start_ - start_tolerance; }

 private:
  Source only_source(const std::string& text) const {
    std::vector<Source> sources(1);
    world_.on_root([&] {
      sources = find_sources(text);
      if (sources.size() > 1)
        refuse(text, " matches ", sources.size(), " files, and must name one");
    });
    world_.comm().broadcast(sources.front().path, 0);
    world_.comm().broadcast(sources.front().details, 0);
    return sources.front();
  }

  void add_start(const std::string& name, const std::string& text) {
    const Source source = only_source(text);
    const ArrayFile& start = starts_[name] = examine_together(world_, source, {nullptr, {}, name});
    if (start.encoding.element_bytes() < 4)
      refuse(source.path, ": it holds float16; save float32 or float64");
    if (start.encoding.shape.count() == 0) refuse(source.path, ": the array is empty");
    const fs::path path = source.path;
    const bool keeps_name = start.shares_file || start.paths.front() != source.path;
    std::string stem = name;
    std::replace_if(
        stem.begin(), stem.end(), [](char c) { return c == '/' || c == '#'; }, '_');
    ParameterSetup& own = setup_.parameters[name];
    own.file = keeps_name                    ? path.filename().string()
               : start.format == Format::npy ? stem + ".npy"
               : path.has_extension()        ? stem + path.extension().string()
                                             : stem + ".bin";
    own.details = start.format == Format::hdf5 ? start.dataset : source.details;
    world_.on_root([&] {
      fs::create_directories(folder_ / starts_folder);
      for (std::int64_t k = 0; k < length(start.paths); ++k) {
        const std::string file =
            keeps_name ? fs::path(start.paths[k]).filename().string() : own.file;
        newest_start_ = std::max(newest_start_, FileStamp::of(start.paths[k]).time);
        if (claim(file, name, k)) copy_frame(start, k, folder_ / starts_folder / file);
      }
    });
  }

  /// Returns false if another parameter has that file already, and may share it.
  bool claim(const std::string& file, const std::string& name, std::int64_t part) {
    if (std::set<std::string>{"state", direction_folder, errors_folder, log_name}.count(file) > 0)
      refuse("the run needs the name ", file, " itself; rename the start of ", quote(name));
    const ArrayFile& own = starts_.at(name);
    for (const auto& [other_name, other_path] : claims_[file]) {
      const ArrayFile& other = starts_.at(other_name);
      const bool is_apart =
          own.format == Format::hdf5
              ? fs::path("/" + own.dataset).lexically_normal() !=
                    fs::path("/" + other.dataset).lexically_normal()
              : other.format != Format::hdf5 && !(own.extents[0].place == other.extents[0].place);
      if (!own.shares_file || !other.shares_file || !is_apart ||
          !fs::equivalent(own.paths[part], other_path)) {
        refuse(quote(other_name), " and ", quote(name), " would both be written to ", file,
               "; rename one of them, or its start");
      }
    }
    claims_[file].emplace_back(name, own.paths[part]);
    return claims_[file].size() == 1;
  }

  void add_array(const std::string& name, const std::string& role, const std::string& text) {
    ParameterSetup& own = setup_.parameters[name];
    if (role == "scale" && is_number(text)) {
      own.options += concat("scale=", text, "\n");
      return;
    }
    if ((role == "lower" && own.bounds.lower != Limits().lower) ||
        (role == "upper" && own.bounds.upper != Limits().upper))
      refuse("--bounds and --", role, " both give that bound of ", quote(name));
    const ArrayFile& start = starts_.at(name);
    const Slab& slab = arrays_[setup_.dataset_of(name, role)] =
        slab_for(world_, method_of(setup_), start.encoding);
    if (is_number(text)) {
      fill(world_.executor(), slab.data, parse_number(text));
    } else {
      read_slab(world_, examine_together(world_, only_source(text), {&start, slab.global_shape}),
                slab);
    }
    own.arrays[role] = checksum_of(world_, slab);
  }

  /// If one bound is an array, so is the other.
  void complete_bounds(const std::string& name) {
    ParameterSetup& own = setup_.parameters[name];
    if (own.arrays.count("lower") == own.arrays.count("upper")) return;
    const Limits bounds = std::exchange(own.bounds, {});
    own.arrays.count("lower") == 0 ? add_array(name, "lower", bounds.lower)
                                   : add_array(name, "upper", bounds.upper);
  }

  /// The range shows at once if a binary file has been read in the wrong way.
  std::string describe_start(const std::string& name, const Slab& values) const {
    std::vector<double> extremes{-HUGE_VAL, -HUGE_VAL};
    for_entries(values, [&](double entry, std::int64_t) {
      extremes[0] = std::max(extremes[0], -entry);
      extremes[1] = std::max(extremes[1], std::isfinite(entry) ? entry : HUGE_VAL);
    });
    world_.comm().all_reduce(extremes, Reduce::max);
    if (extremes[1] == HUGE_VAL) refuse(starts_.at(name).paths.front(), ": it holds NaN or Inf");
    const fs::path file = fs::path(arguments_.words[0]) / setup_.parameters[name].file;
    return concat(file.string(), " holds ", quote(name), ", which is ", values.global_shape, " of ",
                  values.data.type, " and starts between ", 0.0 - extremes[0], " and ", extremes[1],
                  ".\n");
  }

  /// A solver would spend its first evaluation on this. Returns how many entries have moved.
  std::int64_t project(const std::string& name, const Slab& values) const {
    const Limits& bounds = setup_.parameters[name].bounds;
    const auto array = [&](const char* role) {
      const auto found = arrays_.find(setup_.dataset_of(name, role));
      return found == arrays_.end() ? nullptr : found->second.data.data;
    };
    const void* lowers = array("lower");
    const void* uppers = array("upper");
    const double lower = parse_number(bounds.lower);
    const double upper = parse_number(bounds.upper);
    std::int64_t moved = 0;
    for_entries(values, [&](auto& entry, std::int64_t i) {
      using T = std::decay_t<decltype(entry)>;
      const T least = lowers != nullptr ? static_cast<const T*>(lowers)[i] : static_cast<T>(lower);
      const T most = uppers != nullptr ? static_cast<const T*>(uppers)[i] : static_cast<T>(upper);
      moved += entry < least || entry > most ? 1 : 0;
      entry = std::min(std::max(entry, least), most);
    });
    return values.is_whole ? moved : world_.comm().all_reduced(moved, Reduce::sum);
  }

  const World& world_;
  const Arguments& arguments_;
  Setup& setup_;
  fs::path folder_;
  std::map<std::string, ArrayFile> starts_;
  std::map<std::string, Slab> arrays_;
  /// For each file of the run, the parameters in it, with the files of their starts.
  std::map<std::string, std::vector<std::pair<std::string, std::string>>> claims_;
  FileTime newest_start_ = 0;
  bool has_moved_ = false;
};

/// Returns whether the run is new.
bool found_run(const World& world, const Arguments& arguments, const RunFolder& folder,
               std::string& news) {
  Setup setup = parse_setup(arguments);
  const SharedDraft draft(world, folder, 0);
  Founder founder(world, arguments, setup, draft.path() / "setup");
  Run run(world, setup, draft.path() / "setup", "");
  news = founder.fill_starts(run);
  bool is_new = false;
  world.on_root([&] {
    is_new = !folder.latest();
    if (!is_new && nlohmann::json(folder.setup()) != nlohmann::json(setup))
      refuse(arguments.words[0], " holds a run with other flags or starts; choose another folder");
  });
  world.comm().broadcast(&is_new, sizeof is_new, 0);
  if (!is_new) return false;
  Progress progress = run.write_state(draft.path(), {});
  progress.point_time = founder.point_time();
  world.on_root([&] {
    for (const std::string& name : progress.outputs) {
      const fs::path place = folder.path() / name;
      if (fs::exists(place))
        refuse("the run would overwrite ", place.string(), "; move it, or choose another folder");
    }
    folder.commit_setup(draft.on_root(), setup);
    folder.commit(draft.on_root(), progress);
  });
  return true;
}

}  // namespace

ExitCode init(const World& world, const Arguments& arguments) {
  RunFolder folder(arguments.words[0]);
  world.on_root([&] { folder.lock(); });
  std::string news;
  if (!found_run(world, arguments, folder, news))
    news = "This run has been made already, so it stays as it is.\n";
  const Standing standing = take_up(world, folder);
  repair_outputs(world, folder, standing);
  if (world.is_root()) show(standing.progress, arguments, news);
  return fine;
}

}  // namespace talweg::command
