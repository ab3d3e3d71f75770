#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "core/tensors.hpp"
#include "dense/routines.hpp"

namespace talweg::detail {

/// The peak demands that a job makes on a Worker, which determine the size of its scratch memory.
struct Needs {
  std::int64_t bytes = 0;  ///< scratch bytes for each matrix of a batch
  std::int64_t side = 0;   ///< the side of the largest matrix to factorise, or 0 if there is none
  std::int64_t count = 1;  ///< the number of matrices in a batch

  /// The scratch bytes that Worker::take uses for `elements` elements, rounded up to a cache line.
  static constexpr std::int64_t of(std::int64_t elements, std::int64_t element_bytes = 8) {
    return divide_up(elements * element_bytes, 64) * 64;
  }
};

/// The context in which dense linear algebra runs. It supplies parallel loops, a library's Routines
/// and a stack of scratch memory. An algorithm is written once, for a batch: a GPU runs it on many
/// matrices at once, and a host thread on one matrix after another.
class Worker {
 public:
  enum class Mode {
    launching,   ///< launches kernels on the executor
    one_thread,  ///< works in host memory on the calling thread, and never calls Kokkos
  };

  /// `portable` selects the portable routines instead of a vendor's library, as does
  /// TALWEG_DENSE=portable. The scratch memory is large enough for any one entry of `needs`.
  Worker(const Executor& executor, Mode mode, bool portable, std::string label,
         const std::vector<Needs>& needs);

  /// The executor that kernels are launched on, or null in Mode::one_thread.
  const Executor* launcher() const { return launcher_; }
  bool on_device() const { return launcher_ != nullptr && launcher_->is_device(); }
  const std::string& label() const { return label_; }

  template <class T>
  Routines<T>& routines() {
    return *std::get<std::unique_ptr<Routines<T>>>(routines_);
  }

  /// A scope for scratch memory. Its destructor releases all that was taken since its construction.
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

  /// A scope in which `multiply` and `gram` have another precision.
  class PrecisionScope {
   public:
    PrecisionScope(Worker& worker, ProductPrecision precision)
        : worker_(worker), outer_(std::exchange(worker.precision_, precision)) {}
    PrecisionScope(const PrecisionScope&) = delete;
    PrecisionScope& operator=(const PrecisionScope&) = delete;
    ~PrecisionScope() { worker_.precision_ = outer_; }

   private:
    Worker& worker_;
    ProductPrecision outer_;
  };

  ProductPrecision precision() const { return precision_; }

  /// Takes uninitialized matrices, with no gaps between them, from the scratch memory. They are
  /// valid until the innermost Frame ends.
  template <class T>
  Matrices<T> take(const Extent& extent) {
    void* data = take_bytes(Needs::of(extent.count * extent.size(), sizeof(T)));
    return {extent, static_cast<T*>(data), extent.size()};
  }

  Numbers numbers(std::int64_t count) { return take<double>({count, 1, 1}); }

  /// Memory for one call of a routine whose need is not known in advance. It grows on demand, and
  /// is valid until the next call.
  void* spare(std::int64_t bytes);

  /// Sets numbers(b) to `value_of(b)`, which runs on the host. It does not wait.
  template <class T, class ValueOf>
  void write(const Matrices<T>& numbers, const ValueOf& value_of) {
    static_assert(sizeof(T) == sizeof(double), "it takes doubles and addresses");
    for (std::int64_t b = 0; b < numbers.count; ++b) {
      const T value = value_of(b);
      std::memcpy(on_device() ? static_cast<void*>(&host_numbers_[b]) : &numbers(b), &value, 8);
    }
    if (on_device()) launcher_->send(numbers.data, host_numbers_.data(), numbers.count * 8);
  }

  /// Waits for `numbers`, which must come from this worker's scratch, and returns their values in
  /// host memory. The pointer is valid until the next call.
  const double* read(const Numbers& numbers);

  /// Splits [0, units) among this worker's host threads, calls `body(first, last)` for each range,
  /// and waits. It is not for a worker on a device.
  void spread(std::int64_t units, const std::function<void(std::int64_t, std::int64_t)>& body);

 private:
  void* take_bytes(std::int64_t bytes);

  const Executor* launcher_;
  std::string label_;
  std::tuple<std::unique_ptr<Routines<float>>, std::unique_ptr<Routines<double>>> routines_;
  Buffer scratch_, spare_;
  std::int64_t capacity_ = 0, used_ = 0, spare_bytes_ = 0;
  ProductPrecision precision_ = ProductPrecision::full;
  std::vector<double> host_numbers_;
};

/// C ← α·A·B + β·C, through the worker's Routines and in its precision.
template <class T>
void multiply(Worker& worker, Matrices<T> c, Matrices<T> a, Matrices<T> b, double alpha = 1,
              double beta = 0);

/// C ← α·A·Aᵀ + β·C on and below the diagonal, in the same way.
template <class T>
void gram(Worker& worker, Matrices<T> c, Matrices<T> a, double alpha = 1, double beta = 0);

}  // namespace talweg::detail
