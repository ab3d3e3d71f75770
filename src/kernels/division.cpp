#include "kernels/division.hpp"

#include "kernels/for_each.hpp"

namespace talweg::detail {
namespace {

template <class T>
struct DivideBy {
  using Scalar = T;
  static constexpr int operands = 1;
  T divisor;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x) const { x /= divisor; }
};

template <class T>
class DivisionOf {
 public:
  DivisionOf(const Executor& executor, const std::vector<Tensor>& tensors)
      : executor_(executor), operations_(executor, 1) {
    Sweep::Builder segments;
    for (const Tensor& tensor : tensors) {
      if (tensor.type == scalar_type_of<T>()) segments.add(0, {tensor});
    }
    sweep_ = {executor, std::move(segments)};
  }

  void run(double divisor) {
    if (sweep_.size() == 0) return;
    operations_.fill([&](auto& writer) { writer.add({static_cast<T>(divisor)}); });
    for_each(executor_, label_, sweep_, operations_);
  }

 private:
  const Executor& executor_;
  std::string label_ = "talweg::divide";
  Sweep sweep_;
  Operations<DivideBy<T>> operations_;
};

}  // namespace

struct Division::Kernels {
  DivisionOf<float> floats;
  DivisionOf<double> doubles;
};

Division::Division(const Executor& executor, const std::vector<Tensor>& tensors)
    : kernels_(std::make_unique<Kernels>(Kernels{{executor, tensors}, {executor, tensors}})) {}

Division::~Division() = default;

void Division::run(double divisor) {
  kernels_->floats.run(divisor);
  kernels_->doubles.run(divisor);
}

}  // namespace talweg::detail
