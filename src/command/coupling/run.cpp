#include "command/coupling/run.hpp"

#include <set>

#include "command/formats/numbers.hpp"
#include "core/hash.hpp"
#include "methods/recipe.hpp"
#include "methods/solver.hpp"

namespace talweg::command {
namespace {

bool replicates_parameters(const Method& method) {
  return method.takes.rows || method.takes.layers;
}

/// Every rank reads sums that are whole already, whatever the user's options say of reductions.
Options options_for(const Setup& setup, const std::string& log) {
  Options options;
  if (!log.empty()) options.set("log", log);
  return options.update(setup.options)
      .set("gradient_reduction", replicates_parameters(method_of(setup)) ? "mean" : "none")
      .set("objective_reduction", "auto");
}

/// A fit with more unknowns than rows has none, and must end all the same.
std::map<std::string, std::vector<double>> standard_errors_of(Optimizer& optimizer) {
  try {
    return optimizer.uncertainty().standard_errors;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::communication) throw;
    return {};
  }
}

}  // namespace

const Method& method_of(const Setup& setup) { return method_named_in(Assignments(setup.options)); }

std::vector<Source> find_together(const World& world, const std::string& text,
                                  const std::function<void(const Source&)>& check) {
  std::vector<std::string> words;
  world.on_root([&] {
    for (const Source& source : find_sources(text)) {
      if (check) check(source);
      words.insert(words.end(), {source.path, source.details});
    }
  });
  share(world.comm(), words);
  std::vector<Source> sources;
  for (std::size_t k = 0; k < words.size(); k += 2) sources.push_back({words[k], words[k + 1]});
  return sources;
}

Slab read_stored(const World& world, const Setup& setup, const fs::path& setup_folder,
                 const std::string& name, const std::string& role, const Slab& like) {
  const auto& checksums = setup.parameters.at(name).arrays;
  if (checksums.count(role) == 0) return {};
  const Source source{setup_folder / arrays_name, setup.dataset_of(name, role)};
  Slab slab = like.twin(world, like.data.type);
  read_slab(world, examine_together(world, source, {nullptr, like.global_shape}), slab,
            OnMissing::keep);
  if (checksum_of(world, slab) != checksums.at(role)) refuse(source.path, " is damaged");
  return slab;
}

ArrayFile examine_together(const World& world, const Source& source, const Expectation& expected) {
  ArrayFile array;
  world.on_root([&] { array = examine(source, expected); });
  share(world.comm(), array);
  return array;
}

Slab slab_for(const World& world, const Method& method, const Encoding& encoding) {
  const Shape& shape = encoding.shape;
  if (world.comm().size() == 1 || shape.rank() == 0 || replicates_parameters(method))
    return Slab::whole(world.allocate(encoding.type(), shape));
  // Slices along the first axis lie together in a checkpoint, but there may be too few of them.
  const auto longest = std::max_element(shape.begin(), shape.end()) - shape.begin();
  const bool has_enough = shape[0] >= 4 * world.comm().size();
  return Slab::divided(world, encoding.type(), shape, has_enough ? 0 : static_cast<int>(longest));
}

SharedDraft::SharedDraft(const World& world, const RunFolder& folder, std::int64_t number) {
  world.on_root([&] { path_ = draft_.emplace(folder.state(), number).path(); });
  world.comm().broadcast(path_, 0);
}

Run::Run(const World& ranks, const Setup& declared, const fs::path& setup_folder,
         const std::string& log)
    : world(ranks),
      setup(declared),
      method(method_of(declared)),
      optimizer(ranks.executor().execution(), ranks.ranks(), options_for(declared, log)) {
  for (const auto& [name, constraint] : setup.constraints) {
    optimizer.add_constraint(name, parse_number(constraint.limits.lower),
                             parse_number(constraint.limits.upper));
  }
  for (const auto& [name, parameter] : setup.parameters) declare(name, setup_folder);
  for (const auto& [name, layer] : setup.layers)
    optimizer.add_layer(name, layer.weight, layer.bias, layer.options);
}

void Run::declare(const std::string& name, const fs::path& setup_folder) {
  const ParameterSetup& own = setup.parameters.at(name);
  Field& field = fields[name];
  field.model = examine_together(world, {setup_folder / starts_folder / own.file, own.details}, {});
  const Slab& values = field.values = slab_for(world, method, field.model.encoding);
  if (!method.takes.rows) field.gradient = values.twin(world, values.data.type);
  const auto stored = [&](const std::string& role) {
    return read_stored(world, setup, setup_folder, name, role, values).data;
  };
  field.mask = Mask(read_stored(world, setup, setup_folder, name, "mask", values));
  Parameter parameter = optimizer.add(
      name, values.data, field.gradient.data,
      values.is_whole ? Distribution() : Distribution(Box{values.global_shape, values.offset}));
  if (!own.options.empty()) parameter.options(own.options);
  // The solver would read any point outside the start's valid range as missing.
  const auto valid = [range = field.model.valid](double bound) {
    return std::min(std::max(bound, range.least), range.most);
  };
  const auto stored_bound = [&](const std::string& role) {
    const Slab bound = read_stored(world, setup, setup_folder, name, role, values);
    for_entries(bound, [&](auto& entry, std::int64_t i) {
      if (!field.mask.covers(i)) entry = static_cast<std::decay_t<decltype(entry)>>(valid(entry));
    });
    return bound.data;
  };
  if (own.arrays.count("lower") > 0) {
    const Tensor lower = stored_bound("lower");
    parameter.bounds(lower, stored_bound("upper"));
  } else {
    parameter.bounds(valid(parse_number(own.bounds.lower)), valid(parse_number(own.bounds.upper)));
  }
  parameter.weights(stored("weights"));
  parameter.scale(stored("scale"));
  for (const auto& [constraint, unused] : setup.constraints) {
    if (const Tensor coefficients = stored(setup.coefficients_role(constraint)))
      optimizer.constraint(constraint).coefficients(name, coefficients);
  }
}

Slab Run::product_slab(const std::string& name, Tensor ProductArrays::*which) const {
  Slab slab = fields.at(name).values;
  slab.data = optimizer.request_arrays().at(name).*which;
  return slab;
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

std::vector<std::string> Run::write_outputs(const fs::path& draft, Status status) {
  std::vector<Output> outputs = requested_outputs();
  if (status == Status::converged && method.takes.rows) {
    for (const auto& found : standard_errors_of(optimizer)) {
      const Field& field = fields.at(found.first);
      const Slab errors = field.values.twin(world, field.values.data.type);
      with_real_type(errors.data.type, [&](auto zero) {
        std::copy(found.second.begin(), found.second.end(),
                  static_cast<decltype(zero)*>(errors.data.data));
      });
      outputs.push_back({&field, found.first, errors_folder, errors});
    }
  }
  std::set<std::string> names;
  for (const Output& output : outputs) {
    const ArrayFile& model = output.field->model;
    const ArrayFile array = moved_to(model, draft / RunFolder::outbox_name / output.folder);
    std::vector<std::int64_t> fresh;  // parameters may share a file
    for (std::int64_t k = 0; k < length(array.paths); ++k) {
      if (names.insert(output.folder / fs::path(array.paths[k]).filename()).second)
        fresh.push_back(k);
    }
    world.on_root([&] {
      fs::create_directories(fs::path(array.paths.front()).parent_path());
      for (const std::int64_t k : fresh)
        about(array.paths[k], [&] { copy_frame(model, k, array.paths[k]); });
    });
    write_slab(world, array, output.field->mask.with_marks(world, model, output.slab));
  }
  return {names.begin(), names.end()};
}

Progress Run::write_state(const fs::path& draft, const StepReport& report) {
  optimizer.save(draft / RunFolder::checkpoint_name);
  Progress progress;
  progress.status = report.status;
  progress.request = optimizer.request();
  progress.wants_statistics = optimizer.wants_statistics();
  progress.report = describe_report(report);
  progress.outputs = write_outputs(draft, report.status);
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
