#include "optimizer/taylor.hpp"

#include <cmath>
#include <iomanip>
#include <limits>
#include <sstream>

#include "comm/agreement.hpp"
#include "core/hash.hpp"
#include "kernels/copy.hpp"
#include "kernels/strided.hpp"

namespace talweg {
namespace detail {
namespace {

/// One parameter's start and direction, on the host.
struct Probe {
  const Entry* entry;
  std::vector<double> start, direction;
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

/// The direction depends only on the seed, names and global indices. It keeps the first step in the
/// box.
Probe make_probe(const Executor& executor, const Entry& entry, const Settings& settings) {
  Probe probe{&entry, to_host<double>(executor, entry.values), {}};
  const std::vector<double> lower = entry.bounds
                                        ? to_host<double>(executor, entry.bounds->lower)
                                        : std::vector(probe.start.size(), entry.turn.lower);
  const std::vector<double> upper = entry.bounds
                                        ? to_host<double>(executor, entry.bounds->upper)
                                        : std::vector(probe.start.size(), entry.turn.upper);
  const std::uint64_t key = Hash().integer(settings.integer("seed")).text(entry.name).value();
  const double step = settings.real("step");
  for (const std::int64_t index : global_indices(entry)) {
    const std::size_t i = probe.direction.size();
    const double wanted = static_cast<double>(checksum_term(key, index) >> 11U) * 0x1p-52 - 1;
    const double below = std::min(0.0, (lower[i] - probe.start[i]) / step);
    const double above = std::max(0.0, (upper[i] - probe.start[i]) / step);
    probe.direction.push_back(
        0.99 * std::clamp(wanted < below || wanted > above ? -wanted : wanted, below, above));
  }
  return probe;
}

void move_to(const Executor& executor, const Probe& probe, double step) {
  with_real_type(probe.entry->values.type, [&](auto zero) {
    std::vector<decltype(zero)> values(probe.start.begin(), probe.start.end());
    for (std::size_t i = 0; i < values.size() && step != 0; ++i)
      values[i] += static_cast<decltype(zero)>(step * probe.direction[i]);
    copy(executor, probe.entry->values,
         from_host(executor, "talweg::taylor_test", values, probe.entry->values.shape));
  });
}

void judge(TaylorReport& report, const std::vector<double>& changes, double rounding) {
  std::size_t last = 0;
  while (last + 1 < changes.size() && !(report.remainders[last + 1] <= rounding)) ++last;
  report.order = last == 0 && report.remainders[0] <= 4 * rounding
                     ? std::numeric_limits<double>::infinity()
                     : std::log2(report.remainders[std::max<std::size_t>(last, 1) - 1] /
                                 report.remainders[std::max<std::size_t>(last, 1)]);
  last = std::max<std::size_t>(last, 1);
  report.measured_slope = (4 * changes[last] - changes[last - 1]) / report.steps[last - 1];
  report.passed = report.order > 1.8;
}

}  // namespace

const OptionTable& taylor_options() {
  static const OptionTable table{
      Option::real("step", 1e-2, positive, "The most that the first step changes an entry by")
          .setup(),
      Option::integer("halvings", 12, {1, 60}, "How often it is halved").setup(),
      Option::real("noise", 0, non_negative,
                   "The objective's relative error, if that is more than rounding, as after an "
                   "iterative solve")
          .setup(),
      Option::integer("seed", 0, {}, "For the direction").setup()};
  return table;
}

TaylorReport taylor_test(const Executor& executor, const Comm& comm, ParameterSet& parameters,
                         const Shares& shares, const LossFunction& objective,
                         const Options& options) {
  Settings settings;
  std::vector<Probe> probes;
  double slope = 0;
  double epsilon = std::numeric_limits<double>::epsilon();
  collectively(comm, [&] {
    settings = Settings({&taylor_options()}, Assignments(options), "a Taylor test");
    if (!objective)
      fail(ErrorCode::invalid_argument, "a Taylor test needs a function for the objective");
    for (const Entry* entry : parameters.entries()) {
      if (entry->values.type == ScalarType::float32)
        epsilon = std::numeric_limits<float>::epsilon();
      const Probe& probe = probes.emplace_back(make_probe(executor, *entry, settings));
      const double share =
          entry->placement.replicated() ? shares.replicated_gradient : shares.spread_gradient;
      if (!entry->has_gradient || share == 0) continue;
      const std::vector<double> gradient = to_host<double>(executor, entry->gradient);
      for (std::size_t i = 0; i < gradient.size(); ++i)
        slope += share * gradient[i] * probe.direction[i];
    }
  });
  const auto value_at = [&](double step) {
    double own = 0;
    collectively(comm, [&] {
      for (const Probe& probe : probes) move_to(executor, probe, step);
    });
    collectively(comm, [&] {
      std::exception_ptr error;
      try {
        own = objective();
      } catch (...) {
        error = std::current_exception();
      }
      for (const Probe& probe : probes) move_to(executor, probe, 0);
      if (error) std::rethrow_exception(error);
    });
    return comm.all_reduced(shares.objective == 0 ? 0 : shares.objective * own, Reduce::sum);
  };

  TaylorReport report;
  report.predicted_slope =
      comm.all_reduced(slope, Reduce::sum) * parameters.settings().real("gradient_scale");
  // The start comes last, so that whatever the function leaves behind belongs to it.
  std::vector<double> changes;
  for (int k = 0; k <= settings.integer("halvings"); ++k)
    changes.push_back(value_at(report.steps.emplace_back(std::ldexp(settings.real("step"), -k))));
  const double start = value_at(0);
  const double size = std::max(std::abs(start), std::abs(changes.front()));
  for (std::size_t k = 0; k < changes.size(); ++k) {
    changes[k] -= start;
    report.remainders.push_back(std::abs(changes[k] - report.steps[k] * report.predicted_slope));
  }
  judge(report, changes, 50 * std::max(epsilon, settings.real("noise")) * size);
  return report;
}

}  // namespace detail

std::string TaylorReport::text() const {
  using detail::concat;
  const auto brief = [](double value) {
    std::ostringstream out;
    out.imbue(std::locale::classic());
    out << std::setprecision(4) << value;
    return out.str();
  };
  std::string lines = "step\tremainder\n";
  for (std::size_t k = 0; k < steps.size(); ++k)
    lines += concat(brief(steps[k]), "\t", brief(remainders[k]), "\n");
  return concat(lines, "The gradient ", passed ? "agrees" : "does not agree",
                " with the objective: order ", brief(order), ", slope ", brief(predicted_slope),
                " against ", brief(measured_slope), ".\n");
}

}  // namespace talweg
