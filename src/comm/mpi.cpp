#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "comm/comm.hpp"
#include "comm/mpi_calls.hpp"

namespace talweg {
namespace detail {
namespace {

MPI_Datatype to_mpi(ScalarType type) {
  if (is_real(type)) return type == ScalarType::float32 ? MPI_FLOAT : MPI_DOUBLE;
  return type == ScalarType::int32 ? MPI_INT32_T : MPI_INT64_T;
}

MPI_Op to_mpi(Reduce how) {
  switch (how) {
    case Reduce::min: return MPI_MIN;
    case Reduce::max: return MPI_MAX;
    case Reduce::bit_or: return MPI_BOR;
    case Reduce::sum: break;
  }
  return MPI_SUM;
}

/// Calls `send(byte_offset, count)` for each message that `count` elements need.
template <class Send>
void in_messages(std::int64_t count, std::int64_t element_bytes, const Send& send) {
  for (std::int64_t done = 0; done < count; done += longest_message) {
    send(done * element_bytes, static_cast<int>(std::min(longest_message, count - done)));
  }
}

void* shifted(const void* data, std::int64_t bytes) {
  return const_cast<std::byte*>(static_cast<const std::byte*>(data)) + bytes;
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature.
void merge_handshakes(void* in, void* in_out, int* count, MPI_Datatype*) {
  for (std::size_t i = 0; i < static_cast<std::size_t>(*count); ++i) {
    // MPI's own buffers need not be aligned.
    std::array<Handshake, 2> pair;
    void* result = static_cast<std::byte*>(in_out) + i * sizeof(Handshake);
    std::memcpy(&pair.front(), result, sizeof(Handshake));
    std::memcpy(&pair.back(), static_cast<std::byte*>(in) + i * sizeof(Handshake),
                sizeof(Handshake));
    pair.front().merge(pair.back());
    std::memcpy(result, &pair.front(), sizeof(Handshake));
  }
}

void check_still_running() {
  if (!mpi_is_running())
    fail(ErrorCode::unavailable, "MPI has ended; make this call before MPI_Finalize");
}

class MpiComm final : public Comm {
 public:
  /// Takes ownership of `comm`.
  explicit MpiComm(MPI_Comm comm) : comm_(comm) {
    check(MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    check(MPI_Comm_rank(comm_, &rank_), "MPI_Comm_rank");
    check(MPI_Comm_size(comm_, &size_), "MPI_Comm_size");
    check(MPI_Type_contiguous(sizeof(Handshake), MPI_BYTE, &handshake_type_),
          "MPI_Type_contiguous");
    check(MPI_Type_commit(&handshake_type_), "MPI_Type_commit");
    check(MPI_Op_create(merge_handshakes, 1, &handshake_op_), "MPI_Op_create");
  }

  MpiComm(const MpiComm&) = delete;
  MpiComm& operator=(const MpiComm&) = delete;

  ~MpiComm() override {
    // An unfinished nonblocking sum still needs the communicator, so do not free it then.
    if (!mpi_is_running() || !requests_.empty()) return;
    MPI_Op_free(&handshake_op_);
    MPI_Type_free(&handshake_type_);
    MPI_Comm_free(&comm_);
  }

  // Every collective call starts with a handshake, so a call made after MPI_Finalize throws here.
  void exchange(Handshake& handshake) const override {
    check_still_running();
    check(MPI_Allreduce(MPI_IN_PLACE, &handshake, 1, handshake_type_, handshake_op_, comm_),
          "MPI_Allreduce");
  }

  void all_reduce(const void* from, void* to, std::int64_t count, ScalarType type,
                  Reduce how) const override {
    in_messages(count, size_of(type), [&](std::int64_t offset, int part) {
      check(MPI_Allreduce(from == to ? MPI_IN_PLACE : shifted(from, offset), shifted(to, offset),
                          part, to_mpi(type), to_mpi(how), comm_),
            "MPI_Allreduce");
    });
  }

  void reduce(const void* from, void* to, std::int64_t count, ScalarType type,
              int root) const override {
    in_messages(count, size_of(type), [&](std::int64_t offset, int part) {
      check(MPI_Reduce(shifted(from, offset), rank_ == root ? shifted(to, offset) : nullptr, part,
                       to_mpi(type), MPI_SUM, root, comm_),
            "MPI_Reduce");
    });
  }

  void broadcast(void* data, std::int64_t bytes, int root) const override {
    in_messages(bytes, 1, [&](std::int64_t offset, int part) {
      check(MPI_Bcast(shifted(data, offset), part, MPI_BYTE, root, comm_), "MPI_Bcast");
    });
  }

  void pass(void* data, std::int64_t bytes, int from, int to, bool wait) const override {
    constexpr int tag = 1;
    in_messages(bytes, 1, [&](std::int64_t offset, int part) {
      void* place = shifted(data, offset);
      if (rank_ == from) {
        check(wait ? MPI_Send(place, part, MPI_BYTE, to, tag, comm_)
                   : MPI_Isend(place, part, MPI_BYTE, to, tag, comm_, new_request()),
              "sending a message");
      } else {
        check(wait ? MPI_Recv(place, part, MPI_BYTE, from, tag, comm_, MPI_STATUS_IGNORE)
                   : MPI_Irecv(place, part, MPI_BYTE, from, tag, comm_, new_request()),
              "receiving a message");
      }
    });
  }

  void transpose(const std::int64_t* words, std::int64_t* received) const override {
    check(MPI_Alltoall(words, 1, MPI_INT64_T, received, 1, MPI_INT64_T, comm_), "MPI_Alltoall");
  }

  // The array is gathered one window at a time, so that the displacements, as well as the counts,
  // fit in an int.
  void all_gather(void* data, const Offsets& offsets, ScalarType type) const override {
    counts_.resize(size_);
    displacements_.resize(size_);
    in_messages(offsets.back(), 1, [&](std::int64_t start, int window) {
      const auto in_window = [&](int r) {
        return static_cast<int>(std::clamp<std::int64_t>(offsets[r] - start, 0, window));
      };
      for (int r = 0; r < size_; ++r) {
        displacements_[r] = in_window(r);
        counts_[r] = in_window(r + 1) - in_window(r);
      }
      check(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, advance(data, type, start),
                           counts_.data(), displacements_.data(), to_mpi(type), comm_),
            "MPI_Allgatherv");
    });
  }

  void all_to_all(const void* from, const Offsets& sent, void* to, const Offsets& received,
                  ScalarType type) const override {
    for (int r = 0; r < size_; ++r) {
      in_messages(received[r + 1] - received[r], 1, [&](std::int64_t offset, int part) {
        check(MPI_Irecv(shifted(to, (received[r] + offset) * size_of(type)), part, to_mpi(type), r,
                        0, comm_, new_request()),
              "MPI_Irecv");
      });
      in_messages(sent[r + 1] - sent[r], 1, [&](std::int64_t offset, int part) {
        check(MPI_Isend(shifted(from, (sent[r] + offset) * size_of(type)), part, to_mpi(type), r, 0,
                        comm_, new_request()),
              "MPI_Isend");
      });
    }
    finish_sums(true);
  }

  void sum(const SumOverRanks& job) const override {
    if (!job.shares) return all_reduce(job.from, job.to, job.count, job.type, Reduce::sum);
    check(MPI_Reduce_scatter(job.from, job.to, sizes_of(job.shares), to_mpi(job.type), MPI_SUM,
                             comm_),
          "MPI_Reduce_scatter");
  }

  void start_sum(const SumOverRanks& job) const override {
    check_still_running();
    if (!job.shares) {
      check(MPI_Iallreduce(job.from, job.to, static_cast<int>(job.count), to_mpi(job.type), MPI_SUM,
                           comm_, new_request()),
            "MPI_Iallreduce");
    } else {
      const int* sizes = sizes_of(job.shares);
      check(MPI_Ireduce_scatter(job.from, job.to, sizes, to_mpi(job.type), MPI_SUM, comm_,
                                new_request()),
            "MPI_Ireduce_scatter");
    }
  }

  void finish_sums(bool wait) const override {
    if (requests_.empty()) return;
    const auto count = static_cast<int>(requests_.size());
    int done = 1;
    check(wait ? MPI_Waitall(count, requests_.data(), MPI_STATUSES_IGNORE)
               : MPI_Testall(count, requests_.data(), &done, MPI_STATUSES_IGNORE),
          "a nonblocking MPI call");
    if (wait) requests_.clear();
  }

#ifdef OPEN_MPI
  // Open MPI up to 5.0 does the additions of nonblocking sums and of reduce-scatter on the host,
  // even when it is GPU-aware.
  bool takes_device_memory_in_all_sums() const override { return false; }
#endif

  std::unique_ptr<Comm> split(int color) const override {
    MPI_Comm part = MPI_COMM_NULL;
    check(MPI_Comm_split(comm_, color, rank_, &part), "MPI_Comm_split");
    return std::make_unique<MpiComm>(part);
  }

 private:
  MPI_Request* new_request() const { return &requests_.emplace_back(MPI_REQUEST_NULL); }

  /// MPI reads the sizes until its call is complete, so each pending request has a list of its own.
  const int* sizes_of(const EvenShares& shares) const {
    share_sizes_.resize(std::max(share_sizes_.size(), requests_.size() + 1));
    std::vector<int>& sizes = share_sizes_[requests_.size()];
    sizes.resize(size_);
    for (int r = 0; r < size_; ++r) sizes[r] = static_cast<int>(shares.of(r).size());
    return sizes.data();
  }

  MPI_Comm comm_;
  mutable std::vector<std::vector<int>> share_sizes_;
  mutable std::vector<MPI_Request> requests_;
  mutable std::vector<int> counts_, displacements_;
  MPI_Datatype handshake_type_ = MPI_DATATYPE_NULL;
  MPI_Op handshake_op_ = MPI_OP_NULL;
};

/// Returns the size of `comm`. Throws unless MPI is running and `comm` is an intracommunicator.
int checked_size(MPI_Comm comm) {
  require_mpi();
  if (comm == MPI_COMM_NULL || comm == MPI_Comm{}) {
    fail(ErrorCode::invalid_argument, "the communicator is MPI_COMM_NULL, or not a communicator");
  }
  int is_inter = 0;
  check(MPI_Comm_test_inter(comm, &is_inter), "MPI_Comm_test_inter");
  if (is_inter != 0) fail(ErrorCode::invalid_argument, "an intercommunicator cannot be used");
  int size = 0;
  check(MPI_Comm_size(comm, &size), "MPI_Comm_size");
  return size;
}

}  // namespace

std::unique_ptr<Comm> make_comm(const Communicator& communicator) {
  if (communicator.alone() || checked_size(communicator.handle()) == 1) return make_single_comm();
  MPI_Comm duplicate = MPI_COMM_NULL;
  check(MPI_Comm_dup(communicator.handle(), &duplicate), "MPI_Comm_dup");
  return std::make_unique<MpiComm>(duplicate);
}

std::vector<int> ranks_within(const Communicator& part, const Communicator& whole) {
  const auto handle_of = [](const Communicator& c) {
    return c.alone() ? MPI_COMM_SELF : c.handle();
  };
  if (part.alone() && whole.alone()) return {0};
  std::vector<int> own(checked_size(handle_of(part)));
  std::iota(own.begin(), own.end(), 0);
  std::vector<int> theirs(own.size());
  MPI_Group from = MPI_GROUP_NULL;
  MPI_Group to = MPI_GROUP_NULL;
  check(MPI_Comm_group(handle_of(part), &from), "MPI_Comm_group");
  check(MPI_Comm_group(handle_of(whole), &to), "MPI_Comm_group");
  check(
      MPI_Group_translate_ranks(from, static_cast<int>(own.size()), own.data(), to, theirs.data()),
      "MPI_Group_translate_ranks");
  MPI_Group_free(&from);
  MPI_Group_free(&to);
  std::replace(theirs.begin(), theirs.end(), int{MPI_UNDEFINED}, -1);
  return theirs;
}

}  // namespace detail

Communicator Communicator::from_fortran(int handle) {
  detail::require_mpi();
  return MPI_Comm_f2c(static_cast<MPI_Fint>(handle));
}

}  // namespace talweg
