#pragma once

#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include "core/tensors.hpp"
#include "dense/routines.hpp"

namespace talweg::detail {

/// The most that some work asks of a Worker at once.
struct Needs {
  std::int64_t bytes = 0;  ///< of scratch for each matrix of a batch
  std::int64_t side = 0;   ///< of a matrix to factorise
  std::int64_t count = 1;  ///< matrices in a batch

  /// What to count for taking that many elements.
  static constexpr std::int64_t of(std::int64_t elements, std::int64_t element_bytes = 8) {
    return divide_up(elements * element_bytes, 64) * 64;
  }
};

/// Where dense algebra runs: its loops, its library and its scratch memory. An algorithm is written
/// once, for a batch. A GPU runs it over many matrices, a host thread over one after another.
class Worker {
 public:
  enum class Mode {
    launching,   ///< launches kernels on the executor
    one_thread,  ///< works in host memory on the calling thread, and never calls Kokkos
  };

  /// `portable` forgoes the vendor's library, as does TALWEG_DENSE=portable. Each of `needs` can be
  /// met, one at a time.
  Worker(const Executor& executor, Mode mode, bool portable, std::string label,
         const std::vector<Needs>& needs);

  /// Null in Mode::one_thread.
  const Executor* launcher() const { return launcher_; }
  bool on_device() const { return launcher_ != nullptr && launcher_->is_device(); }
  const std::string& label() const { return label_; }

  template <class T>
  Routines<T>& routines() {
    return *std::get<std::unique_ptr<Routines<T>>>(routines_);
  }

  /// Gives back what was taken while it lived.
  class Frame {
   public:
    explicit Frame(Worker& worker) : worker_(worker), used_(worker.used_) {}
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;
    ~Frame() { worker_.used_ = used_; }

   private:
    Worker& worker_;
    std::int64_t used_;
  };

  /// Uninitialized matrices without gaps between them, until the innermost Frame ends.
  template <class T>
  Matrices<T> take(const Extent& extent) {
    void* data = take_bytes(Needs::of(extent.count * extent.size(), sizeof(T)));
    return {extent, static_cast<T*>(data), extent.size()};
  }

  Numbers numbers(std::int64_t count) { return take<double>({count, 1, 1}); }

  /// Shows the host numbers that were taken here, until the next call.
  const double* read(const Numbers& numbers);

  /// On the host, calls `body(first, last)` for ranges that make up [0, units).
  void spread(std::int64_t units, const std::function<void(std::int64_t, std::int64_t)>& body);

 private:
  void* take_bytes(std::int64_t bytes);

  const Executor* launcher_;
  std::string label_;
  std::tuple<std::unique_ptr<Routines<float>>, std::unique_ptr<Routines<double>>> routines_;
  Buffer scratch_;
  std::int64_t capacity_ = 0, used_ = 0;
  std::vector<double> host_numbers_;
};

/// Uninitialized host memory that starts on a cache line.
Buffer allocate_on_host(std::int64_t bytes);

template <class T>
void multiply(Worker& worker, Matrices<T> c, Matrices<T> a, Matrices<T> b, double alpha = 1,
              double beta = 0) {
  worker.routines<T>().product(worker, c, a, b, static_cast<T>(alpha), static_cast<T>(beta));
}

template <class T>
void gram(Worker& worker, Matrices<T> c, Matrices<T> a, double alpha = 1, double beta = 0) {
  worker.routines<T>().gram(worker, c, a, static_cast<T>(alpha), static_cast<T>(beta));
}

}  // namespace talweg::detail
