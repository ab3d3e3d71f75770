#include "solvers/search/descent_passes.hpp"

#include "solvers/search/passes.hpp"

namespace talweg::detail {
namespace {

template <class Entries>
KOKKOS_FORCEINLINE_FUNCTION int history_vector(const Entries& entries, int k) {
  return static_cast<int>(entries.number(k));
}

struct MeasureStep {
  int gradient, s_vector, count;

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    using M = MeasuredStep;
    const Boxed<Entries> at(entries, Vector::evaluated);
    const auto before = entries.read(Vector::accepted);
    const auto s = entries.map([&](int i) { return at.x[i] - before[i]; });
    InspectEvaluation{true, gradient}(entries, at, before, s);

    const auto g = entries.read(gradient);
    const auto d = entries.read(Vector::direction);
    const auto free = entries.map([&](int i) { return at.unless_blocked(i, -g[i], g[i]); });
    const auto metric = metric_of(entries, at, false);
    const auto weight = entries.weights();
    entries.add(M::path_slope, [&](int i) { return at.unless_blocked(i, d[i], g[i]) * d[i]; });
    entries.add(M::gradient_square, [&](int i) { return free[i] * metric[i] * free[i]; });
    entries.keep_largest(M::projected_gradient, [&](int i) {
      return at_most(fabs(g[i] / weight[i]), at_least(at.room(i, -g[i]), 0.0));
    });
    if (s_vector < 0 && count == 0) return;

    const auto old = entries.read(Vector::gradient);
    const auto y = entries.rounded([&](int i) {
      const double room = at_most(at.room(i, -1), at.room(i, 1));
      return room + fabs(s[i]) > 0 ? g[i] - old[i] : 0;
    });
    if (s_vector >= 0) {
      entries.write(s_vector, s);
      entries.write(s_vector + 1, y);
    }
    entries.add(M::s_dot_y, [&](int i) { return s[i] * y[i]; });
    entries.add(M::s_dot_gradient, [&](int i) { return s[i] * free[i]; });
    entries.add(M::s_square, [&](int i) { return s[i] * s[i]; });
    entries.add(M::y_square, [&](int i) { return y[i] * y[i]; });
    for (int k = 0; k < count; ++k) {
      const auto older = entries.read(history_vector(entries, k));
      entries.add(M::first_of_history + 2 * k, [&](int i) { return older[i] * y[i]; });
      entries.add(M::first_of_history + 2 * k + 1, [&](int i) { return older[i] * free[i]; });
    }
  }
};

struct FormDirection {
  DirectionPlan plan;

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    using Work = DirectionPlan::Work;
    const bool accepts = plan.gradient != Vector::gradient;
    const Boxed<Entries> at(entries, accepts ? Vector::evaluated : Vector::accepted);
    const auto g = entries.read(plan.gradient);
    if (accepts) {
      entries.write(Vector::accepted, at.x);
      entries.write(Vector::gradient, g);
    }
    if (plan.is_start)
      entries.write(Vector::sizes, entries.map([&](int i) { return fabs(at.x[i]); }));
    if (plan.work == Work::none) return;

    const auto vector = [&](int k) { return history_vector(entries, k); };
    auto q = entries.map([&](int i) { return at.unless_blocked(i, -g[i], g[i]); });
    if (plan.work == Work::dots) {
      const auto given = entries.read(Vector::direction);
      for (int i = 0; i < entries.size; ++i) q[i] = given[i];
    } else {
      entries.add_multiples(q, plan.count, plan.count, vector);
      if (plan.work == Work::to_work) return entries.write(work_vector, q);
      const auto metric = metric_of(entries, at, plan.is_relative);
      for (int i = 0; i < entries.size; ++i) q[i] *= metric[i];
      entries.write(Vector::direction, q);
      if (plan.count == 0) return;
      const auto first = entries.read(vector(0));
      entries.add(plan.count, [&](int i) { return first[i] * metric[i] * first[i]; });
    }
    for (int k = 0; k < plan.count; ++k) {
      const auto own = entries.read(vector(k));
      entries.add(k, [&](int i) { return own[i] * q[i]; });
    }
  }
};

struct FinishDirection {
  double factor;
  int count;
  bool confines;

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    using M = MeasuredDirection;
    const Boxed<Entries> at(entries, Vector::accepted);
    const auto g = entries.read(Vector::gradient);
    const auto before = entries.read(Vector::direction);
    auto sum = entries.map([&](int i) { return factor * before[i]; });
    entries.add_multiples(sum, count, count, [&](int k) { return history_vector(entries, k); });
    for (int i = 0; i < (confines ? entries.size : 0); ++i) {
      const double inside = at.unless_blocked(i, sum[i], sum[i]);
      const double unless_held = at.unless_blocked(i, -g[i], inside);
      sum[i] = g[i] == 0 ? inside : unless_held;
    }
    const auto d = entries.rounded([&](int i) { return sum[i]; });
    entries.write(Vector::direction, d);

    entries.add(M::slope, [&](int i) { return g[i] * d[i]; });
    entries.add(M::magnitude, [&](int i) { return fabs(g[i] * at.x[i]) * (d[i] == 0 ? 0 : 1); });
    entries.keep_largest(M::move, [&](int i) { return d[i]; });
    const auto size = entry_sizes(entries, at, [](int) { return 0.0; });
    entries.keep_largest(M::relative_step, [&](int i) { return d[i] / size[i]; });
    if (!entries.has_scale_array()) return;
    const auto scale = entries.scale();
    entries.keep_largest(M::move_over_scale, [&](int i) { return d[i] / scale[i]; });
  }
};

}  // namespace

void measure_step(Vectors& vectors, int gradient, int s_vector, int count) {
  static const std::string label = "talweg::descent::measure_step";
  vectors.run(label, MeasureStep{gradient, s_vector, count},
              MeasuredStep::first_of_history + 2 * count, MeasuredStep::maxima);
}

void form_direction(Vectors& vectors, const DirectionPlan& plan) {
  static const std::string label = "talweg::descent::form_direction";
  const bool has_sums = plan.work >= DirectionPlan::Work::by_metric && plan.count > 0;
  vectors.run(label, FormDirection{plan}, has_sums ? plan.count + 1 : 0);
}

void finish_direction(Vectors& vectors, double factor, int count, bool confines) {
  static const std::string label = "talweg::descent::finish_direction";
  vectors.run(label, FinishDirection{factor, count, confines}, MeasuredDirection::sums,
              MeasuredDirection::maxima);
}

}  // namespace talweg::detail
