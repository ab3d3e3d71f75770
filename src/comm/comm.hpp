#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <talweg/communicator.hpp>

#include "core/tensors.hpp"

namespace talweg::detail {

/// What each rank brings to the one small allreduce that opens a collective call.
struct Ballot {
  static constexpr std::int32_t nobody = INT32_MAX;

  std::uint64_t hash = 0;
  std::uint32_t flags = 0;            ///< or'ed; the highest bit says that the hashes differ
  std::int32_t failed_rank = nobody;  ///< the lowest
  double sums[3] = {};

  static constexpr std::uint32_t hashes_differ = 1U << 31U;

  void merge(const Ballot& other) {
    flags |= other.flags | (hash != other.hash ? hashes_differ : 0);
    hash = std::min(hash, other.hash);
    failed_rank = std::min(failed_rank, other.failed_rank);
    for (int i = 0; i < 3; ++i) sums[i] += other.sums[i];
  }
};

enum class Reduce { sum, min, max, bit_or };

/// Collective operations with 64-bit counts, on a communicator of Talweg's own.
class Comm {
 public:
  virtual ~Comm() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }

  virtual void vote(Ballot& ballot) const = 0;

  /// `from` may be `to`.
  virtual void all_reduce(const void* from, void* to, std::int64_t count, ScalarType type,
                          Reduce how) const = 0;

  virtual void broadcast(void* data, std::int64_t bytes, int root) const = 0;

  template <class T>
  void all_reduce(std::vector<T>& values, Reduce how) const {
    all_reduce(values.data(), values.data(), length(values), scalar_type_of<T>(), how);
  }

  template <class T>
  T all_reduced(T value, Reduce how) const {
    all_reduce(&value, &value, 1, scalar_type_of<T>(), how);
    return value;
  }

  /// Resizes a string or vector to the root's, and fills it.
  template <class Container>
  void broadcast(Container& values, int root) const {
    std::int64_t count = length(values);
    broadcast(&count, sizeof count, root);
    values.resize(static_cast<std::size_t>(count));
    broadcast(values.data(), count * static_cast<std::int64_t>(sizeof values[0]), root);
  }

 protected:
  int rank_ = 0;
  int size_ = 1;
};

/// Duplicates `communicator`. Collective.
std::unique_ptr<Comm> make_comm(const Communicator& communicator);

/// One rank, without MPI.
std::unique_ptr<Comm> make_single_comm();

}  // namespace talweg::detail
