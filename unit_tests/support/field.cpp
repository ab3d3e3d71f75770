#include "support/field.hpp"

#include <cstring>
#include <random>

#include "core/tensors.hpp"

namespace test {
namespace {

constexpr std::uint32_t gap = 0x7ff8abcd;  // NaN as a float, and as either half of a double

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
  words_ = decltype(words_)("test::field", span * words_in(type));
  Kokkos::deep_copy(words_, gap);
  for (std::int64_t index = 0; index < shape.count(); ++index) {
    std::int64_t offset = first;
    std::int64_t rest = index;
    for (int axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--]) {
      offset += rest % shape[axis] * strides[axis];
    }
    offsets_.push_back(offset * words_in(type));
  }
  tensor_ = talweg::detail::dense_tensor(words_.data() + first * words_in(type), type, shape,
                                         talweg::memory_of<Space::memory_space>());
  tensor_.strides = strides;
  tensor_.owner = std::make_shared<decltype(words_)>(words_);
  fill(0);
}

Field Field::of(const Values& values) {
  return Field({static_cast<std::int64_t>(values.size())}).set(values);
}

const Field& Field::set(const Values& values) const {
  const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), words_);
  std::uint32_t* words = host.data();
  with_type(tensor_.type, [&](auto element) {
    for (std::size_t i = 0; i < offsets_.size(); ++i) {
      element = static_cast<decltype(element)>(values.at(i));
      std::memcpy(words + offsets_[i], &element, sizeof element);
    }
  });
  if (words != words_.data()) Kokkos::deep_copy(words_, host);
  return *this;
}

Values Field::get() const {
  const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), words_);
  Values values;
  with_type(tensor_.type, [&](auto element) {
    for (const std::int64_t offset : offsets_) {
      std::memcpy(&element, host.data() + offset, sizeof element);
      values.push_back(static_cast<double>(element));
    }
  });
  return values;
}

bool Field::gaps_untouched() const {
  const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), words_);
  std::vector<std::uint32_t> words(host.data(), host.data() + host.size());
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
