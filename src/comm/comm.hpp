#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <talweg/communicator.hpp>

#include "core/tensors.hpp"

namespace talweg::detail {

/// What each rank brings to the one small allreduce that opens a collective call.
struct Handshake {
  static constexpr std::int32_t nobody = INT32_MAX;

  std::uint64_t hash = 0;
  std::uint32_t flags = 0;            ///< or'ed; the highest bit says that the hashes differ
  std::int32_t failed_rank = nobody;  ///< the lowest
  std::int64_t maxima[2] = {};
  double sums[3] = {};

  static constexpr std::uint32_t hashes_differ = 1U << 31U;

  void merge(const Handshake& other) {
    flags |= other.flags | (hash != other.hash ? hashes_differ : 0);
    hash = std::min(hash, other.hash);
    failed_rank = std::min(failed_rank, other.failed_rank);
    for (int i = 0; i < 2; ++i) maxima[i] = std::max(maxima[i], other.maxima[i]);
    for (int i = 0; i < 3; ++i) sums[i] += other.sums[i];
  }
};

enum class Reduce { sum, min, max, bit_or };

/// Where each rank's part of an array starts, and then the array's length.
using Offsets = std::vector<std::int64_t>;

/// The most elements in one MPI call, to keep below 1 GiB. Longer transfers are cut. Tests lower
/// it.
inline std::int64_t longest_message = std::int64_t{1} << 27;

/// A sum over ranks of at most 1 GiB.
struct SumOverRanks {
  const void* from;
  void* to;  ///< never `from`: ranks choose their buffers alone, and MPI_IN_PLACE is all or none
  std::int64_t count;
  ScalarType type;
  const int* shares;  ///< how many elements of the result each rank gets; if null, all get all
};

/// Collective operations with 64-bit counts, on a communicator of Talweg's own.
class Comm {
 public:
  virtual ~Comm() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }

  virtual void exchange(Handshake& handshake) const = 0;

  /// `from` may be `to`, if it is on every rank.
  virtual void all_reduce(const void* from, void* to, std::int64_t count, ScalarType type,
                          Reduce how) const = 0;

  /// The sum, on one rank only. `to` is not `from`.
  virtual void reduce(const void* from, void* to, std::int64_t count, ScalarType type,
                      int root) const = 0;

  virtual void broadcast(void* data, std::int64_t bytes, int root) const = 0;

  /// Each rank has its own part of `data` in place, and gets the others'.
  virtual void all_gather(void* data, const Offsets& offsets, ScalarType type) const = 0;

  /// Sends part r of `from` to rank r, and receives part r of `to` from it.
  virtual void all_to_all(const void* from, const Offsets& sent, void* to, const Offsets& received,
                          ScalarType type) const = 0;

  virtual void sum(const SumOverRanks& job) const = 0;

  /// Returns at once. The job's memory must stay as it is until `finish_sums`.
  virtual void start_sum(const SumOverRanks& job) const = 0;

  /// Lets started sums move on, and with `wait` completes them.
  virtual void finish_sums(bool wait) const = 0;

  /// If MPI is GPU-aware: whether that holds for started sums, and for sums into shares, too.
  virtual bool takes_device_memory_in_all_sums() const { return true; }

  /// The ranks of each color, in their present order.
  virtual std::unique_ptr<Comm> split(int color) const = 0;

  /// Every rank's `own`, in rank order. They must be equally long.
  std::vector<std::int64_t> all_gathered(const std::vector<std::int64_t>& own) const {
    Offsets offsets;
    for (std::int64_t r = 0; r <= size_; ++r) offsets.push_back(r * length(own));
    std::vector<std::int64_t> all(offsets.back());
    std::copy(own.begin(), own.end(), all.begin() + offsets[rank_]);
    all_gather(all.data(), offsets, ScalarType::int64);
    return all;
  }

  template <class T>
  void all_reduce(std::vector<T>& values, Reduce how) const {
    all_reduce(values.data(), values.data(), length(values), scalar_type_of<T>(), how);
  }

  template <class T>
  T all_reduced(T value, Reduce how) const {
    all_reduce(&value, &value, 1, scalar_type_of<T>(), how);
    return value;
  }

  /// Sums modulo 2⁶⁴. They travel in halves, because a signed sum in MPI must not wrap.
  void add_modulo(std::vector<std::uint64_t>& values) const {
    std::vector<std::int64_t> halves;
    for (const std::uint64_t value : values) {
      halves.push_back(static_cast<std::int64_t>(value >> 32U));
      halves.push_back(static_cast<std::int64_t>(value & 0xffffffffU));
    }
    all_reduce(halves, Reduce::sum);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = (static_cast<std::uint64_t>(halves[2 * i]) << 32U) +
                  static_cast<std::uint64_t>(halves[2 * i + 1]);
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

/// The rank in `whole` of each rank of `part`, or -1 for one that is not in it. Not collective.
std::vector<int> ranks_within(const Communicator& part, const Communicator& whole);

/// One rank, without MPI.
std::unique_ptr<Comm> make_single_comm();

}  // namespace talweg::detail
