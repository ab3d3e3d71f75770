#include "problem/point_store.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"

namespace talweg::detail {

PointStore::Point* PointStore::find(const std::vector<double>& at) {
  const auto found = std::find_if(points_.begin(), points_.end(),
                                  [&](const Point& point) { return point.at == at; });
  return found == points_.end() ? nullptr : &*found;
}

PointStore::Point* PointStore::find(std::int64_t number) {
  const auto found = std::find_if(points_.begin(), points_.end(),
                                  [&](const Point& point) { return point.number == number; });
  return found == points_.end() ? nullptr : &*found;
}

std::vector<std::int64_t> PointStore::open_numbers() const {
  std::vector<std::int64_t> numbers;
  for (const Point& point : points_) {
    if (point.is_open()) numbers.push_back(point.number);
  }
  return numbers;
}

void PointStore::begin_round(std::int64_t kept) {
  points_.erase(points_.begin(), points_.end() - std::min(kept, length(points_)));
  for (Point& point : points_) point.is_listed = false;
}

bool PointStore::list(const std::vector<double>& at) {
  if (Point* known = find(at)) {
    if (std::exchange(known->is_listed, true)) return false;
    std::rotate(known, known + 1, points_.data() + points_.size());
  } else {
    points_.push_back({++last_number_, true, at, {}});
  }
  return points_.back().is_open();
}

/// After the last number and the rows, each point has its number, whether it is listed, and its two
/// vectors, each after its length.
void PointStore::declare(StateRecord& record) {
  packed_.clear();
  const auto add = [&](std::int64_t number) { packed_.push_back(static_cast<double>(number)); };
  if (last_number_ > 0) packed_ = {static_cast<double>(last_number_), static_cast<double>(rows)};
  for (const Point& point : points_) {
    add(point.number);
    add(point.is_listed ? 1 : 0);
    for (const std::vector<double>* vector : {&point.at, &point.answer}) {
      add(length(*vector));
      packed_.insert(packed_.end(), vector->begin(), vector->end());
    }
  }
  record.add_varying("handed_out", packed_);
  record.varying.back().adopt = [this](const Tensor& loaded) {
    unpack(static_cast<const double*>(loaded.data), loaded.size());
  };
}

void PointStore::unpack(const double* numbers, std::int64_t count) {
  const double* const end = numbers + count;
  const auto next = [&](double most) {
    if (numbers == end || !(*numbers >= 0 && *numbers <= most))
      fail(ErrorCode::checkpoint_damaged, "the list of the points that are out is damaged");
    return static_cast<std::int64_t>(*numbers++);
  };
  constexpr double any = 0x1p53;
  clear();
  last_number_ = count > 0 ? next(any) : 0;
  rows = count > 0 ? next(any) : 0;
  while (numbers != end) {
    Point& point = points_.emplace_back();
    point.number = next(any);
    point.is_listed = next(1) == 1;
    for (std::vector<double>* vector : {&point.at, &point.answer}) {
      const std::int64_t size = next(static_cast<double>(end - numbers - 1));
      vector->assign(numbers, numbers + size);
      numbers += size;
    }
  }
}

}  // namespace talweg::detail
