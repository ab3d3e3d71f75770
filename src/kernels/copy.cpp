#include "kernels/copy.hpp"

#include <cstring>

#include "kernels/for_each.hpp"
#include "kernels/strided.hpp"

namespace talweg::detail {
namespace {

template <class T>
struct Assign {
  using Scalar = T;
  static constexpr int operands = 2;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& to, T from) const { to = from; }
};

template <class Word>
struct Fill {
  using Scalar = Word;
  static constexpr int operands = 1;
  Word bits;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(Word& word) const { word = bits; }
};

template <class Word>
struct CopyRows {
  DevicePointer<Word> to, from;
  DevicePointer<const std::int64_t> to_rows, from_rows;
  Strided to_layout, from_layout;

  KOKKOS_FUNCTION void operator()(std::int64_t index) const {
    const std::int64_t k = index / to_layout.row_size;
    const std::int64_t within = index - k * to_layout.row_size;
    to[to_layout.offset(to_rows[k], within)] = from[from_layout.offset(from_rows[k], within)];
  }
};

template <class Op>
void run_once(const Executor& executor, const std::string& label,
              const std::vector<Tensor>& operands, const Op& op) {
  const Sweep sweep = Sweep::single(executor, operands);
  const Operations<Op> operations(executor, 1, op);
  for_each(executor, label, sweep, operations);
  executor.fence();
}

}  // namespace

Copier::Copier(const Executor& executor, std::string label, ScalarType type,
               Sweep::Builder segments, std::int64_t owners)
    : executor_(&executor),
      label_(std::move(label)),
      type_(type),
      owners_(owners),
      sweep_(executor, std::move(segments)),
      floats_(executor, type == ScalarType::float32 ? owners : 0),
      doubles_(executor, type == ScalarType::float32 ? 0 : owners) {}

void Copier::run() const {
  if (type_ == ScalarType::float32) {
    for_each(*executor_, label_, sweep_, floats_);
  } else {
    for_each(*executor_, label_, sweep_, doubles_);
  }
}

void copy(const Executor& executor, const Tensor& to, const Tensor& from) {
  with_word_type(to.type, [&](auto word) {
    run_once(executor, "talweg::copy", {to, from}, Assign<decltype(word)>());
  });
}

void fill(const Executor& executor, const Tensor& tensor, double value) {
  with_word_type(tensor.type, [&](auto word) {
    with_type(tensor.type, [&](auto element) {
      element = static_cast<decltype(element)>(value);
      std::memcpy(&word, &element, std::min(sizeof word, sizeof element));
    });
    run_once(executor, "talweg::fill", {tensor}, Fill<decltype(word)>{word});
  });
}

void copy_rows(const Executor& executor, const Tensor& to, std::vector<std::int64_t> to_rows,
               const Tensor& from, std::vector<std::int64_t> from_rows) {
  const Table<std::int64_t> targets(executor, "talweg::rows", std::move(to_rows));
  const Table<std::int64_t> sources(executor, "talweg::rows", std::move(from_rows));
  with_word_type(to.type, [&](auto word) {
    using Word = decltype(word);
    const CopyRows<Word> functor{elements_of<Word>(to), elements_of<Word>(from),
                                 targets.input(),       sources.input(),
                                 Strided(to),           Strided(from)};
    launch(executor, "talweg::copy_rows", targets.size() * functor.to_layout.row_size, functor);
  });
  executor.fence();
}

template <class T>
std::vector<T> to_host(const Executor& executor, const Tensor& tensor) {
  Tensor readable = tensor;
  std::vector<std::int64_t> downloaded;
  executor.fence();
  if (tensor.memory == Memory::device) {
    const Tensor dense = executor.allocate("talweg::to_host", tensor.type, tensor.shape);
    copy(executor, dense, tensor);
    downloaded.resize(tensor.size());
    executor.download(downloaded.data(), dense.data, tensor.size() * size_of(tensor.type));
    readable = dense_tensor(downloaded.data(), tensor.type, tensor.shape, Memory::host);
  }
  std::vector<T> values(tensor.size());
  const Strided layout(readable);
  with_type(tensor.type, [&](auto element) {
    for (std::int64_t i = 0; i < length(values); ++i) {
      std::memcpy(&element, advance(readable.data, tensor.type, layout.offset(i)), sizeof element);
      values[i] = static_cast<T>(element);
    }
  });
  return values;
}

template std::vector<double> to_host(const Executor&, const Tensor&);
template std::vector<std::int64_t> to_host(const Executor&, const Tensor&);

}  // namespace talweg::detail
