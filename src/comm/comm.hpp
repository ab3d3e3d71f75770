#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include <talweg/communicator.hpp>

#include "core/tensors.hpp"

namespace talweg::detail {

/// Each rank's contribution to the small allreduce that opens a collective call. The result tells
/// every rank whether any rank has failed and whether the ranks' hashes differ. Callers can also
/// reduce a few flags, maxima and sums in the same message.
struct Handshake {
  static constexpr std::int32_t nobody = INT32_MAX;

  std::uint64_t hash = 0;
  std::uint32_t flags = 0;  ///< combined by bitwise OR; the two highest bits are named below
  std::int32_t failed_rank = nobody;  ///< the lowest rank that has an error
  std::int64_t maxima[2] = {};
  double sums[4] = {};
  double copy = std::numeric_limits<double>::quiet_NaN();  ///< to compare, on ranks that have one

  static constexpr std::uint32_t hashes_differ = 1U << 31U;
  static constexpr std::uint32_t copies_differ = 1U << 30U;

  void merge(const Handshake& other) {
    flags |= other.flags | (hash != other.hash ? hashes_differ : 0);
    hash = std::min(hash, other.hash);
    if (std::islessgreater(copy, other.copy)) flags |= copies_differ;
    copy = std::fmin(copy, other.copy);
    failed_rank = std::min(failed_rank, other.failed_rank);
    for (int i = 0; i < 2; ++i) maxima[i] = std::max(maxima[i], other.maxima[i]);
    for (int i = 0; i < 4; ++i) sums[i] += other.sums[i];
  }
};

enum class Reduce { sum, min, max, bit_or };

/// For P ranks, P + 1 numbers: the start of each rank's part of an array, then the array's length.
using Offsets = std::vector<std::int64_t>;

/// The maximum number of elements in one MPI call, which limits a message to 1 GiB. Longer
/// transfers are split into several calls. Tests lower the limit.
inline std::int64_t longest_message = std::int64_t{1} << 27;

/// An even division of `count` elements into consecutive ranges, one for each rank. The elements
/// that are left over go to the ranks from `first_extra` on, with rank 0 after the last.
struct EvenShares {
  std::int64_t count = 0;
  int ranks = 0;  ///< 0 if the elements are not divided
  int first_extra = 0;

  explicit operator bool() const { return ranks > 0; }

  /// Where a rank's range starts. For `ranks`, it returns `count`.
  std::int64_t start(int rank) const {
    const std::int64_t extras = count % ranks;
    return rank * (count / ranks) + std::clamp<std::int64_t>(rank - first_extra, 0, extras) +
           std::clamp<std::int64_t>(first_extra + extras - ranks, 0, rank);
  }

  Interval of(int rank) const { return {start(rank), start(rank + 1)}; }
};

/// The arguments of one sum over ranks (an allreduce or a reduce-scatter) of at most 1 GiB.
struct SumOverRanks {
  const void* from;
  /// Must differ from `from`, because each rank chooses its buffers independently, and MPI_IN_PLACE
  /// must be used by all ranks or by none.
  void* to;
  std::int64_t count;
  ScalarType type;
  EvenShares shares;  ///< the part of the result that each rank gets, unless all get the whole
};

/// Collective operations with 64-bit counts, on a communicator of Talweg's own.
class Comm {
 public:
  virtual ~Comm() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }

  /// Replaces `handshake` with the merge of all ranks' handshakes.
  virtual void exchange(Handshake& handshake) const = 0;

  /// `from` may equal `to`, but then it must do so on every rank.
  virtual void all_reduce(const void* from, void* to, std::int64_t count, ScalarType type,
                          Reduce how) const = 0;

  /// Sums over ranks, and delivers the result only to `root`. `to` must differ from `from`.
  virtual void reduce(const void* from, void* to, std::int64_t count, ScalarType type,
                      int root) const = 0;

  virtual void broadcast(void* data, std::int64_t bytes, int root) const = 0;

  /// Passes bytes from one rank to another. Only those two ranks call it. Without `wait`, this rank
  /// must leave the bytes alone until `finish_sums(true)` returns.
  virtual void pass(void* data, std::int64_t bytes, int from, int to, bool wait) const = 0;

  /// Sends entry r of `words` to rank r, and puts what that rank has sent in entry r of `received`.
  virtual void transpose(const std::int64_t* words, std::int64_t* received) const = 0;

  /// An in-place allgather: each rank has filled its own part of `data`, and receives the other
  /// parts.
  virtual void all_gather(void* data, const Offsets& offsets, ScalarType type) const = 0;

  /// Sends part r of `from` to rank r, and receives part r of `to` from it. An empty part costs
  /// no message.
  virtual void all_to_all(const void* from, const Offsets& sent, void* to, const Offsets& received,
                          ScalarType type) const = 0;

  virtual void sum(const SumOverRanks& job) const = 0;

  /// Starts a nonblocking sum. The job's buffers must stay valid and untouched until
  /// `finish_sums(true)` returns.
  virtual void start_sum(const SumOverRanks& job) const = 0;

  /// Lets MPI make progress on the nonblocking calls. With `wait`, blocks until they are complete.
  virtual void finish_sums(bool wait) const = 0;

  /// Given that MPI is GPU-aware, whether its nonblocking sums and its reduce-scatter accept device
  /// memory too.
  virtual bool takes_device_memory_in_all_sums() const { return true; }

  /// Returns a communicator of the ranks that pass the same `color`, in their present order.
  virtual std::unique_ptr<Comm> split(int color) const = 0;

  /// Concatenates every rank's `own`, in rank order. All ranks must pass the same length.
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

  /// Sums `values` over ranks, modulo 2⁶⁴. Each value is sent as two 32-bit halves, because a
  /// signed sum in MPI must not overflow.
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

  /// Broadcasts a string or a vector, first resizing it to its length on `root`.
  template <class Container>
  void broadcast(Container& values, int root) const {
    std::int64_t count = length(values);
    broadcast(&count, sizeof count, root);
    values.resize(static_cast<std::size_t>(count));
    broadcast(values.data(), count * static_cast<std::int64_t>(sizeof values[0]), root);
  }

  /// Counts the errors that have been thrown on all ranks together; see agreement.hpp.
  mutable std::int64_t shared_errors = 0;

 protected:
  int rank_ = 0;
  int size_ = 1;
};

/// Duplicates `communicator`. Collective.
std::unique_ptr<Comm> make_comm(const Communicator& communicator);

/// For each rank of `part`, returns its rank in `whole`, or -1 if `whole` does not contain that
/// process. Not collective.
std::vector<int> ranks_within(const Communicator& part, const Communicator& whole);

/// Returns a Comm of one rank, which makes no MPI calls.
std::unique_ptr<Comm> make_single_comm();

}  // namespace talweg::detail
