#pragma once

#include "dense/worker.hpp"
#include "support/algebra.hpp"

namespace test {

using talweg::detail::Matrices;
using talweg::detail::Worker;

/// A worker with ample scratch, and batches of T that pass to and from Matrix.
template <class T>
class Bench {
 public:
  explicit Bench(bool portable)
      : executor_(Space()),
        worker(executor_, Worker::Mode::launching, portable, "talweg::test", {{4 << 20, 300, 4}}) {}

  static constexpr double epsilon = std::numeric_limits<T>::epsilon();

  Matrices<T> put(const std::vector<Matrix>& batch) {
    const auto made =
        worker.take<T>({static_cast<std::int64_t>(batch.size()), batch[0].rows, batch[0].columns});
    std::vector<T> all;
    for (const Matrix& matrix : batch)
      all.insert(all.end(), matrix.values.begin(), matrix.values.end());
    executor_.upload(made.data, all.data(), made.count * made.size() * sizeof(T));
    executor_.fence();
    return made;
  }

  Matrix get(const Matrices<T>& batch, std::int64_t b = 0) const {
    std::vector<T> values(batch.size());
    executor_.download(values.data(), batch.at(b), batch.size() * sizeof(T));
    return {batch.rows, batch.columns, {values.begin(), values.end()}};
  }

 private:
  talweg::detail::Executor executor_;

 public:
  Worker worker;
};

/// Calls `check(bench)` in float and double, with the vendor's routines and the portable ones.
template <class Check>
void on_every_bench(const Check& check) {
  for (const bool portable : {false, true}) {
    SCOPED_TRACE(portable ? "portable" : "vendor");
    Bench<float> single(portable);
    check(single, 0.0F);
    Bench<double> twice(portable);
    check(twice, 0.0);
  }
}

}  // namespace test
