#include "command/coupling/founder.hpp"

#include <cmath>
#include <set>

#include "command/coupling/deck.hpp"
#include "command/coupling/freshness.hpp"
#include "command/coupling/named_flags.hpp"
#include "command/formats/numbers.hpp"
#include "command/formats/text.hpp"
#include "core/hash.hpp"
#include "core/narrowing.hpp"
#include "kernels/copy.hpp"

namespace talweg::command {

namespace {

/// An array that a parameter may have. Its name is also the heading of its column in a table.
struct ArrayRole {
  const char *name, *flag;
  std::map<std::string, double> words;  ///< what a cell may hold in place of a number
};

const std::vector<ArrayRole>& array_roles() {
  static const std::vector<ArrayRole> roles{
      {"lower", "--lower", {{"", -HUGE_VAL}}},
      {"upper", "--upper", {{"", HUGE_VAL}}},
      {"weights", "--weights", {}},
      {"scale", "--scale", {}},
      {"transform", "--transform", {{"", 0}, {"none", 0}, {"log", 1}}},
      {"prior_mean", "--prior-mean", {{"", StepReport::unknown}}},
      {"prior_deviation", "--prior-deviation", {{"", HUGE_VAL}}}};
  return roles;
}

/// Whether every run needs a file or a folder of that name.
bool is_reserved(const std::string& name) {
  return std::set<std::string>{"state", direction_folder, errors_folder, log_name}.count(name) > 0;
}

void check_entry_names(const ArrayFile& start) {
  std::set<std::string> seen;
  for (const std::string& name : start.names) {
    if (name.empty()) refuse("one of its rows has no name");
    if (!seen.insert(name).second) refuse("it has ", quote(name), " twice");
  }
}

}  // namespace

Founder::Founder(const World& world, const Arguments& arguments, Setup& setup, fs::path folder)
    : world_(world), arguments_(arguments), setup_(setup), folder_(std::move(folder)) {
  for (const auto& [name, text] : declared_by(arguments, "--parameter")) add_start(name, text);
  for (const ArrayRole& role : array_roles()) {
    for (const auto& [name, text] : value_by_name(arguments, role.flag, names_in(setup.parameters)))
      add_array(name, role.name, text);
  }
  for (const auto& [name, parameter] : setup.parameters) {
    add_columns(name);
    complete_bounds(name);
    complete_prior(name);
  }
  for (const std::string& path : arguments.all("--template")) add_template(path);
  for (const auto& [pair, text] :
       value_by_name(arguments, "--coefficients", constraint_pairs(setup))) {
    const std::string constraint = pair.substr(0, pair.find(':'));
    const std::string name = pair.substr(constraint.size() + 1);
    setup.constraints[constraint].linear_in.push_back(name);
    add_array(name, setup.coefficients_role(constraint), text);
  }
  if (!arrays_.empty()) write_datasets(world, folder_ / arrays_name, arrays_);
}

std::string Founder::fill_starts(const Run& run) {
  std::string news = concat("The method is ", run.method.name,
                            run.method.ends ? "" : ", which never ends by itself", ".\n");
  for (const auto& [name, field] : run.fields) {
    field.mask.read(world_, starts_.at(name).file, field.values);
    setup_.parameters[name].start = checksum_of(world_, field.values);
    news += describe_start(name, field.values);
    std::vector<std::string_view> columns;
    for (const ArrayRole& role : array_roles()) {
      if (has_column(starts_.at(name).file, role.name)) columns.emplace_back(role.name);
    }
    if (!columns.empty()) news += concat("Its table also has ", enumerate(columns, "and"), ".\n");
    if (field.mask) {
      news += concat("Of its entries, ", count_nonzeros(world_, field.mask.flags()),
                     " are masked, and stay so.\n");
    }
    const std::int64_t moved = run.method.ends ? project(name, field.values) : 0;
    if (moved > 0) news += concat("Of its entries, ", moved, " have been moved into the bounds.\n");
  }
  return news;
}

Source Founder::only_source(const std::string& text) const {
  const std::vector<Source> sources = find_together(world_, text);
  if (sources.size() > 1) refuse(text, " matches ", sources.size(), " files, and must name one");
  return sources.front();
}

void Founder::add_start(const std::string& name, const std::string& text) {
  const Source source = only_source(text);
  starts_[name].source = source;
  const ArrayFile& start = starts_[name].file =
      examine_together(world_, source, {nullptr, {}, name, {"value", "start", name}});
  about(source.path, [&] { check_entry_names(start); });
  if (start.encoding.element_bytes() < 4)
    refuse(source.path, ": it holds float16; save float32 or float64");
  if (start.encoding.shape.count() == 0) refuse(source.path, ": the array is empty");
  const fs::path path = source.path;
  const bool keeps_name = start.shares_file || start.paths.front() != source.path;
  std::string stem = name;
  std::replace_if(
      stem.begin(), stem.end(), [](char c) { return c == '/' || c == '#'; }, '_');
  ParameterSetup& own = setup_.parameters[name];
  own.file = keeps_name                     ? path.filename().string()
             : start.format == Format::npy  ? stem + ".npy"
             : path.has_extension()         ? stem + path.extension().string()
             : start.format == Format::text ? stem + ".txt"
                                            : stem + ".bin";
  own.details = start.format == Format::hdf5   ? start.dataset
                : start.format == Format::text ? ""
                                               : source.details;
  world_.on_root([&] {
    fs::create_directories(folder_ / starts_folder);
    for (std::int64_t k = 0; k < length(start.paths); ++k) {
      const std::string file = keeps_name ? fs::path(start.paths[k]).filename().string() : own.file;
      if (claim(file, name, k))
        about(start.paths[k], [&] { copy_frame(start, k, folder_ / starts_folder / file); });
    }
    const RunFolder earlier(fs::absolute(path).parent_path());
    if (!fs::exists(earlier.setup_folder()) || !earlier.latest()) return;
    for (const TakenFile& file : used_up_by(earlier.progress(earlier.require_latest())))
      used_up_files_.push_back(file);
  });
  if (start.format != Format::hdf5) return;

  const Slab flags = slab_for(world_, setup_, start.encoding);
  check_precision(start, folder_ / starts_folder / own.file, flags);
  read_slab(world_, start, flags, OnMissing::flag);
  const std::int64_t masked = count_nonzeros(world_, flags);
  if (masked == flags.global_shape.count()) refuse(source.path, ": all its elements are missing");
  if (masked == 0) return;
  starts_[name].mask = Mask(flags);
  arrays_[setup_.dataset_of(name, "mask")] = flags;
  own.arrays["mask"] = checksum_of(world_, flags);
}

/// Returns false if another parameter has that file already, and may share it.
bool Founder::claim(const std::string& file, const std::string& name, std::int64_t part) {
  if (is_reserved(file) || setup_.templates.count(file) > 0 ||
      (setup_.batch > 0 && file == points_folder))
    refuse("the run needs the name ", file, " itself; rename the start of ", quote(name));
  const ArrayFile& own = starts_.at(name).file;
  for (const auto& [other_name, other_path] : claims_[file]) {
    const ArrayFile& other = starts_.at(other_name).file;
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

/// A dataset may round what is written to it, through its type or through any of HDF5's filters,
/// and the solver would then evaluate other points than the run believes. Only a trial can tell.
void Founder::check_precision(const ArrayFile& start, const std::string& copy,
                              const Slab& scratch) const {
  ArrayFile trial = start;
  trial.paths = {copy};
  world_.on_root([&] { copy_frame(trial, 0, folder_ / "trial"); });
  trial.paths = {folder_ / "trial"};
  for_entries(scratch, [](auto& entry, std::int64_t i) {
    entry = static_cast<std::decay_t<decltype(entry)>>(1 + std::ldexp(mix(i + 1), -64));
  });
  const std::uint64_t written = checksum_of(world_, scratch);
  write_slab(world_, trial, scratch);
  read_slab(world_, trial, scratch, OnMissing::keep);
  world_.on_root([&] { fs::remove(trial.paths.front()); });
  if (checksum_of(world_, scratch) == written) return;
  refuse(start.paths.front(), ": the dataset ", quote(start.dataset), " rounds what is written to ",
         "it; save it as float32 or float64, and without lossy compression");
}

void Founder::add_array(const std::string& name, const std::string& role, const std::string& text) {
  ParameterSetup& own = setup_.parameters[name];
  if (role == "scale" && is_number(text)) {
    own.options += concat("scale=", text, "\n");
    return;
  }
  if (role == "transform" && (lower_case(text) == "log" || lower_case(text) == "none")) {
    own.options += concat("transform=", text, "\n");
    return;
  }
  if ((role == "lower" && own.bounds.lower != Limits().lower) ||
      (role == "upper" && own.bounds.upper != Limits().upper))
    refuse("--bounds and --", role, " both give that bound of ", quote(name));
  const auto& [source, start, mask] = starts_.at(name);
  const Slab& slab = arrays_[setup_.dataset_of(name, role)] =
      slab_for(world_, setup_, start.encoding);
  if (is_number(text)) {
    fill(world_.executor(), slab.data, parse_number(text));
  } else {
    Expectation expected{&start, slab.global_shape, "", {role}, start.names};
    for (const ArrayRole& known : array_roles()) {
      if (known.name == role) expected.words = known.words;
    }
    const ArrayFile array = examine_together(world_, only_source(text), expected);
    // A bound that is too large for a float is no bound.
    const bool is_bound = role == "lower" || role == "upper";
    const bool may_overflow = is_bound && size_of(array.encoding.type()) > size_of(slab.data.type);
    const Slab read = may_overflow ? slab.twin(world_, ScalarType::float64) : slab;
    mask.read(world_, array, read);
    if (may_overflow)
      for_entries(slab,
                  [&](auto& to, std::int64_t i) { to = rounded_to_float(entry_of(read, i)); });
  }
  // Weights and scales must be positive, and one that is typical changes nothing.
  double stand_in = 0;
  if (mask && (role == "weights" || role == "scale")) {
    for_entries(slab, [&](double entry, std::int64_t) { stand_in = std::max(stand_in, entry); });
    stand_in = world_.comm().all_reduced(stand_in, Reduce::max);
  }
  mask.fill(slab, role == "prior_deviation" ? HUGE_VAL : stand_in);
  own.arrays[role] = checksum_of(world_, slab);
}

/// A table of starts may have the other arrays too. A flag takes the place of its column.
void Founder::add_columns(const std::string& name) {
  const Start& start = starts_.at(name);
  for (const ArrayRole& role : array_roles()) {
    const bool has_flag =
        value_by_name(arguments_, role.flag, names_in(setup_.parameters)).count(name) > 0;
    if (!has_flag && has_column(start.file, role.name))
      add_array(name, role.name, concat(start.source.path, ":", role.name));
  }
}

/// A mean that is left out is the start.
void Founder::complete_prior(const std::string& name) {
  ParameterSetup& own = setup_.parameters[name];
  const bool has_mean = own.arrays.count("prior_mean") > 0;
  if (own.arrays.count("prior_deviation") == 0) {
    if (has_mean) refuse("the prior of ", quote(name), " needs --prior-deviation too");
    return;
  }
  if (!has_mean) add_array(name, "prior_mean", "nan");
  const Slab& means = arrays_.at(setup_.dataset_of(name, "prior_mean"));
  const Slab start = means.twin(world_, means.data.type);
  starts_.at(name).mask.read(world_, starts_.at(name).file, start);
  for_entries(means, [&](auto& mean, std::int64_t i) {
    if (std::isnan(mean)) mean = static_cast<std::decay_t<decltype(mean)>>(entry_of(start, i));
  });
  own.arrays["prior_mean"] = checksum_of(world_, means);
}

void Founder::add_template(const std::string& path) {
  const std::string name = deck_name(path);
  if (is_reserved(name) || name == points_folder)
    refuse("the run needs the name ", name, " itself; rename the template");
  std::uint64_t& checksum = setup_.templates[name];
  world_.on_root([&] {
    checksum = about(path, [&] { return checksum_of_file(path); });
    fs::create_directories(folder_ / templates_folder);
    fs::copy_file(path, folder_ / templates_folder / name);
    sync_file(folder_ / templates_folder / name);
  });
  world_.comm().broadcast(&checksum, sizeof checksum, 0);
}

/// If one bound is an array, so is the other. A mask needs both.
void Founder::complete_bounds(const std::string& name) {
  ParameterSetup& own = setup_.parameters[name];
  if (own.arrays.count("lower") + own.arrays.count("upper") + own.arrays.count("mask") == 0) return;
  const Limits bounds = std::exchange(own.bounds, {});
  if (own.arrays.count("lower") == 0) add_array(name, "lower", bounds.lower);
  if (own.arrays.count("upper") == 0) add_array(name, "upper", bounds.upper);
}

/// The range shows at once if a binary file has been read in the wrong way.
std::string Founder::describe_start(const std::string& name, const Slab& values) const {
  const Start& start = starts_.at(name);
  std::vector<double> extremes{-HUGE_VAL, -HUGE_VAL};
  for_entries(values, [&](double entry, std::int64_t i) {
    if (start.mask.covers(i)) return;
    extremes[0] = std::max(extremes[0], -entry);
    extremes[1] = std::max(extremes[1], std::isfinite(entry) ? entry : HUGE_VAL);
  });
  world_.comm().all_reduce(extremes, Reduce::max);
  if (extremes[1] == HUGE_VAL) {
    refuse(start.file.paths.front(), ": it holds NaN or Inf",
           start.file.format == Format::hdf5 ? ". If NaN is a mask, make it the _FillValue" : "");
  }
  const fs::path file = fs::path(arguments_.words[0]) / setup_.parameters[name].file;
  return concat(file.string(), " holds ", quote(name), ", which is ", values.global_shape, " of ",
                values.data.type, " and starts between ", 0.0 - extremes[0], " and ", extremes[1],
                ".\n");
}

/// A solver would spend its first evaluation on this. Returns how many entries have moved.
std::int64_t Founder::project(const std::string& name, const Slab& values) const {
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

}  // namespace talweg::command
