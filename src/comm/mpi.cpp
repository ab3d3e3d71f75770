#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "comm/comm.hpp"
#include "core/errors.hpp"

namespace talweg {
namespace detail {
namespace {

/// Longer transfers are cut, so that counts fit an int.
constexpr std::int64_t longest_message_bytes = std::int64_t{1} << 30;

void check(int code, std::string_view call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING + 1> text{};
  int text_length = 0;
  MPI_Error_string(code, text.data(), &text_length);
  fail(ErrorCode::communication, call, " failed: ", text.data());
}

bool mpi_is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

void require_mpi() {
  if (!mpi_is_running()) {
    fail(ErrorCode::unavailable,
         "MPI is not running; call MPI_Init first, or leave the communicator out");
  }
}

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
  const std::int64_t longest = longest_message_bytes / element_bytes;
  for (std::int64_t done = 0; done < count; done += longest) {
    send(done * element_bytes, static_cast<int>(std::min(longest, count - done)));
  }
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature.
void merge_ballots(void* in, void* in_out, int* count, MPI_Datatype*) {
  for (std::size_t i = 0; i < static_cast<std::size_t>(*count); ++i) {
    // MPI's own buffers need not be aligned.
    std::array<Ballot, 2> pair;
    void* result = static_cast<std::byte*>(in_out) + i * sizeof(Ballot);
    std::memcpy(&pair.front(), result, sizeof(Ballot));
    std::memcpy(&pair.back(), static_cast<std::byte*>(in) + i * sizeof(Ballot), sizeof(Ballot));
    pair.front().merge(pair.back());
    std::memcpy(result, &pair.front(), sizeof(Ballot));
  }
}

class MpiComm final : public Comm {
 public:
  /// Takes `comm` over.
  explicit MpiComm(MPI_Comm comm) : comm_(comm) {
    check(MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    check(MPI_Comm_rank(comm_, &rank_), "MPI_Comm_rank");
    check(MPI_Comm_size(comm_, &size_), "MPI_Comm_size");
    check(MPI_Type_contiguous(sizeof(Ballot), MPI_BYTE, &ballot_type_), "MPI_Type_contiguous");
    check(MPI_Type_commit(&ballot_type_), "MPI_Type_commit");
    check(MPI_Op_create(merge_ballots, 1, &ballot_op_), "MPI_Op_create");
  }

  MpiComm(const MpiComm&) = delete;
  MpiComm& operator=(const MpiComm&) = delete;

  ~MpiComm() override {
    if (!mpi_is_running()) return;
    MPI_Op_free(&ballot_op_);
    MPI_Type_free(&ballot_type_);
    MPI_Comm_free(&comm_);
  }

  void vote(Ballot& ballot) const override {
    check(MPI_Allreduce(MPI_IN_PLACE, &ballot, 1, ballot_type_, ballot_op_, comm_),
          "MPI_Allreduce");
  }

  void all_reduce(const void* from, void* to, std::int64_t count, ScalarType type,
                  Reduce how) const override {
    in_messages(count, size_of(type), [&](std::int64_t offset, int part) {
      const void* source = from == to ? MPI_IN_PLACE : static_cast<const std::byte*>(from) + offset;
      check(MPI_Allreduce(source, static_cast<std::byte*>(to) + offset, part, to_mpi(type),
                          to_mpi(how), comm_),
            "MPI_Allreduce");
    });
  }

  void broadcast(void* data, std::int64_t bytes, int root) const override {
    in_messages(bytes, 1, [&](std::int64_t offset, int part) {
      check(MPI_Bcast(static_cast<std::byte*>(data) + offset, part, MPI_BYTE, root, comm_),
            "MPI_Bcast");
    });
  }

 private:
  MPI_Comm comm_;
  MPI_Datatype ballot_type_ = MPI_DATATYPE_NULL;
  MPI_Op ballot_op_ = MPI_OP_NULL;
};

/// The size of a communicator that Talweg can work on.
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

}  // namespace detail

Communicator Communicator::from_fortran(int handle) {
  detail::require_mpi();
  return MPI_Comm_f2c(static_cast<MPI_Fint>(handle));
}

}  // namespace talweg
