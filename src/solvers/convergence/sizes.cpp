#include "solvers/convergence/sizes.hpp"

#include <algorithm>

#include "solvers/convergence/thresholds.hpp"
#include "solvers/vectors/entries.hpp"

namespace talweg::detail {
namespace {

struct MeasureScales {
  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    if (!entries.has_scale_array()) return;
    const auto scale = entries.scale();
    entries.keep_largest(0, [&](int i) { return scale[i]; });
  }
};

}  // namespace

Sizes::Sizes(Vectors& vectors, SizesState& state, bool has_scale_arrays, double floor_share)
    : vectors_(vectors),
      state_(state),
      floor_share_(floor_share),
      array_scales_(vectors.parameters().size()) {
  static const std::string label = "talweg::sizes::scales";
  state.largest.resize(array_scales_.size());
  state.peaks.resize(array_scales_.size());
  if (!has_scale_arrays) return;
  publish(Extents(array_scales_.size()));
  vectors.run(label, MeasureScales{}, 0, 1);
  for (std::size_t i = 0; i < array_scales_.size(); ++i) array_scales_[i] = vectors.largest(0, i);
}

double Sizes::given(std::size_t parameter) const {
  const double option = vectors_.parameters()[parameter]->options.scale;
  return has_array(parameter) ? array_scales_[parameter] : is_automatic(option) ? 0 : option;
}

bool Sizes::is_guessed(std::size_t parameter) const {
  return start_size(parameter) == 0 && !is_given(parameter);
}

bool Sizes::has_guess() const {
  for (std::size_t i = 0; i < array_scales_.size(); ++i) {
    if (is_guessed(i)) return true;
  }
  return false;
}

double Sizes::typical(std::size_t parameter) const {
  if (is_guessed(parameter)) return std::max(state_.unit, state_.peaks[parameter]);
  return is_given(parameter) ? given(parameter) : start_size(parameter);
}

void Sizes::publish(const Extents& at) {
  double most = 0;
  is_scaled_ = false;
  for (std::size_t i = 0; i < at.size(); ++i) {
    if (!is_guessed(i)) most = std::max(most, typical(i));
    is_scaled_ = is_scaled_ || is_given(i);
  }
  vectors_.set_facts([&](std::size_t i, ParameterFacts& facts) {
    facts.is_guessed = is_guessed(i);
    facts.typical = typical(i);
    facts.current = std::max(state_.largest[i], threshold::least_size * facts.typical);
    const bool has_only_box = facts.is_guessed && state_.peaks[i] == 0 && at[i].largest_width > 0 &&
                              at[i].largest_width < no_bound;
    facts.step_unit = has_only_box ? at[i].largest_width : facts.typical;
    facts.floor_share = floor_share_;
    facts.largest_width = at[i].largest_width;
    facts.widest_box =
        0.99 * std::min(no_bound, facts.is_guessed ? no_bound : threshold::far * facts.typical);
    facts.common_factor = 1 / (most > 0 ? most : facts.typical);
    const double ratio = facts.is_guessed ? 1 : facts.typical / most;
    facts.metric_factor = has_array(i)                                       ? 1 / most
                          : !is_scaled_ && ratio * threshold::same_unit >= 1 ? 1
                                                                             : ratio;
  });
}

void Sizes::begin(const Extents& at) {
  state_.unit = 1;
  for (std::size_t i = 0; i < at.size(); ++i) {
    const auto [largest, width] = at[i];
    start_size(i) = width > 0 ? std::min(largest, width) : largest;
    state_.peaks[i] = 0;
  }
  accept(at);
}

void Sizes::disown_start() {
  for (std::size_t i = 0; i < array_scales_.size(); ++i) start_size(i) = state_.peaks[i] = 0;
}

void Sizes::accept(const Extents& at) {
  for (std::size_t i = 0; i < at.size(); ++i) {
    state_.largest[i] = at[i].largest;
    state_.peaks[i] = std::max(state_.peaks[i], at[i].largest);
  }
  publish(at);
}

void Sizes::correct(const Extents& at) {
  for (std::size_t i = 0; i < at.size(); ++i) {
    if (start_size(i) > 0 && at[i].largest > threshold::clearly * state_.largest[i])
      start_size(i) = std::max(start_size(i), at[i].largest);
  }
}

bool Sizes::adopt_first_moves(const Extents& at) {
  bool has_moved = false;
  for (std::size_t i = 0; i < at.size(); ++i) {
    if (!is_guessed(i) || state_.peaks[i] > 0 || at[i].largest == 0) continue;
    state_.unit = has_moved ? std::min(state_.unit, at[i].largest) : at[i].largest;
    has_moved = true;
  }
  return has_moved;
}

double Sizes::growth(std::size_t parameter, double largest) const {
  // A few more strides would overflow the entries, or their squares.
  const double huge = threshold::is_float(vectors_.precision()) ? 1e33 : 1e150;
  const double ratio =
      largest /
      (is_guessed(parameter) ? state_.unit : std::max(typical(parameter), start_size(parameter)));
  return largest > huge && ratio * threshold::least_size > 1 ? Range::unbounded : ratio;
}

double Sizes::growth(const Extents& at) const {
  double most = 0;
  for (std::size_t i = 0; i < at.size(); ++i) most = std::max(most, growth(i, at[i].largest));
  return most;
}

double Sizes::growth() const {
  double most = 0;
  for (std::size_t i = 0; i < state_.largest.size(); ++i)
    most = std::max(most, growth(i, state_.largest[i]));
  return most;
}

}  // namespace talweg::detail
