#include "task.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace {

struct Task {
  std::map<std::string, std::vector<float>> floats;
  std::map<std::string, std::vector<double>> doubles;
  std::vector<double> weights, aims;  ///< of the unknowns, or of the rows of a fit
};

Task task;

template <class T, class Distribution>
std::vector<T> draw(std::int64_t count, Distribution distribution, unsigned seed) {
  std::minstd_rand bits(seed);
  std::vector<T> numbers(count);
  for (T& number : numbers) number = distribution(bits);
  return numbers;
}

}  // namespace

void task_open(const char* kind, int64_t count, int64_t size) {
  const std::string name = kind;
  const std::uniform_real_distribution<float> signed_unit(-1, 1);
  task = {};
  if (name == "tensors") {
    task.floats["values"] = draw<float>(count * size * size, signed_unit, 1);
    task.floats["slopes"] = draw<float>(count * size * size, signed_unit, 2);
  } else if (name == "network") {
    task.floats["inputs"] = draw<float>(count * TASK_FEATURES, signed_unit, 1);
    task.floats["targets"] = draw<float>(count, signed_unit, 2);
  } else if (name == "fit" || name == "samples") {
    task.weights = draw<double>(count * size, signed_unit, 1);
    task.aims = draw<double>(count, signed_unit, 2);
    task.doubles["x"].resize(size);
    task.doubles["residuals"].resize(count);
    task.doubles["jacobian"].resize(count * size);
    task_restart();
    task_residuals();
    task_jacobian();
  } else {
    task.weights = draw<double>(size, std::uniform_real_distribution(1.0, 30.0), 1);
    const double margin = name == "curved" ? 0.1 : -0.2;
    task.aims = draw<double>(size, std::uniform_real_distribution(margin, 1 - margin), 2);
    for (const char* array : {"x", "gradient", "limit_gradient"}) task.doubles[array].resize(size);
    task_restart();
  }
}

void* task_array(const char* name) {
  if (task.floats.count(name) > 0) return task.floats[name].data();
  return task.doubles.at(name).data();
}

void task_restart() { std::fill(task.doubles["x"].begin(), task.doubles["x"].end(), 0.3); }

double task_objective() {
  const std::vector<double>& x = task.doubles["x"];
  std::vector<double>& gradient = task.doubles["gradient"];
  double sum = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double gap = x[i] - task.aims[i];
    gradient[i] = task.weights[i] * (gap + gap * gap * gap);
    sum += task.weights[i] * gap * gap * (2 + gap * gap) / 4;
  }
  return sum;
}

double task_limit() {
  const std::vector<double>& x = task.doubles["x"];
  std::vector<double>& gradient = task.doubles["limit_gradient"];
  double sum = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    gradient[i] = 2 * x[i];
    sum += x[i] * x[i] - 0.15;
  }
  return sum;
}

void task_multiply(const double* direction, double* product) {
  const std::vector<double>& x = task.doubles["x"];
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double gap = x[i] - task.aims[i];
    product[i] = task.weights[i] * (1 + 3 * gap * gap) * direction[i];
  }
}

void task_residuals() {
  const std::vector<double>& x = task.doubles["x"];
  std::vector<double>& residuals = task.doubles["residuals"];
  for (std::size_t row = 0; row < residuals.size(); ++row) {
    double sum = -task.aims[row];
    for (std::size_t i = 0; i < x.size(); ++i)
      sum += task.weights[row * x.size() + i] * (x[i] + x[i] * x[i] * x[i] - 1);
    residuals[row] = sum;
  }
}

void task_jacobian() {
  const std::vector<double>& x = task.doubles["x"];
  std::vector<double>& jacobian = task.doubles["jacobian"];
  for (std::size_t start = 0; start < jacobian.size(); start += x.size()) {
    for (std::size_t i = 0; i < x.size(); ++i)
      jacobian[start + i] = task.weights[start + i] * (1 + 3 * x[i] * x[i]);
  }
}

double task_seconds(void (*work)(), int calls) {
  using Clock = std::chrono::steady_clock;
  // Over many more steps on one gradient, some methods' state would overflow.
  constexpr std::size_t most_rounds = 50;
  const auto round = [&] {
    const Clock::time_point start = Clock::now();
    for (int call = 0; call < calls; ++call) work();
    return std::chrono::duration<double>(Clock::now() - start).count() / calls;
  };
  round();
  std::vector<double> times;
  const Clock::time_point end = Clock::now() + std::chrono::milliseconds(300);
  while (times.size() < 3 || (times.size() < most_rounds && Clock::now() < end))
    times.push_back(round());
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}
