#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include <talweg/curvature.hpp>

#include "methods/kfac/layer.hpp"

namespace talweg::detail {

/// What K-FAC keeps for a whole optimizer.
struct Curvature {
  /// The numbers that a checkpoint holds.
  struct Course {
    std::int64_t burned_in = 0;   ///< steps that only gathered statistics
    std::int64_t updates = 0;     ///< steps after those
    std::int64_t failures = 0;    ///< the latest refreshes in a row in which an inverse failed
    std::int64_t halvings = 0;    ///< where the line search ended last
    std::int64_t rejections = 0;  ///< the latest steps in a row that were rejected
    double damping = 0;           ///< once it has adapted

    /// Calls `visit(name, number)` for each.
    template <class Visit>
    void for_numbers(const Visit& visit) {
      visit("burned_in", burned_in);
      visit("updates", updates);
      visit("failed_refreshes", failures);
      visit("halvings", halvings);
      visit("rejections", rejections);
      visit("damping", damping);
    }
  };

  bool is_burning_in(const Settings& settings) const {
    return course.updates == 0 && course.burned_in < settings.integer("burn_in_steps");
  }

  /// Whether the coming step averages in statistics for the layer.
  bool is_due(const LayerState& layer, const Settings& settings) const {
    return settings.find("curvature_period") != nullptr &&
           (layer.statistics_overdue || course.updates % settings.integer("curvature_period") == 0);
  }

  bool wants_statistics(const Settings& settings) const {
    return !is_stepping && std::any_of(layers.begin(), layers.end(), [&](const auto& named) {
      return is_due(named.second, settings);
    });
  }

  /// Gives each layer an owner, and that its inverses. The plan depends only on the layers.
  void allocate(const Executor& executor, const Comm& comm);

  /// Goes back to before the first step.
  void restart(const Executor& executor, bool drops_layers);

  void forget_recorded() {
    for (auto& [name, layer] : layers) layer.recorded = {};
  }

  std::int64_t state_bytes() const;

  /// Lines of "subject<tab>fact", for the ranks to compare.
  std::string describe() const;

  std::map<std::string, LayerState, NaturalOrder> layers;
  Course course;
  bool is_stepping = false;  ///< so the caller's functions cannot add to sums that are in use
  CurvatureProduct product;
  LossFunction loss;
  std::optional<Worker> recorder;  ///< it grows with the largest batch
  std::int64_t recorder_bytes = 0;
};

/// What preconditioning the layer costs and takes.
BlockScheduler::Job job_of(const LayerState& layer);

/// Each layer's owner.
std::vector<int> plan_layers(const Curvature& curvature, int ranks);

/// Adds what the layers keep, and need in a step.
void add_layer_estimate(const Executor& executor, const Comm& comm, const Curvature& curvature,
                        MemoryEstimate& estimate);

/// Layer::record. It throws, and changes nothing, if the arrays do not fit the layer.
void record_statistics(const Executor& executor, bool portable, Curvature& curvature,
                       LayerState& layer, const Tensor& inputs, const Tensor& cotangents,
                       Pass pass);

}  // namespace talweg::detail
