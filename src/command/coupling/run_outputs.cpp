// The files that a run writes for its solver.

#include <iomanip>
#include <sstream>

#include "command/coupling/deck.hpp"
#include "command/coupling/run.hpp"
#include "core/hash.hpp"
#include "optimizer/engine.hpp"

namespace talweg::command {
namespace {

/// A fit with more unknowns than rows has none, and must end all the same.
std::map<std::string, std::vector<double>> standard_errors_of(Optimizer& optimizer) {
  try {
    return optimizer.uncertainty().standard_errors;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::communication) throw;
    return {};
  }
}

/// "p.NAME" if the start names its entries, "p" if it has only one, and otherwise "p[0]".
std::string entry_name(const std::string& parameter, const Field& field, std::int64_t index) {
  if (!field.model.names.empty()) return concat(parameter, ".", field.model.names[index]);
  return field.values.data.size() == 1 ? parameter : concat(parameter, "[", index, "]");
}

fs::path folder_of(std::int64_t point) { return fs::path(points_folder) / to_text(point); }

}  // namespace

std::vector<std::string> Run::names_of_few() const {
  std::int64_t count = 0;
  for (const auto& [name, field] : fields) count += field.values.global_shape.count();
  std::vector<std::string> names;
  if (count > few_entries) return names;
  for (const std::string& name : optimizer.names()) {
    const Field& field = fields.at(name);
    for (std::int64_t i = 0; i < field.values.data.size(); ++i)
      names.push_back(entry_name(name, field, i));
  }
  return names;
}

std::string Run::describe_results(const std::vector<Output>& errors) const {
  std::ostringstream text;
  if (names_of_few().empty()) return "";
  for (const std::string& name : optimizer.names()) {
    const Field& field = fields.at(name);
    const auto own = std::find_if(errors.begin(), errors.end(),
                                  [&](const Output& output) { return output.field == &field; });
    for_entries(field.values, [&](double value, std::int64_t i) {
      if (field.mask.covers(i)) return;
      text << entry_name(name, field, i) << " = " << std::setprecision(6) << value;
      if (own != errors.end()) text << " ± " << std::setprecision(2) << entry_of(own->slab, i);
      text << "\n";
    });
  }
  // The names may be in any encoding, and the progress is kept as JSON.
  return nlohmann::json::parse(
      nlohmann::json(text.str()).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

std::string Run::fill_deck(const std::string& name) const {
  Substitutes substitutes;
  const auto add = [&](const std::string& key, double value) {
    const auto [place, is_new] = substitutes.emplace(key, to_text(value));
    if (!is_new) place->second.clear();
  };
  for (const auto& named : fields) {
    const Field& field = named.second;
    for_entries(field.values, [&](double value, std::int64_t i) {
      add(entry_name(named.first, field, i), value);
      if (!field.model.names.empty()) add(field.model.names[i], value);
    });
  }
  return about(concat("the template of ", name),
               [&] { return fill_template(setup_folder_ / templates_folder / name, substitutes); });
}

std::vector<Run::Output> Run::requested_outputs() const {
  std::vector<Output> outputs;
  for (const auto& [name, field] : fields) {
    outputs.push_back({&field, name, "", field.values});
    if (is_product(optimizer.request()))
      outputs.push_back(
          {&field, name, direction_folder, product_slab(name, &ProductArrays::direction)});
  }
  return outputs;
}

void Run::write_files(const std::vector<Output>& outputs, const fs::path& outbox, bool only_lists,
                      std::set<std::string>& names) const {
  for (const Output& output : outputs) {
    const ArrayFile& model = output.field->model;
    const ArrayFile array = moved_to(model, outbox / output.folder);
    std::vector<std::int64_t> fresh;  // parameters may share a file
    for (std::int64_t k = 0; k < length(array.paths); ++k) {
      if (names.insert(output.folder / fs::path(array.paths[k]).filename()).second)
        fresh.push_back(k);
    }
    if (only_lists) continue;
    world.on_root([&] {
      fs::create_directories(fs::path(array.paths.front()).parent_path());
      for (const std::int64_t k : fresh)
        about(array.paths[k], [&] { copy_frame(model, k, array.paths[k]); });
    });
    write_slab(world, array, output.field->mask.with_marks(world, model, output.slab));
  }
}

/// The parameters' present values, with the decks, go into a folder `within` the run's.
void Run::write_point(const fs::path& outbox, const fs::path& within, bool only_lists,
                      std::set<std::string>& names) const {
  std::vector<Output> outputs = requested_outputs();
  for (Output& output : outputs) output.folder = within / output.folder;
  write_files(outputs, outbox, only_lists, names);
  for (const auto& deck : setup.templates) {
    names.insert(within / deck.first);
    if (only_lists) continue;
    world.on_root([&] {
      const fs::path path = outbox / within / deck.first;
      write_file(path, fill_deck(deck.first));
      fs::permissions(path,
                      fs::status(setup_folder_ / templates_folder / deck.first).permissions());
    });
  }
}

bool Run::lacks_folder(const fs::path& folder, std::int64_t point) const {
  const int is_gone = world.is_root() && !fs::exists(folder / folder_of(point)) ? 1 : 0;
  return world.comm().all_reduced(is_gone, Reduce::max) == 1;
}

void Run::write_outputs(const fs::path& draft, const fs::path& folder, std::int64_t last_written,
                        Progress& progress) {
  const fs::path outbox = draft / RunFolder::outbox_name;
  std::set<std::string> names;
  write_point(outbox, "", false, names);
  for (const std::int64_t point : progress.points) {
    const bool is_there = point <= last_written && !lacks_folder(folder, point);
    if (!is_there) optimizer.show_point(point);
    write_point(outbox, folder_of(point), is_there, names);
  }
  engine_of(optimizer).hide_point();

  std::vector<Output> errors;
  if (progress.status == Status::converged && method.takes.rows) {
    for (const auto& found : standard_errors_of(optimizer)) {
      const Field& field = fields.at(found.first);
      const Slab slab = field.values.twin(world, field.values.data.type);
      for_entries(slab, [&](auto& entry, std::int64_t i) {
        entry = static_cast<std::decay_t<decltype(entry)>>(found.second[i]);
      });
      errors.push_back({&field, found.first, errors_folder, slab});
    }
  }
  write_files(errors, outbox, false, names);
  if (progress.status != Status::running) progress.report["results"] = describe_results(errors);
  progress.outputs.assign(names.begin(), names.end());
}

Progress Run::write_state(const fs::path& draft, const fs::path& folder, std::int64_t last_written,
                          const StepReport& report) {
  Progress progress;
  if (setup.batch > 0) progress.points = optimizer.points();
  progress.last_point = last_written;
  for (const std::int64_t point : progress.points)
    progress.last_point = std::max(progress.last_point, point);
  optimizer.save(draft / RunFolder::checkpoint_name);
  progress.status = report.status;
  progress.request = optimizer.request();
  const bool needs_no_gradient =
      progress.request == Request::evaluation && takes_differences(setup);
  if (needs_no_gradient) progress.request = Request::values;
  progress.wants_statistics = optimizer.wants_statistics();
  progress.report = describe_report(report);
  write_outputs(draft, folder, last_written, progress);
  if (!method.ends) return progress;
  Hash point;
  for (const auto& [name, field] : fields) point.word(checksum_of(world, field.values));
  progress.point = point.value();
  return progress;
}

Run::Outputs Run::check_outputs(const fs::path& folder, std::string& culprit) const {
  Outputs found = Outputs::intact;
  for (const Output& output : requested_outputs()) {
    const ParameterSetup& own = setup.parameters.at(output.name);
    const Source source{folder / output.folder / own.file, own.details};
    int is_there = 0;
    if (world.is_root())
      is_there = fs::exists(moved_to(output.field->model, folder / output.folder).paths[0]) ? 1 : 0;
    if (world.comm().all_reduced(is_there, Reduce::max) == 0) {
      found = Outputs::missing;
      continue;
    }
    culprit = source.path;
    const Slab copy = output.slab.twin(world, output.slab.data.type);
    try {
      read_slab(world, examine_together(world, source, {nullptr, copy.global_shape}), copy,
                OnMissing::keep);
      output.field->mask.fill(copy, 0);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::communication) throw;
      return Outputs::changed;
    }
    if (checksum_of(world, copy) != checksum_of(world, output.slab)) return Outputs::changed;
  }
  return found;
}

}  // namespace talweg::command
