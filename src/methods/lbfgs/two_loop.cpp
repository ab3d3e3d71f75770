#include "methods/lbfgs/two_loop.hpp"

#include <algorithm>
#include <cmath>

namespace talweg::detail {

using V = Vector;
using Pass = SearchPass;

TwoLoop::TwoLoop(SearchVectors& vectors, const Sizes& sizes, Search& search,
                 const Precondition& precondition, std::int64_t history)
    : vectors_(vectors),
      sizes_(sizes),
      search_(search),
      precondition_(precondition),
      history_(history),
      along_s_(history),
      alphas_(history),
      betas_(history) {
  pairs_.reserve(SearchVectors::most_dots(history));
  terms_.reserve(SearchVectors::most_dots(history));
}

template <class Visit>
void TwoLoop::for_slots(std::int64_t from, std::int64_t to, Visit visit) const {
  const std::int64_t begin = search_.next_slot - to;
  const std::int64_t end = begin + to - from;
  for (std::int64_t i = begin; i < std::min<std::int64_t>(end, 0); ++i) visit(i + history_);
  for (std::int64_t i = std::max<std::int64_t>(begin, 0); i < end; ++i) visit(i);
}

double TwoLoop::scaled_square(std::int64_t slot) {
  if (precondition_) {
    terms_.assign({{V::y(slot), 1}});
    vectors_.combine(V::work, terms_);
    precondition_();
  } else {
    vectors_.run(Pass::weigh_y, {slot, 0, 0, search_.is_relative});
  }
  pairs_.assign({{V::y(slot), V::direction}});
  return vectors_.dots(pairs_)[0];
}

bool TwoLoop::arrive(bool has_pair, bool is_freed) {
  const std::int64_t fresh = search_.next_slot;
  const std::int64_t count = search_.pairs;
  const bool is_scaled = has_pair && !is_plain();
  const double scaled = is_scaled ? scaled_square(fresh) : 0;
  if (!is_freed) vectors_.run(Pass::free_part);
  search_.projected_gradient = vectors_.largest(V::direction);
  if (!sizes_.is_uniform()) vectors_.run(Pass::weigh_work);

  enum { s_y, y_y, s_gradient, s_work, gradient_square, first_of_history };
  pairs_.assign({{V::s(fresh), V::y(fresh)},
                 {V::y(fresh), V::y(fresh)},
                 {V::s(fresh), V::gradient},
                 {V::s(fresh), V::work},
                 {V::work, sizes_.is_uniform() ? V::work : V::direction}});
  for (std::int64_t age = 0; age < count; ++age) {
    pairs_.push_back({V::s(slot(age)), V::y(fresh)});
    pairs_.push_back({V::s(slot(age)), V::work});
  }
  const Totals& dots = vectors_.dots(pairs_);
  search_.gradient_norm = std::sqrt(dots[gradient_square]) / sizes_.common_factor();
  along_s_[fresh] = dots[s_work];
  for (std::int64_t age = 0; age < count; ++age)
    along_s_[slot(age)] = dots[first_of_history + 2 * age + 1];
  if (!has_pair) return false;

  // Only positive curvature, well above rounding, keeps H positive definite.
  const double scale = dots[s_y] / (is_scaled ? scaled : dots[y_y]);
  if (!(dots[s_y] > 1e-10 * std::abs(dots[s_gradient]) && scale > 0 && std::isfinite(scale)))
    return false;
  for (std::int64_t age = 0; age < count; ++age)
    search_.products[slot(age) * history_ + fresh] = dots[first_of_history + 2 * age];
  search_.products[fresh * history_ + fresh] = dots[s_y];
  search_.scale = scale;
  search_.pairs += 1;
  search_.next_slot = (fresh + 1) % history_;
  return true;
}

void TwoLoop::reconsider() {
  if (search_.pairs == 0) return vectors_.run(Pass::free_part);
  const std::int64_t newest = slot(0);
  pairs_.assign({{V::y(newest), V::y(newest)}});
  const double square = is_plain() ? vectors_.dots(pairs_)[0] : scaled_square(newest);
  search_.scale = search_.products[newest * history_ + newest] / square;
  vectors_.run(Pass::free_part);
  pairs_.clear();
  for (std::int64_t age = 0; age < search_.pairs; ++age)
    pairs_.push_back({V::s(slot(age)), V::work});
  const Totals& dots = vectors_.dots(pairs_);
  for (std::int64_t age = 0; age < search_.pairs; ++age) along_s_[slot(age)] = dots[age];
}

double TwoLoop::find() {
  const std::int64_t count = search_.pairs;
  const auto product = [&](std::int64_t older, std::int64_t newer) {
    return search_.products[older * history_ + newer];
  };

  terms_.assign({{V::work, 1}});
  pairs_.clear();
  alphas_ = along_s_;
  for (std::int64_t age = 0; age < count; ++age) {
    const std::int64_t i = slot(age);
    const double alpha = alphas_[i] /= product(i, i);
    for_slots(age + 1, count,
              [&](std::int64_t older) { alphas_[older] -= alpha * product(older, i); });
    terms_.push_back({V::y(i), -alpha});
    pairs_.push_back({V::y(i), V::direction});
  }
  if (!is_plain()) {
    vectors_.combine(V::work, terms_);
    precondition_ ? precondition_()
                  : vectors_.run(Pass::weigh_work, {0, 0, 0, search_.is_relative});
  }
  const Totals& along_y =
      is_plain() ? vectors_.combine_for_dots(V::direction, terms_, pairs_) : vectors_.dots(pairs_);

  const double scale = count > 0 ? search_.scale : 1;
  terms_.assign({{V::direction, -scale}});
  for (std::int64_t age = 0; age < count; ++age) betas_[slot(age)] = scale * along_y[age];
  for (std::int64_t age = count - 1; age >= 0; --age) {
    const std::int64_t i = slot(age);
    const double difference = alphas_[i] - betas_[i] / product(i, i);
    for_slots(0, age, [&](std::int64_t newer) { betas_[newer] += difference * product(i, newer); });
    terms_.push_back({V::s(i), -difference});
  }
  vectors_.combine(V::direction, terms_);

  vectors_.run(Pass::confine);
  pairs_.assign({{V::gradient, V::direction}});
  return vectors_.dots(pairs_)[0];
}

}  // namespace talweg::detail
