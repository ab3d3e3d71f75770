#include "problem/taylor.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "comm/agreement.hpp"
#include "core/hash.hpp"
#include "kernels/copy.hpp"
#include "kernels/strided.hpp"
#include "problem/taylor_verdict.hpp"

namespace talweg::detail {
namespace {

/// This rank's part of one parameter, on the host.
struct Probe {
  const Entry* entry;
  std::vector<double> start, lower, upper;
  /// For each function under test, this rank's weighted term in the sum that gives its gradient.
  std::vector<std::vector<double>> gradients{};
  std::vector<double> sizes{}, direction{};
};

/// Each element's row-major index in the global array.
std::vector<std::int64_t> global_indices(const Entry& entry) {
  const Placement& placement = entry.placement;
  const Shape strides = row_major_strides(placement.global_shape);
  std::vector<std::int64_t> indices(entry.values.size());
  if (indices.empty()) return indices;
  const Strided layout(entry.values.shape, strides);
  const std::int64_t first = offset_of(entry.global_offset(whole(entry.values.shape)), strides);
  for (std::int64_t i = 0; i < length(indices); ++i) indices[i] = first + layout.offset(i);
  for (std::size_t k = 0; placement.index && k < placement.index->rows.size(); ++k) {
    for (std::int64_t i = 0; i < layout.row_size; ++i)
      indices[placement.index->rows[k] * layout.row_size + i] =
          placement.index->positions[k] * layout.row_size + i;
  }
  return indices;
}

/// The functions under test are the objective, and then the constraints with these indices.
Probe read_probe(const Executor& executor, const Entry& entry, double share,
                 const std::vector<std::size_t>& constraints) {
  const std::size_t size = entry.values.size();
  Probe probe{&entry, to_host<double>(executor, entry.values),
              entry.bounds ? to_host<double>(executor, entry.bounds->lower)
                           : std::vector(size, entry.step.lower),
              entry.bounds ? to_host<double>(executor, entry.bounds->upper)
                           : std::vector(size, entry.step.upper)};
  const auto read = [&](const Tensor& gradient) {
    probe.gradients.push_back(gradient && share != 0 ? to_host<double>(executor, gradient)
                                                     : std::vector<double>(size));
    for (double& value : probe.gradients.back()) value *= share;
  };
  read(entry.has_gradient ? entry.gradient : Tensor());
  for (const std::size_t k : constraints) read(entry.constraint_arrays[k]);
  if (entry.scales) probe.sizes = to_host<double>(executor, entry.scales);
  return probe;
}

/// Finds each entry's size: the caller's scale, or else the entry's magnitude, limited to the width
/// of its box. An entry near 0 takes its size from the parameter's largest entry. Collective.
void find_sizes(const Comm& comm, std::vector<Probe>& probes) {
  std::vector<double> largest(probes.size());
  for (std::size_t p = 0; p < probes.size(); ++p) {
    for (const double value : probes[p].start) largest[p] = std::max(largest[p], std::abs(value));
  }
  comm.all_reduce(largest, Reduce::max);
  for (std::size_t p = 0; p < probes.size(); ++p) {
    Probe& probe = probes[p];
    const double scale = probe.entry->step.options.scale;
    if (!is_automatic(scale)) probe.sizes.resize(probe.start.size(), scale);
    for (std::size_t i = probe.sizes.size(); i < probe.start.size(); ++i) {
      const double width = probe.upper[i] - probe.lower[i];
      const double unknown = largest[p] > 0 ? largest[p] : width < 1e20 ? width : 1;
      const double own = std::max(std::abs(probe.start[i]), 1e-3 * largest[p]);
      probe.sizes.push_back(std::min(probe.start[i] == 0 ? unknown : own, width));
    }
  }
}

/// Gives the probe a random direction, which depends only on the seed, names and global indices.
void aim_at_random(Probe& probe, std::int64_t seed) {
  const std::uint64_t key = Hash().integer(seed).text(probe.entry->name).value();
  for (const std::int64_t index : global_indices(*probe.entry))
    probe.direction.push_back(static_cast<double>(checksum_term(key, index) >> 11U) * 0x1p-52 - 1);
}

/// Sets the direction to steepest descent in units of the sizes, with a largest entry of 1. If the
/// whole gradient is zero, the direction is left as it is. Collective.
void aim_downhill(const Topology& topology, std::vector<Probe>& probes) {
  std::vector<std::vector<double>> slopes;
  double steepest = 0;
  for (const Probe& probe : probes) {
    std::vector<double>& own = slopes.emplace_back(probe.gradients[0]);
    (probe.entry->placement.replicated() ? topology.all() : topology.ensemble())
        .all_reduce(own, Reduce::sum);
    for (std::size_t i = 0; i < own.size(); ++i) {
      const bool is_held = probe.start[i] == (own[i] > 0 ? probe.lower[i] : probe.upper[i]);
      own[i] = is_held || !std::isfinite(own[i]) ? 0 : own[i] * probe.sizes[i];
      steepest = std::max(steepest, std::abs(own[i]));
    }
  }
  steepest = topology.all().all_reduced(steepest, Reduce::max);
  for (std::size_t p = 0; p < probes.size() && steepest > 0; ++p) {
    for (std::size_t i = 0; i < slopes[p].size(); ++i)
      probes[p].direction[i] = -slopes[p][i] / steepest;
  }
}

/// Scales the direction by the entries' sizes, and keeps the first step within the bounds. With
/// `may_turn`, an entry that would leave its bounds is reversed.
void fit_direction(Probe& probe, double step, bool may_turn) {
  for (std::size_t i = 0; i < probe.direction.size(); ++i) {
    const double wanted = probe.direction[i] * probe.sizes[i];
    const double below = std::min(0.0, (probe.lower[i] - probe.start[i]) / step);
    const double above = std::max(0.0, (probe.upper[i] - probe.start[i]) / step);
    const bool turns = may_turn && (wanted < below || wanted > above);
    probe.direction[i] = 0.99 * std::clamp(turns ? -wanted : wanted, below, above);
  }
}

/// Moves the parameter to start + step·direction. Adds this rank's share of each gradient times
/// the actual move, after rounding to the parameter's type, to `predicted`.
void move_to(const Executor& executor, const Probe& probe, double step,
             double* predicted = nullptr) {
  with_real_type(probe.entry->values.type, [&](auto zero) {
    std::vector<decltype(zero)> values(probe.start.begin(), probe.start.end());
    for (std::size_t i = 0; i < values.size() && step != 0; ++i) {
      values[i] += static_cast<decltype(zero)>(step * probe.direction[i]);
      for (std::size_t k = 0; k < probe.gradients.size(); ++k)
        predicted[k] += probe.gradients[k][i] * (values[i] - probe.start[i]);
    }
    copy(executor, probe.entry->values,
         from_host(executor, "talweg::taylor_test", values, probe.entry->values.shape));
  });
}

/// Takes the value that the caller's function has given, as this rank's term in the sum.
double take_value(BoundConstraint& constraint, double share) {
  if (share == 0) return 0;
  if (!constraint.own_value)
    fail(ErrorCode::invalid_argument,
         "the function of a Taylor test must give the value of constraint ",
         quote(constraint.name));
  return share * *constraint.own_value;
}

}  // namespace

TaylorReport taylor_test(const Executor& executor, const Topology& topology, Problem& problem,
                         const Shares& shares, const LossFunction& objective,
                         const Options& given) {
  const Comm& comm = topology.all();
  TaylorOptions options;
  std::vector<Probe> probes;
  bool has_floats = false;
  BoundConstraints& constraints = problem.constraints();
  std::vector<std::size_t> tested;
  for (std::size_t k = 0; k < constraints.size(); ++k) {
    if (!constraints[k].is_linear) tested.push_back(k);
  }
  collectively(comm, [&] {
    options = read_options<TaylorOptions>(given, "a Taylor test");
    if (!objective)
      fail(ErrorCode::invalid_argument, "a Taylor test needs a function for the objective");
    for (const Entry* entry : problem.entries()) {
      has_floats = has_floats || entry->values.type == ScalarType::float32;
      const double share =
          entry->placement.replicated() ? shares.replicated_gradient : shares.spread_gradient;
      probes.push_back(
          read_probe(executor, *entry, share * problem.options().gradient_scale, tested));
      aim_at_random(probes.back(), options.seed);
    }
  });
  double step = options.step;
  if (is_automatic(step)) {
    step = has_floats ? 0.04 : 0.01;
    find_sizes(comm, probes);
  } else {
    for (Probe& probe : probes) probe.sizes.assign(probe.start.size(), 1);
  }
  const bool is_random = options.direction == TaylorOptions::Direction::random;
  if (!is_random) aim_downhill(topology, probes);
  const std::size_t count = 1 + tested.size();
  std::vector<double> slopes(count);
  for (Probe& probe : probes) {
    fit_direction(probe, step, is_random);
    for (std::size_t k = 0; k < count; ++k)
      slopes[k] += std::inner_product(probe.direction.begin(), probe.direction.end(),
                                      probe.gradients[k].begin(), 0.0);
  }
  comm.all_reduce(slopes, Reduce::sum);

  // Returns the functions at a step of this length, and then the changes that their gradients
  // predict.
  const auto sample_at = [&](double length) {
    std::vector<double> own(2 * count);
    collectively(comm, [&] {
      for (const Probe& probe : probes) move_to(executor, probe, length, &own[count]);
    });
    call_user(executor, comm, [&] {
      std::exception_ptr error;
      try {
        for (BoundConstraint& constraint : constraints) constraint.own_value.reset();
        const double value = objective();
        if (shares.objective != 0) own[0] = shares.objective * value;
        for (std::size_t k = 1; k < count; ++k)
          own[k] = take_value(constraints[tested[k - 1]], shares.objective);
      } catch (...) {
        error = std::current_exception();
      }
      for (const Probe& probe : probes) move_to(executor, probe, 0);
      if (error) std::rethrow_exception(error);
    });
    comm.all_reduce(own, Reduce::sum);
    return own;
  };
  std::vector<double> steps;
  std::vector<TaylorSamples> samples(count);
  for (int halvings = 0; halvings <= options.halvings; ++halvings) {
    const std::vector<double> found = sample_at(steps.emplace_back(std::ldexp(step, -halvings)));
    for (std::size_t k = 0; k < count; ++k) {
      samples[k].values.push_back(found[k]);
      samples[k].predicted.push_back(found[count + k]);
    }
  }
  // The start is evaluated last, so that whatever the caller's function leaves behind belongs to
  // the starting point.
  const std::vector<double> start = sample_at(0);
  TaylorReport report;
  for (std::size_t k = 0; k < count; ++k) {
    TaylorReport& own = k == 0 ? report : report.constraints.emplace_back();
    if (k > 0) own.name = constraints[tested[k - 1]].name;
    own.steps = steps;
    own.predicted_slope = slopes[k];
    samples[k].start = start[k];
    samples[k].relative_error =
        std::max(options.noise, has_floats ? double{std::numeric_limits<float>::epsilon()}
                                           : std::numeric_limits<double>::epsilon());
    judge(own, samples[k]);
    if (own.verdict == TaylorVerdict::failed || report.passed) report.verdict = own.verdict;
    report.passed = report.verdict == TaylorVerdict::passed;
  }
  return report;
}

}  // namespace talweg::detail
