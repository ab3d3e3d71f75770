#include "solvers/rows/unknowns.hpp"

#include <cmath>

#include "core/narrowing.hpp"
#include "dense/loops.hpp"
#include "kernels/strided.hpp"

namespace talweg::detail {
namespace {

/// Copies between a tensor and the entries of `row` from `first` on.
template <class T>
void exchange_entries(Worker& worker, const Tensor& tensor, Matrix row, Index first, bool writes) {
  const auto elements = elements_of<T>(tensor);
  const Strided layout(tensor);
  each(
      worker, {1, 1, tensor.size()}, KOKKOS_LAMBDA(Index, Index, Index i) {
        if (writes) {
          elements[layout.offset(i)] = static_cast<T>(row(0, first + i));
        } else {
          row(0, first + i) = elements[layout.offset(i)];
        }
      });
}

template <class ArrayOf>
void exchange_all(Worker& worker, const BoundRows& rows, const ArrayOf& array_of, Matrix row,
                  bool writes) {
  Index first = 0;
  for (std::size_t k = 0; k < rows.parameters.size(); ++k) {
    if (const Tensor& tensor = array_of(k)) {
      with_real_type(tensor.type, [&](auto zero) {
        exchange_entries<decltype(zero)>(worker, tensor, row, first, writes);
      });
    }
    first += rows.parameters[k].values.size();
  }
}

/// The nearest float that is not below `value`.
double float_at_least(double value) {
  using Limits = std::numeric_limits<float>;
  if (std::isinf(value)) return value;
  const auto rounded =
      static_cast<float>(std::clamp<double>(value, Limits::lowest(), Limits::max()));
  return rounded < value ? std::nextafter(rounded, Limits::infinity()) : rounded;
}

}  // namespace

/// Bounds such as [0.1, 0.1] hold no float, and then stand for the nearest one.
std::pair<double, double> bounds_in_type(const ParameterStep& step, bool is_float) {
  if (!is_float) return {step.lower, step.upper};
  const double lower = float_at_least(step.lower);
  const double upper = -float_at_least(-step.upper);
  if (lower <= upper) return {lower, upper};
  return {rounded_to_float(step.lower), rounded_to_float(step.lower)};
}

double Unknowns::Entry::nearest(double value, double from, double to) const {
  if (!is_float) return clamp(value, from, to);
  constexpr double largest = std::numeric_limits<float>::max();
  const double rounded = static_cast<float>(clamp(value, -largest, largest));
  return clamp(rounded, float_at_least(from), -float_at_least(-to));
}

std::pair<double, double> Unknowns::Entry::range_around(double value, double distance) const {
  distance = std::min(distance, max_step);
  const auto end = [&](double side) {
    const double far = value + side * distance;
    return std::abs(far - value) > distance ? std::nextafter(far, value) : far;
  };
  return {std::max(lower, end(-1)), std::min(upper, end(1))};
}

Unknowns::Unknowns(RowWorkspace& space, const BoundRows& rows)
    : space_(space), rows_(rows), entries_(rows.columns()) {
  HostVector numbers;
  const auto copy_array = [&](Tensor RowParameter::*array, double Entry::*member) {
    read(numbers, array);
    for (Index i = 0; i < size(); ++i) entries_[i].*member = numbers[i];
  };
  copy_array(&RowParameter::lower, &Entry::lower);
  copy_array(&RowParameter::upper, &Entry::upper);
  copy_array(&RowParameter::scales, &Entry::scale);
  read_options();
}

void Unknowns::read_options(bool rounds_inward) {
  auto entry = entries_.begin();
  for (const RowParameter& parameter : rows_.parameters) {
    const ParameterStep& step = *parameter.step;
    const bool is_float = parameter.values.type == ScalarType::float32;
    if (is_float) precision_ = std::numeric_limits<float>::epsilon();
    auto [lower, upper] = bounds_in_type(step, is_float);
    if (is_float && !rounds_inward) {
      lower = rounded_to_float(step.lower);
      upper = rounded_to_float(step.upper);
    }
    for (const auto end = entry + parameter.values.size(); entry != end; ++entry) {
      if (!parameter.lower) entry->lower = lower;
      if (!parameter.upper) entry->upper = upper;
      if (!parameter.scales)
        entry->scale = is_automatic(step.options.scale) ? 0 : step.options.scale;
      entry->max_step = step.options.max_step > 0 ? step.options.max_step : Range::unbounded;
      entry->is_float = is_float;
    }
  }
}

template <class ArrayOf>
void Unknowns::read_arrays(HostVector& point, const ArrayOf& array_of) {
  const Matrix row = space_.vector.resize(space_.executor, 1, size());
  exchange_all(space_.worker, rows_, array_of, row, false);
  space_.download(point, row);
}

template <class ArrayOf>
void Unknowns::write_arrays(const HostVector& point, const ArrayOf& array_of) {
  exchange_all(space_.worker, rows_, array_of, space_.upload(space_.vector, point.data(), size()),
               true);
  space_.executor.fence();
}

void Unknowns::read(HostVector& point, Tensor RowParameter::*array) {
  read_arrays(point, [&](std::size_t k) -> const Tensor& { return rows_.parameters[k].*array; });
}

void Unknowns::write(const HostVector& point, Tensor RowParameter::*array) {
  write_arrays(point, [&](std::size_t k) -> const Tensor& { return rows_.parameters[k].*array; });
}

void Unknowns::read(HostVector& point, const std::vector<Tensor>& arrays) {
  read_arrays(point, [&](std::size_t k) -> const Tensor& { return arrays[k]; });
}

void Unknowns::write(const HostVector& point, const std::vector<Tensor>& arrays) {
  write_arrays(point, [&](std::size_t k) -> const Tensor& { return arrays[k]; });
}

bool Unknowns::holds(const HostVector& point) const {
  for (Index i = 0; i < size(); ++i) {
    if (!std::isfinite(point[i]) || entries_[i].nearest(point[i]) != point[i]) return false;
  }
  return true;
}

void Unknowns::count_update() {
  for (const RowParameter& parameter : rows_.parameters) ++parameter.step->progress.updates;
}

}  // namespace talweg::detail
