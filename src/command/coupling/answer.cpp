#include "command/coupling/answer.hpp"

#include <cmath>

#include "command/coupling/named_flags.hpp"
#include "command/formats/numbers.hpp"
#include "kernels/copy.hpp"
#include "methods/solver.hpp"

namespace talweg::command {
namespace {

class Answer {
 public:
  Answer(Run& run, Inputs& inputs, const Arguments& arguments)
      : run_(run),
        world_(run.world),
        inputs_(inputs),
        arguments_(arguments),
        point_(arguments.count("--point")) {}

  StepReport step() {
    if (arguments_.has("--objective"))
      objective_ = inputs_.add_up("--objective", arguments_.all("--objective"));
    has_failed_ = run_.method.ends && objective_ && !std::isfinite(*objective_);
    if (is_product(run_.optimizer.request())) {
      allow_only({"--product"}, "a product");
      read_products();
    } else if (run_.method.takes.rows) {
      allow_only({"--residuals", "--jacobian", "--row-weights", "--data", "--deviations"},
                 "residuals");
      has_failed_ ? fail_rows() : read_rows();
      if (point_)
        has_failed_ ? run_.optimizer.answer(*point_, *objective_) : run_.optimizer.answer(*point_);
    } else if (takes_differences(run_.setup)) {
      allow_only({"--objective", "--constraint"}, "values without gradients");
      if (!objective_) refuse("this step needs --objective");
      if (!has_failed_) read_constraints();
      if (!point_) return run_.optimizer.step(*objective_);
      run_.optimizer.answer(*point_, *objective_);
    } else {
      allow_only({"--objective", "--gradient", "--constraint", "--constraint-gradient", "--inputs",
                  "--cotangents"},
                 "an evaluation");
      if (run_.method.ends && !objective_) refuse("this step needs --objective");
      read_gradients();
      if (!has_failed_) read_constraints();
      if (run_.optimizer.wants_statistics()) read_statistics();
      if (objective_) return run_.optimizer.step(*objective_);
    }
    return run_.optimizer.step();
  }

 private:
  void allow_only(std::set<std::string> flags, std::string_view request) const {
    flags.insert({"--evaluation", "--point", "--options", "--shots", "--alone"});
    if (has_failed_) flags.insert("--objective");
    for (const auto& [flag, values] : arguments_.flags) {
      if (!values.empty() && flags.count(flag) == 0)
        refuse("the run has asked for ", request, ", so this step takes no ", flag);
    }
  }

  NamedValues by_parameter(const char* flag) const {
    return values_by_name(arguments_, flag, names_in(run_.fields));
  }

  void read_products() {
    NamedValues texts = by_parameter("--product");
    const bool is_curvature = run_.optimizer.request() == Request::product;
    for (const auto& [name, field] : run_.fields) {
      const Slab product = run_.product_slab(name, &ProductArrays::product);
      const std::string label = concat("--product ", name, is_curvature ? "" : " (preconditioner)");
      has_failed_ ? fill(world_.executor(), product.data, std::nan(""))
                  : inputs_.add_up(label, texts[name], field, product);
    }
  }

  void read_if_wanted(const std::string& label, const Inputs::Texts& texts, const Field& field,
                      const Slab& gradient) {
    if (has_failed_ || !run_.optimizer.wants_derivatives())
      return fill(world_.executor(), gradient.data, 0);
    inputs_.add_up(label, texts, field, gradient);
  }

  void read_gradients() {
    NamedValues texts = by_parameter("--gradient");
    for (const auto& [name, field] : run_.fields)
      read_if_wanted("--gradient " + name, texts[name], field, field.gradient);
  }

  void read_constraints() {
    const Setup& setup = run_.setup;
    NamedValues values = values_by_name(arguments_, "--constraint", names_in(setup.constraints));
    NamedValues texts =
        values_by_name(arguments_, "--constraint-gradient", constraint_pairs(setup));
    for (const auto& [constraint, own] : setup.constraints) {
      if (!own.linear_in.empty()) continue;
      Constraint handle = run_.optimizer.constraint(constraint);
      handle.value(inputs_.add_up("--constraint " + constraint, values[constraint]));
      if (takes_differences(setup)) continue;
      bool has_any = false;
      for (const auto& [name, field] : run_.fields) {
        const std::string pair = concat(constraint, ":", name);
        const std::string label = "--constraint-gradient " + pair;
        if (texts[pair].empty() && inputs_.last_count(label) == 0) continue;
        const Slab gradient = field.values.twin(world_, field.values.data.type);
        read_if_wanted(label, texts[pair], field, gradient);
        handle.gradient(name, gradient.data);
        has_any = true;
      }
      if (!has_any) refuse("this step needs --constraint-gradient ", constraint, ":PARAMETER=FILE");
    }
  }

  /// Stacks arrays along their first axis. Each rank takes a share of each. Differences need the
  /// rows in the same order on any number of ranks, so rank 0 then takes all.
  Tensor read_stacked(const std::vector<ArrayFile>& arrays, const Mask& mask = {}) const {
    const Comm& comm = world_.comm();
    Shape shape = arrays.front().encoding.shape;
    ScalarType type = ScalarType::float32;
    std::vector<Interval> shares;
    shape[0] = 0;
    for (const ArrayFile& array : arrays) {
      const int first_extra = static_cast<int>(length(shares) % comm.size());
      const std::int64_t rows = array.encoding.shape[0];
      shares.push_back(takes_differences(run_.setup)
                           ? Interval{0, world_.is_root() ? rows : 0}
                           : EvenShares{rows, comm.size(), first_extra}.of(comm.rank()));
      shape[0] += shares.back().size();
      if (array.encoding.type() == ScalarType::float64) type = ScalarType::float64;
    }
    Tensor stack = world_.allocate(type, shape);
    Region rows = whole(shape);
    for (std::size_t k = 0; k < arrays.size(); ++k) {
      rows.extents[0] = shares[k].size();
      Shape offset = Shape::filled(shape.rank(), 0);
      offset[0] = shares[k].begin;
      mask.read(world_, arrays[k], {arrays[k].encoding.shape, offset, slice(stack, rows), false});
      rows.offset[0] += shares[k].size();
    }
    return stack;
  }

  /// Reads one file for each file of residuals, in the shape that `shape_for` makes of theirs.
  template <class ShapeFor>
  Tensor read_beside(const std::vector<ArrayFile>& residuals, const std::string& label,
                     const std::vector<Source>& sources, const Field& field, const Mask& mask,
                     const ShapeFor& shape_for) const {
    if (sources.size() != residuals.size())
      refuse(label, " has ", sources.size(), " files, and --residuals has ", residuals.size());
    std::vector<ArrayFile> arrays;
    for (std::size_t k = 0; k < sources.size(); ++k) {
      Expectation expected{&field.model, shape_for(residuals[k].encoding.shape)};
      if (*expected.shape == residuals[k].encoding.shape) expected.names = residuals[k].names;
      expected.headings.clear();
      arrays.push_back(examine_together(world_, sources[k], expected));
    }
    return read_stacked(arrays, mask);
  }

  static Shape joined(const Shape& first, const Shape& second) {
    std::vector<std::int64_t> extents(first.begin(), first.end());
    extents.insert(extents.end(), second.begin(), second.end());
    return extents;
  }

  /// Returns nothing if the flag is not given. It must be given in every step, or in none.
  Slab read_for_each_residual(const std::vector<ArrayFile>& outputs, const Slab& like,
                              const std::string& flag) {
    const std::vector<std::string>& texts = arguments_.all(flag);
    const bool has_had = inputs_.last_count(flag) > 0;
    if (texts.empty() && !has_had) return {};
    if (!has_had && run_.method.ends && inputs_.last_count("the fit") > 0)
      refuse("the earlier steps have had no ", flag, ", so this one would change the fit");
    if (texts.size() == 1 && is_number(texts.front())) {
      Slab same = like.twin(world_, ScalarType::float64);
      fill(world_.executor(), same.data, parse_number(texts.front()));
      inputs_.check_count(flag, 1, "term");
      return same;
    }
    return Slab::whole(read_beside(outputs, flag, inputs_.sources(flag, texts, true),
                                   run_.fields.begin()->second, {},
                                   [](const Shape& shape) { return shape; }));
  }

  /// Turns the simulation's outputs into (output − datum)/deviation.
  void compare_with_data(const std::vector<ArrayFile>& files, const Tensor& stack) {
    const Slab outputs = Slab::whole(stack);
    const Slab data = read_for_each_residual(files, outputs, "--data");
    const Slab deviations = read_for_each_residual(files, outputs, "--deviations");
    if (!arguments_.has("--data") && !arguments_.has("--deviations")) return;
    collectively(world_.comm(), [&] {
      for_entries(outputs, [&](auto& output, std::int64_t i) {
        const double datum = data.data ? entry_of(data, i) : 0;
        const double deviation = deviations.data ? entry_of(deviations, i) : 1;
        if (!std::isfinite(datum)) refuse("--data holds ", datum, ", and must be finite");
        if (!(deviation > 0)) refuse("--deviations holds ", deviation, ", and must be above 0");
        output = static_cast<std::decay_t<decltype(output)>>((output - datum) / deviation);
      });
    });
  }

  void read_rows() {
    const Field& first = run_.fields.begin()->second;
    std::vector<ArrayFile> residuals;
    std::int64_t count = 0;
    for (const Source& source : inputs_.sources("--residuals", arguments_.all("--residuals"))) {
      residuals.push_back(
          examine_together(world_, source, {&first.model, {}, "", {"residual", "residuals"}}));
      Shape& shape = residuals.back().encoding.shape;
      if (shape.rank() != 2 || shape[1] != 2)
        shape = shape.count() == 1 ? Shape{1} : squeezed(shape);
      const bool is_complex = shape.rank() == 2 && shape[1] == 2;
      if ((shape.rank() != 1 && !is_complex) || shape.rank() != residuals[0].encoding.shape.rank())
        refuse(source.path, ": its shape is ", shape, ", and residuals have one axis, or Nx2");
      count += shape.count();
    }
    const Tensor stack = read_stacked(residuals);
    compare_with_data(residuals, stack);
    inputs_.check_count("the fit", count, "residuals");
    run_.optimizer.residuals(stack);
    if (arguments_.has("--row-weights") || inputs_.last_count("--row-weights") > 0) {
      const auto sources =
          inputs_.sources("--row-weights", arguments_.all("--row-weights"), run_.method.ends);
      run_.optimizer.row_weights(read_beside(residuals, "--row-weights", sources, first, {},
                                             [](const Shape& shape) { return Shape{shape[0]}; }));
    }
    if (!run_.optimizer.wants_derivatives()) return;
    NamedValues texts = by_parameter("--jacobian");
    for (const auto& named : run_.fields) {
      const std::string label = "--jacobian " + named.first;
      const Tensor jacobian = read_beside(
          residuals, label, inputs_.sources(label, texts[named.first]), named.second,
          named.second.mask,
          [&](const Shape& shape) { return joined(shape, named.second.values.global_shape); });
      run_.optimizer.parameter(named.first).jacobian(jacobian);
    }
  }

  /// Binds as many residuals as the fit has had, all NaN.
  void fail_rows() {
    const std::int64_t count = std::max<std::int64_t>(inputs_.last_count("the fit"), 1);
    const Shape rows{EvenShares{count, world_.comm().size()}.of(world_.comm().rank()).size()};
    const auto unknown = [&](const Shape& shape) {
      Tensor array = world_.allocate(ScalarType::float64, shape);
      fill(world_.executor(), array, std::nan(""));
      return array;
    };
    run_.optimizer.residuals(unknown(rows));
    if (!run_.optimizer.wants_derivatives()) return;
    for (const auto& [name, field] : run_.fields)
      run_.optimizer.parameter(name).jacobian(unknown(joined(rows, field.values.global_shape)));
  }

  void read_statistics() {
    const std::vector<std::string> layers = names_in(run_.setup.layers);
    NamedValues inputs = values_by_name(arguments_, "--inputs", layers);
    NamedValues cotangents = values_by_name(arguments_, "--cotangents", layers);
    for (const std::string& layer : layers) {
      const Field& weight = run_.fields.at(run_.setup.layers.at(layer).weight);
      const auto read = [&](const Source& source) {
        const ArrayFile array = examine_together(world_, source, {&weight.model});
        const Slab slab =
            Slab::whole(world_.allocate(weight.values.data.type, array.encoding.shape));
        read_slab(world_, array, slab);
        return slab.data;
      };
      const auto outs = inputs_.sources("--cotangents " + layer, cotangents[layer]);
      const auto ins = inputs[layer].empty()
                           ? std::vector<Source>()
                           : inputs_.sources("--inputs " + layer, inputs[layer], true);
      if (ins.size() > 1 && ins.size() != outs.size())
        refuse("--inputs ", layer, " must have one file, or one for each of --cotangents");
      for (std::size_t k = 0; k < outs.size(); ++k) {
        const bool is_pass = ins.size() == 1;
        const Tensor in = ins.empty() ? Tensor() : read(ins[is_pass ? 0 : k]);
        run_.optimizer.layer(layer).record(in, read(outs[k]), {is_pass ? static_cast<int>(k) : 0});
      }
    }
  }

  Run& run_;
  const World& world_;
  Inputs& inputs_;
  const Arguments& arguments_;
  const std::optional<std::int64_t> point_;
  std::optional<double> objective_;
  bool has_failed_ = false;
};

}  // namespace

StepReport answer_request(Run& run, Inputs& inputs, const Arguments& arguments) {
  return Answer(run, inputs, arguments).step();
}

}  // namespace talweg::command
