#include <cmath>

#include "comm/concatenation.hpp"
#include "comm/gather_ranks.hpp"
#include "core/footprints.hpp"
#include "kernels/copy.hpp"

namespace talweg {
namespace {

using namespace detail;

/// Replaces `values` by their weighted means over ranks. `facts` describes the values, and must be
/// the same on every rank.
void take_means(GatherRanks& ranks, const std::string& facts, std::vector<double>& values,
                double weight) {
  ranks.agreement.locally([&] {
    if (weight >= 0 && std::isfinite(weight)) return;
    fail(ErrorCode::invalid_argument, "the weight is ", weight,
         "; it must be finite, and not negative");
  });
  Handshake handshake;
  handshake.sums[0] = weight;
  const double total = ranks.agree("mean", facts, handshake).sums[0];
  if (total == 0) fail(ErrorCode::invalid_argument, "every rank has weight 0, so there is no mean");
  for (double& value : values) value = weight > 0 ? weight * value : 0;
  ranks.comm->all_reduce(values, Reduce::sum);
  for (double& value : values) value /= total;
}

}  // namespace

void copy(const Execution& execution, const Tensor& to, const Tensor& from) {
  const Executor executor(execution);
  executor.check_reachable(to, "the target");
  executor.check_reachable(from, "the source");
  check_alike(to, "the target", from, "the source");
  check_writable(to, "the target");
  if (overlap(to, from)) fail(ErrorCode::invalid_argument, "the target overlaps the source");
  detail::copy(executor, to, from);
}

Gatherer::Gatherer(const Execution& execution, const Communicator& communicator)
    : ranks_(std::make_unique<GatherRanks>(execution, communicator)) {}

Gatherer::Gatherer(Gatherer&&) noexcept = default;
Gatherer& Gatherer::operator=(Gatherer&&) noexcept = default;
Gatherer::~Gatherer() = default;

Tensor Gatherer::concatenate(const Tensor& own, const GatherOptions& options) const {
  return concatenate_all({{"", own}}, options).at("");
}

NamedTensors Gatherer::concatenate_all(const NamedTensors& own,
                                       const GatherOptions& options) const {
  return or_abort(*ranks_->comm, [&] {
    Stacks stacks;
    ranks_->agreement.locally([&] {
      for (const auto& [name, tensor] : own)
        stacks[name] = {as_rows(ranks_->executor, tensor, name)};
    });
    ranks_->agree("concatenate", GatherRanks::facts_of(options));
    return detail::concatenate(ranks_->executor, *ranks_->comm, stacks, options.pad, options.total,
                               false);
  });
}

double Gatherer::mean(double value, double weight) const {
  return mean_all({{"", value}}, weight).at("");
}

std::map<std::string, double> Gatherer::mean_all(const std::map<std::string, double>& values,
                                                 double weight) const {
  return or_abort(*ranks_->comm, [&] {
    std::string facts;
    std::vector<double> numbers;
    for (const auto& [name, value] : values) {
      facts += concat("metric ", quote(name), "\ta number\n");
      numbers.push_back(value);
    }
    take_means(*ranks_, facts, numbers, weight);
    std::map<std::string, double> means;
    for (const auto& named : values) means.emplace(named.first, numbers[means.size()]);
    return means;
  });
}

Tensor Gatherer::mean(const Tensor& values, double weight) const {
  return or_abort(*ranks_->comm, [&] {
    const Executor& executor = ranks_->executor;
    std::vector<double> numbers;
    ranks_->agreement.locally([&] {
      executor.check_reachable(values, "the tensor");
      numbers = weight > 0 ? to_host<double>(executor, values) : std::vector<double>(values.size());
    });
    take_means(*ranks_, concat("the tensor\t", values.shape, "\n"), numbers, weight);
    return from_host(executor, "talweg::mean", numbers, values.shape);
  });
}

}  // namespace talweg
