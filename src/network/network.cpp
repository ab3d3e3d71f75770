#include <talweg/network.hpp>

#include <cmath>

#include "comm/agreement.hpp"
#include "core/footprints.hpp"
#include "kernels/copy.hpp"
#include "network/samples.hpp"
#include "network/trainer.hpp"

namespace talweg {
namespace detail {

struct NetworkParts {
  Model model;
  Passes passes{model};
  Trainer trainer{model, passes};
  std::map<std::string, Streams, std::less<>> streams;  ///< by their lists of terms

  NetworkParts(const Execution& execution, const std::vector<std::int64_t>& widths,
               const Options& options)
      : model(execution, widths, options) {}

  StreamArrays streams_for(std::string_view wanted) {
    auto found = streams.find(wanted);
    if (found == streams.end()) {
      const int inputs = static_cast<int>(model.inputs());
      found = streams.emplace(wanted, Streams(model.executor(), wanted, inputs)).first;
    }
    return found->second.arrays();
  }

  PointArray like_inputs(const Tensor& array, std::string_view what, std::int64_t points) const {
    return point_array(model.executor(), array, what, points,
                       {{&PointArray::by_feature, model.inputs(), "inputs"}});
  }

  PointArray like_results(const Job& job, const Tensor& array, std::string_view what) const {
    const PointAxis outputs{&PointArray::by_feature, model.outputs(), "outputs"};
    if (job.streams.terms == 1 && array.rank() < 3)
      return point_array(model.executor(), array, what, job.count, {outputs});
    return point_array(model.executor(), array, what, job.count,
                       {{&PointArray::by_term, job.streams.terms, "terms"}, outputs});
  }

  Job job_for(Goal goal, const Tensor& inputs, std::string_view wanted = "value") {
    Job job;
    job.goal = goal;
    job.streams = streams_for(wanted);
    job.residuals = job.streams.terms * static_cast<int>(model.outputs());
    job.count = inputs.rank() > 0 ? inputs.shape[0] : 1;
    job.inputs = like_inputs(inputs, "the array of inputs", job.count);
    return job;
  }

  bool classifies() const { return model.options().loss == NetworkOptions::Loss::cross_entropy; }

  Job job_for_targets(const Tensor& inputs, const Tensor& targets,
                      std::string_view wanted = "value") {
    Job job = job_for(classifies() ? Goal::cross_entropy : Goal::squares, inputs, wanted);
    if (classifies() && job.streams.count + job.streams.terms > 2)
      fail(ErrorCode::invalid_argument, "targets for derivatives need loss=squares");
    job.data = classifies() && targets && !is_real(targets.type)
                   ? point_array(model.executor(), targets, "the array of classes", job.count,
                                 {{&PointArray::by_feature, 1, "class"}}, true)
                   : like_results(job, targets, "the array of targets");
    return job;
  }

  void refuse_bad_points(const Tensor& inputs, const Tensor& targets) const {
    refuse_nonfinite_points(model.executor(), inputs, "the array of inputs");
    if (!targets) return;
    refuse_nonfinite_points(model.executor(), targets, "the array of targets");
    if (classifies()) refuse_wrong_classes(model.executor(), targets, model.outputs());
  }

  /// Returns `work()`, or NaN if its error is being held.
  template <class Work>
  double training(const Work& work) const {
    double loss = StepReport::unknown;
    const auto run = [&] { loss = work(); };
    trainer.locally(std::cref(run));
    return loss;
  }
};

namespace {

/// A strip's results are written while other strips are still to be read.
void check_written(const Tensor& array, std::string_view what,
                   std::initializer_list<const Tensor*> read) {
  check_writable(array, what);
  for (const Tensor* other : read) {
    if (overlap(array, *other))
      fail(ErrorCode::invalid_argument, what, " overlaps another array of this call");
  }
}

}  // namespace
}  // namespace detail

using detail::fail;
using detail::Goal;
using detail::HostWeights;
using detail::Job;
using detail::PointArray;

Network::Network(const Execution& execution, const std::vector<std::int64_t>& widths,
                 const Options& options)
    : parts_(std::make_shared<detail::NetworkParts>(execution, widths, options)) {}

void Optimizer::add_network(const std::string& name, const Network& network,
                            const Options& layer_options) {
  network.parts_->trainer.join(address_, name, layer_options);
}

bool Network::standardize(const TensorRef& inputs, const TensorRef& targets) {
  const detail::Model& model = parts_->model;
  const detail::Executor& executor = model.executor();
  detail::Trainer& trainer = parts_->trainer;
  if (trainer.has_trained()) return false;
  HostWeights weights(executor, model.weights(), model.units());
  if (!weights.inputs.is_plain() || !weights.outputs.is_plain()) return false;

  const bool has_targets = targets && !parts_->classifies();
  trainer.locally([&] {
    targets ? parts_->job_for_targets(inputs, targets) : parts_->job_for(Goal::results, inputs);
    parts_->refuse_bad_points(inputs, targets);
  });
  const detail::Comm* comm = trainer.agree(has_targets ? "standardize" : "standardize the inputs");
  const detail::Units input_units = measure_units(executor, comm, inputs, model.inputs());
  const detail::Units output_units =
      has_targets ? measure_units(executor, comm, targets, model.outputs()) : weights.outputs;
  weights.express_in(input_units, output_units);
  if (!model.has_first_weights()) weights.write_weights(executor, model.weights());
  weights.write_units(executor, model.units());
  if (comm == nullptr || comm->size() == 1) trainer.note_local_units();
  return true;
}

void Network::predict(const TensorRef& inputs, const TensorRef& outputs) const {
  differentiate(inputs, "value", outputs);
}

void Network::differentiate(const TensorRef& inputs, std::string_view wanted,
                            const TensorRef& results) const {
  const std::string_view what = wanted == "value" ? "the array of outputs" : "the array of results";
  Job job = parts_->job_for(Goal::results, inputs, wanted);
  job.data = parts_->like_results(job, results, what);
  detail::check_written(results, what, {&inputs});
  parts_->passes.run(job);
}

std::int64_t Network::count_terms(std::string_view wanted) const {
  return parts_->streams_for(wanted).terms;
}

double Network::loss(const TensorRef& inputs, const TensorRef& targets) const {
  const Job job = parts_->job_for_targets(inputs, targets);
  parts_->passes.run(job);
  const double sum = parts_->passes.loss();
  if (!std::isfinite(sum)) parts_->refuse_bad_points(inputs, targets);
  return job.mean_factor() * sum;
}

double Network::backpropagate(const TensorRef& inputs, const TensorRef& targets, LossTerm term) {
  return backpropagate_terms(inputs, "value", targets, term);
}

double Network::backpropagate_terms(const TensorRef& inputs, std::string_view wanted,
                                    const TensorRef& targets, LossTerm term) {
  const auto explain = [&] { parts_->refuse_bad_points(inputs, targets); };
  return parts_->training([&] {
    return parts_->trainer.evaluate(parts_->job_for_targets(inputs, targets, wanted), term,
                                    std::cref(explain));
  });
}

double Network::backpropagate_residuals(const TensorRef& inputs, std::string_view wanted,
                                        const TensorRef& residuals, const TensorRef& slopes,
                                        LossTerm term) {
  // Residuals that are not finite may be those of a trial point, from which a solver backs off.
  const auto explain = [&] { parts_->refuse_bad_points(inputs, {}); };
  return parts_->training([&] {
    const detail::Model& model = parts_->model;
    Job job = parts_->job_for(Goal::residuals, inputs, wanted);
    job.residuals = residuals.rank() > 1 ? static_cast<int>(residuals.shape[1]) : 1;
    job.data = point_array(model.executor(), residuals, "the array of residuals", job.count,
                           {{&PointArray::by_feature, job.residuals, "residuals"}});
    job.slopes = point_array(model.executor(), slopes, "the array of slopes", job.count,
                             {{&PointArray::by_residual, job.residuals, "residuals"},
                              {&PointArray::by_term, job.streams.terms, "terms"},
                              {&PointArray::by_feature, model.outputs(), "outputs"}});
    return parts_->trainer.evaluate(job, term, std::cref(explain));
  });
}

void Network::backward(const TensorRef& inputs, const TensorRef& cotangents,
                       const TensorRef& input_cotangents, bool add) {
  backward_terms(inputs, "value", cotangents, input_cotangents, add);
}

void Network::backward_terms(const TensorRef& inputs, std::string_view wanted,
                             const TensorRef& cotangents, const TensorRef& input_cotangents,
                             bool add) {
  parts_->training([&] {
    Job job = parts_->job_for(Goal::cotangents, inputs, wanted);
    job.data = parts_->like_results(job, cotangents, "the array of cotangents");
    if (input_cotangents) {
      const std::string_view what = "the array of the inputs' cotangents";
      job.input_cotangents = parts_->like_inputs(input_cotangents, what, job.count);
      detail::check_written(input_cotangents, what, {&inputs, &cotangents});
    }
    return parts_->trainer.evaluate(job, {add ? 1 : 0}, {});
  });
}

detail::NetworkArrays Network::arrays_for_kernel(ScalarType type, int widest) const {
  const detail::Model& model = parts_->model;
  if (type != model.type() || widest < model.widest())
    fail(ErrorCode::invalid_argument, "this network needs evaluator<",
         model.type() == ScalarType::float32 ? "float" : "double", ", ", model.widest(),
         ">(), or a wider one");
  return model.arrays();
}

Network::Arrays Network::state_dict() const {
  const detail::Model& model = parts_->model;
  HostWeights weights(model.executor(), model.weights(), model.units());
  weights.express_plainly();
  return weights.copies(model.weights());
}

void Network::load_state_dict(const Arrays& arrays) {
  const detail::Model& model = parts_->model;
  const detail::Executor& executor = model.executor();
  for (const auto& [name, array] : arrays) {
    const std::string what = detail::concat("the array ", detail::quote(name));
    const auto own = model.weights().find(name);
    if (own == model.weights().end())
      fail(ErrorCode::invalid_argument, "the network has no use for ", what,
           "; its names run from ", "\"0.weight\" to \"", 2 * model.layers() - 2, ".bias\"");
    detail::check_tensor(array, what);
    if (array.shape != own->second.shape)
      fail(ErrorCode::invalid_argument, what, " is ", array.shape, ", and the network's is ",
           own->second.shape);
    for (const double entry : detail::to_host<double>(executor, array)) {
      if (!std::isfinite(entry)) fail(ErrorCode::invalid_argument, what, " holds ", entry);
    }
  }
  for (const auto& [name, own] : model.weights()) {
    if (arrays.count(name) == 0)
      fail(ErrorCode::invalid_argument, "the array ", detail::quote(name), " is missing");
  }
  detail::take_plain_weights(executor, arrays, model.weights(), model.units());
}

const Network::Arrays& Network::weights() const { return parts_->model.weights(); }

const Network::Arrays& Network::gradients() const { return parts_->model.gradients(); }

bool Network::classifies() const { return parts_->classifies(); }

const std::vector<std::int64_t>& Network::widths() const { return parts_->model.widths(); }

}  // namespace talweg
