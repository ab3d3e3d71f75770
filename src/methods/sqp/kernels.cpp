#include "methods/sqp/kernels.hpp"

#include "solvers/search/constrained_passes.hpp"
#include "solvers/search/constrained_search.hpp"

namespace talweg::detail {
namespace {

/// The history has s and y for each slot.
enum SqpVector : int { target = Vector::direction, first_pair = ConstrainedVector::first_own };

/// The multipliers follow the numbers for `sizes_of`.
struct AcceptForSqp {
  int slot;

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    const Boxed<Entries> at(entries, Vector::evaluated);
    const auto before = entries.read(Vector::accepted);
    const auto s = entries.map([&](int i) { return at.x[i] - before[i]; });
    const auto size = sizes_of(entries, at, {});

    auto y = entries.all(0);
    accept_evaluated(entries, at, size, [&](int k, const auto& gradient) {
      const double multiplier = entries.number(entries.functions() + k);
      if (slot < 0 || multiplier == 0) return;
      const auto old = entries.read(entries.gradient(k).accepted);
      for (int i = 0; i < entries.size; ++i) y[i] += multiplier * (gradient[i] - old[i]);
    });
    if (slot < 0) return;
    // An entry that has stayed on a bound is left out, so that the pairs describe the free ones.
    entries.write(first_pair + 2 * slot, s);
    entries.write(first_pair + 2 * slot + 1, entries.map([&](int i) {
      const double room = at_most(at.x[i] - at.lower[i], at.upper[i] - at.x[i]);
      return room + fabs(s[i]) > 0 ? y[i] : 0;
    }));
  }
};

/// The numbers are the columns' weights, and then the multipliers.
struct CombineColumns {
  enum class Purpose { measure, try_weights, aim };
  Purpose purpose;
  int count;

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    const Boxed<Entries> at(entries, Vector::accepted);
    const auto size = entries.read(Vector::sizes);
    const auto over_size = entries.map([&](int i) { return 1 / size[i]; });
    // A column is a vector times the sizes, or for a step over them.
    const auto vector_of = [&](int k) {
      return k < entries.functions() ? entries.gradient(k).accepted
                                     : first_pair + k - entries.functions();
    };
    const auto is_step = [&](int k) {
      return k >= entries.functions() && (k - entries.functions()) % 2 == 0;
    };
    const auto in_sizes = [&](const auto& values) {
      return entries.map([&](int i) { return values[i] * size[i]; });
    };
    const auto over_sizes = [&](const auto& values) {
      return entries.map([&](int i) { return values[i] * over_size[i]; });
    };

    auto of_steps = entries.all(0);
    auto of_gradients = entries.all(0);
    for (int k = 0; k < count && purpose != Purpose::measure; ++k) {
      const double weight = entries.number(k);
      if (weight == 0) continue;
      const auto own = entries.read(vector_of(k));
      auto& sum = is_step(k) ? of_steps : of_gradients;
      TALWEG_INDEPENDENT
      for (int i = 0; i < entries.size; ++i) sum[i] -= weight * own[i];
    }
    const auto wanted =
        entries.map([&](int i) { return of_steps[i] * over_size[i] + of_gradients[i] * size[i]; });
    if (purpose == Purpose::aim) {
      // Rounding must not leave an entry a hair away from the bound that it is headed for.
      entries.write(target, entries.map([&](int i) {
        const double end = at.x[i] + wanted[i] * size[i];
        const double hair = 1e-12 * fabs(wanted[i] * size[i]);
        const double unless_low = end >= at.upper[i] - hair ? at.upper[i] : end;
        return end <= at.lower[i] + hair ? at.lower[i] : unless_low;
      }));
      return look_out(entries, at, size, entries.read(target), count);
    }

    const auto d = entries.map([&](int i) {
      return clamp(wanted[i], (at.lower[i] - at.x[i]) * over_size[i],
                   (at.upper[i] - at.x[i]) * over_size[i]);
    });
    const auto is_free = entries.map([&](int i) {
      const double unless_fixed = d[i] == wanted[i] ? 1 : 0;
      return at.width(i) > 0 ? unless_fixed : 0;
    });
    entries.add(0, [&](int i) { return d[i] * d[i]; });
    const auto d_for_steps = over_sizes(d);
    const auto d_for_gradients = in_sizes(d);
    for (int k = 0; k < count && purpose != Purpose::measure; ++k) {
      const auto own = entries.read(vector_of(k));
      const auto& factor = is_step(k) ? d_for_steps : d_for_gradients;
      entries.add(1 + k, [&](int i) { return own[i] * factor[i]; });
    }
    const auto free_for_steps = over_sizes(is_free);
    const auto free_for_gradients = in_sizes(is_free);
    entries.add_gram(1 + count, count, [&](int k) {
      const auto own = entries.read(vector_of(k));
      const auto& factor = is_step(k) ? free_for_steps : free_for_gradients;
      return entries.map([&](int i) { return own[i] * factor[i]; });
    });
  }
};

struct MoveToTarget {
  double step;

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    const Boxed<Entries> at(entries, Vector::accepted);
    const auto end = entries.read(target);
    entries.write(Vector::evaluated, entries.map([&](int i) {
      const double whole = end[i] - at.x[i];
      const double longest = entries.longest_move(at.x[i]);
      const double move = clamp(step * whole, -longest, longest);
      return clamp(move == whole ? end[i] : at.x[i] + move, at.lower[i], at.upper[i]);
    }));
  }
};

int sums_for_columns(int count) { return 1 + count + gram_slot(0, count); }

}  // namespace

Vectors::Capacity SqpKernels::capacity(int functions, int history) {
  const int columns = functions + 2 * history;
  return {sums_for_columns(columns), columns + functions};
}

void SqpKernels::accept(const Evaluation& evaluation, const std::vector<double>& multipliers,
                        int slot) {
  static const std::string label = "talweg::sqp::accept";
  std::copy(multipliers.begin(), multipliers.end(), evaluation.list_magnitudes(vectors_.numbers()));
  vectors_.run(label, AcceptForSqp{slot}, vectors_.functions());
}

void SqpKernels::measure_columns(int count) {
  static const std::string label = "talweg::sqp::measure";
  count_ = count;
  vectors_.run(label, CombineColumns{CombineColumns::Purpose::measure, count},
               sums_for_columns(count));
}

void SqpKernels::try_weights(const std::vector<double>& weights, int count) {
  static const std::string label = "talweg::sqp::dual";
  count_ = count;
  std::copy_n(weights.begin(), count, vectors_.numbers());
  vectors_.run(label, CombineColumns{CombineColumns::Purpose::try_weights, count},
               sums_for_columns(count));
}

void SqpKernels::read_products(double* matrix, std::size_t pitch) const {
  for (int j = 0; j < count_; ++j) {
    for (int i = 0; i <= j; ++i)
      matrix[i * pitch + j] = matrix[j * pitch + i] = vectors_.sum(1 + count_ + gram_slot(i, j));
  }
}

Outlook SqpKernels::aim(const std::vector<double>& weights, int count,
                        const std::vector<double>& multipliers) {
  static const std::string label = "talweg::sqp::aim";
  std::copy(multipliers.begin(), multipliers.end(),
            std::copy_n(weights.begin(), count, vectors_.numbers()));
  vectors_.run(label, CombineColumns{CombineColumns::Purpose::aim, count}, Outlook::sums,
               Outlook::maxima);
  return Outlook(vectors_);
}

void SqpKernels::move(double step) {
  static const std::string label = "talweg::sqp::move";
  vectors_.run(label, MoveToTarget{step}, 0);
}

}  // namespace talweg::detail
