#include "support/field.hpp"

#include <cstring>
#include <random>

#include "core/executor.hpp"
#include "core/tensors.hpp"

namespace test {
namespace {

constexpr std::uint32_t gap = 0x7ff8abcd;  // NaN as a float, and as either half of a double

using talweg::detail::Executor;
using talweg::detail::with_type;

std::int64_t words_in(ScalarType type) { return talweg::detail::size_of(type) / 4; }

}  // namespace

Field::Field(const Shape& shape, ScalarType type, Layout layout) {
  const bool column_major = layout == Layout::left || layout == Layout::gapped;
  const std::int64_t halo = layout == Layout::ghosted ? 1 : 0;
  Shape strides = shape;
  std::int64_t span = layout == Layout::gapped ? 2 : 1;
  std::int64_t first = 0;
  for (int place = 0; place < shape.rank(); ++place) {
    const int axis = column_major ? place : shape.rank() - 1 - place;
    strides[axis] = layout == Layout::reversed ? -span : span;
    first +=
        span * (layout == Layout::reversed ? std::max<std::int64_t>(shape[axis] - 1, 0) : halo);
    span *= std::max<std::int64_t>(shape[axis], 1) + 2 * halo;
  }
  word_count_ = span * words_in(type);
  for (std::int64_t index = 0; index < shape.count(); ++index) {
    std::int64_t offset = first;
    std::int64_t rest = index;
    for (int axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--]) {
      offset += rest % shape[axis] * strides[axis];
    }
    offsets_.push_back(offset * words_in(type));
  }
  const Executor executor{Space()};
  const talweg::detail::Buffer words = executor.allocate("test::field", 4 * word_count_);
  tensor_ = talweg::detail::dense_tensor(
      static_cast<std::uint32_t*>(words.get()) + first * words_in(type), type, shape,
      executor.memory());
  tensor_.strides = strides;
  tensor_.owner = words;
  upload(std::vector(word_count_, gap));
  fill(0);
}

std::vector<std::uint32_t> Field::download() const {
  std::vector<std::uint32_t> words(word_count_);
  Executor(Space()).download(words.data(), tensor_.owner.get(), 4 * word_count_);
  return words;
}

void Field::upload(const std::vector<std::uint32_t>& words) const {
  const Executor executor{Space()};
  executor.upload(const_cast<void*>(tensor_.owner.get()), words.data(), 4 * word_count_);
  executor.fence();
}

Field Field::of(const Values& values) {
  return Field({static_cast<std::int64_t>(values.size())}).set(values);
}

const Field& Field::set(const Values& values) const {
  std::vector<std::uint32_t> words = download();
  with_type(tensor_.type, [&](auto element) {
    for (std::size_t i = 0; i < offsets_.size(); ++i) {
      element = static_cast<decltype(element)>(values.at(i));
      std::memcpy(&words[offsets_[i]], &element, sizeof element);
    }
  });
  upload(words);
  return *this;
}

Values Field::get() const {
  const std::vector<std::uint32_t> words = download();
  Values values;
  with_type(tensor_.type, [&](auto element) {
    for (const std::int64_t offset : offsets_) {
      std::memcpy(&element, &words[offset], sizeof element);
      values.push_back(static_cast<double>(element));
    }
  });
  return values;
}

bool Field::gaps_untouched() const {
  std::vector<std::uint32_t> words = download();
  for (const std::int64_t offset : offsets_) {
    std::fill_n(words.begin() + offset, words_in(tensor_.type), gap);
  }
  return words == std::vector<std::uint32_t>(words.size(), gap);
}

Values random_values(std::int64_t count, std::uint64_t seed) {
  std::mt19937_64 generator(seed);
  Values values(count);
  for (double& value : values) value = static_cast<double>(generator() % 4097) / 1024 - 2;
  return values;
}

testing::AssertionResult fails(const std::function<void()>& work, ErrorCode code,
                               const std::vector<std::string>& words) {
  try {
    work();
  } catch (const talweg::Error& error) {
    const std::string text = error.what();
    if (error.code() != code) {
      return testing::AssertionFailure()
             << "code " << static_cast<int>(error.code()) << ": " << text;
    }
    for (const std::string& word : words) {
      if (text.find(word) == std::string::npos) {
        return testing::AssertionFailure() << "no '" << word << "' in: " << text;
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace test
