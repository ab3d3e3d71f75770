#include "command/coupling/run.hpp"

#include "command/formats/numbers.hpp"
#include "command/formats/table.hpp"
#include "methods/recipe.hpp"
#include "optimizer/engine.hpp"

namespace talweg::command {
namespace {

bool replicates_parameters(const Method& method) {
  return method.takes.rows || method.takes.layers;
}

/// Every rank reads sums that are whole already, whatever the user's options say of reductions.
Options options_for(const Setup& setup) {
  Options options;
  if (setup.batch > 0) options.set("derivatives", "central_differences").set("batch", setup.batch);
  return options.update(setup.options)
      .set("gradient_reduction", replicates_parameters(method_of(setup)) ? "mean" : "none")
      .set("objective_reduction", "auto");
}

}  // namespace

const Method& method_of(const Setup& setup) { return method_named_in(Assignments(setup.options)); }

bool takes_differences(const Setup& setup) {
  const Assignments options(setup.options);
  const std::string* derivatives = options.find("derivatives");
  return setup.batch > 0 || (derivatives != nullptr &&
                             lower_case(*derivatives).find("differences") != std::string::npos);
}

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

Slab slab_for(const World& world, const Setup& setup, const Encoding& encoding) {
  const Shape& shape = encoding.shape;
  if (world.comm().size() == 1 || shape.count() <= few_entries ||
      replicates_parameters(method_of(setup)) || takes_differences(setup) ||
      !setup.templates.empty())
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
      optimizer(ranks.executor().execution(), ranks.ranks(), options_for(declared)),
      setup_folder_(setup_folder) {
  for (const auto& [name, constraint] : setup.constraints) {
    optimizer.add_constraint(name, parse_number(constraint.limits.lower),
                             parse_number(constraint.limits.upper));
  }
  for (const auto& [name, parameter] : setup.parameters) declare(name, setup_folder);
  for (const auto& [name, layer] : setup.layers)
    optimizer.add_layer(name, layer.weight, layer.bias, layer.options);
  if (log.empty() || Assignments(setup.options).find("log") != nullptr) return;
  std::vector<std::string> columns = method.ends ? names_of_few() : std::vector<std::string>();
  for (std::string& column : columns) column = csv_cell(column);
  engine_of(optimizer).log_with_point(log, columns);
}

void Run::declare(const std::string& name, const fs::path& setup_folder) {
  const ParameterSetup& own = setup.parameters.at(name);
  Field& field = fields[name];
  field.model = examine_together(world, {setup_folder / starts_folder / own.file, own.details}, {});
  const Slab& values = field.values = slab_for(world, setup, field.model.encoding);
  if (!method.takes.rows && !takes_differences(setup))
    field.gradient = values.twin(world, values.data.type);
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
  parameter.logarithms(stored("transform"));
  const Tensor prior_mean = stored("prior_mean");
  parameter.prior(prior_mean, stored("prior_deviation"));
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

}  // namespace talweg::command
