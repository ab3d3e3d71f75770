// Makes each allocation and each MPI call of a step, a save and a load fail, on each rank in turn.
// Either every rank must get the same error, or the failing rank must be told to call MPI_Abort.
//
// MPI's profiling interface lets a rank that would wait forever give up, so that the test goes on.

#include <gmock/gmock.h>

#include <sched.h>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <filesystem>
#include <numeric>

#include <talweg/talweg.hpp>

namespace {

using talweg::ErrorCode;

int rank = 0, ranks = 0;

/// Counts down to the one failure of a trial.
struct Saboteur {
  enum class Target { nothing, allocations, large_allocations, mpi_calls };

  Target target = Target::nothing;
  std::int64_t calls_left = 0;

  bool strikes(Target kind) { return kind == target && calls_left-- == 0; }

  bool refuses(std::size_t bytes) {
    return strikes(bytes >= 1 << 20 && target == Target::large_allocations ? target
                                                                           : Target::allocations);
  }
};

thread_local Saboteur saboteur;

/// Carries a trial's messages, and tells a waiting rank when its partner has left the trial.
class Network {
 public:
  bool is_in_use = false, was_left_waiting = false;

  void open() { PMPI_Comm_dup(MPI_COMM_WORLD, &comm_); }

  int send(const void* data, int bytes, int to, int tag) {
    const Saboteur paused = std::exchange(saboteur, {});
    const auto* first = static_cast<const char*>(data);
    const std::vector<char>& copy = copies_.emplace_back(first, first + bytes);
    PMPI_Isend(copy.data(), bytes, MPI_BYTE, to, tag, comm_, &sends_.emplace_back());
    saboteur = paused;
    return MPI_SUCCESS;
  }

  int receive(void* data, int bytes, int from, int tag) {
    for (bool has_left = false; !has_arrived(from, tag); sched_yield()) {
      if (has_left) {
        was_left_waiting = true;
        return MPI_ERR_OTHER;
      }
      has_left = has_arrived(from, leaving);
    }
    return PMPI_Recv(data, bytes, MPI_BYTE, from, tag, comm_, MPI_STATUS_IGNORE);
  }

  int expect(void* data, int bytes, int from, int tag) {
    expected_.at(expected_count_++) = {data, bytes, from, tag};
    return MPI_SUCCESS;
  }

  int receive_expected() {
    int code = MPI_SUCCESS;
    for (std::size_t k = 0; k < expected_count_ && code == MPI_SUCCESS; ++k)
      code = receive(expected_[k].data, expected_[k].bytes, expected_[k].from, expected_[k].tag);
    expected_count_ = 0;
    return code;
  }

  /// Whether all ranks have come to a collective call. It must be the same one.
  bool meet(int line) {
    for (int other = 0; other < ranks; ++other) send(&line, sizeof line, other, meeting);
    for (int other = 0; other < ranks; ++other) {
      int theirs = 0;
      if (receive(&theirs, sizeof theirs, other, meeting) != MPI_SUCCESS) return false;
      if (theirs != line) PMPI_Abort(MPI_COMM_WORLD, line);
    }
    return true;
  }

  /// Ends the trial, and discards the messages that nobody has received.
  void leave() {
    is_in_use = false;
    for (int other = 0; other < ranks; ++other) send(nullptr, 0, other, leaving);
    for (int left = 0; left < ranks;) {
      MPI_Status status{};
      int bytes = 0;
      PMPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm_, &status);
      PMPI_Get_count(&status, MPI_BYTE, &bytes);
      receive(std::vector<char>(bytes).data(), bytes, status.MPI_SOURCE, status.MPI_TAG);
      left += status.MPI_TAG == leaving ? 1 : 0;
    }
    for (MPI_Request& request : sends_) PMPI_Wait(&request, MPI_STATUS_IGNORE);
    sends_.clear();
    copies_.clear();
    expected_count_ = 0;
  }

 private:
  static constexpr int meeting = 100, leaving = 101;

  struct Expected {
    void* data;
    int bytes, from, tag;
  };

  bool has_arrived(int from, int tag) const {
    int found = 0;
    PMPI_Iprobe(from, tag, comm_, &found, MPI_STATUS_IGNORE);
    return found != 0;
  }

  MPI_Comm comm_ = MPI_COMM_NULL;
  std::deque<std::vector<char>> copies_;
  std::deque<MPI_Request> sends_;
  std::array<Expected, 16> expected_{};
  std::size_t expected_count_ = 0;
} network;

bool mpi_fails() { return saboteur.strikes(Saboteur::Target::mpi_calls); }

int bytes_of(int count, MPI_Datatype type) {
  int size = 0;
  PMPI_Type_size(type, &size);
  return count * size;
}

}  // namespace

#ifndef __CUDA_ARCH__  // device code has its own
[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
  return saboteur.refuses(bytes) ? nullptr : std::malloc(bytes > 0 ? bytes : 1);
}

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
#endif

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#define COLLECTIVE(name, parameters, arguments)                                              \
  int MPI_##name parameters {                                                                \
    if (network.is_in_use && (mpi_fails() || !network.meet(__LINE__))) return MPI_ERR_OTHER; \
    return PMPI_##name arguments;                                                            \
  }
#define LOCAL(name, parameters, call) \
  int MPI_##name parameters { return mpi_fails() ? MPI_ERR_OTHER : (call); }

COLLECTIVE(Allreduce, (const void* a, void* b, int n, MPI_Datatype t, MPI_Op op, MPI_Comm c),
           (a, b, n, t, op, c))
COLLECTIVE(Reduce, (const void* a, void* b, int n, MPI_Datatype t, MPI_Op op, int r, MPI_Comm c),
           (a, b, n, t, op, r, c))
COLLECTIVE(Reduce_scatter,
           (const void* a, void* b, const int* n, MPI_Datatype t, MPI_Op op, MPI_Comm c),
           (a, b, n, t, op, c))
COLLECTIVE(Bcast, (void* a, int n, MPI_Datatype t, int r, MPI_Comm c), (a, n, t, r, c))
COLLECTIVE(Allgatherv,
           (const void* a, int n, MPI_Datatype s, void* b, const int* m, const int* at,
            MPI_Datatype t, MPI_Comm c),
           (a, n, s, b, m, at, t, c))
COLLECTIVE(Alltoall,
           (const void* a, int n, MPI_Datatype s, void* b, int m, MPI_Datatype t, MPI_Comm c),
           (a, n, s, b, m, t, c))
LOCAL(Send, (const void* a, int n, MPI_Datatype t, int to, int tag, MPI_Comm),
      network.send(a, bytes_of(n, t), to, tag))
LOCAL(Isend, (const void* a, int n, MPI_Datatype t, int to, int tag, MPI_Comm, MPI_Request*),
      network.send(a, bytes_of(n, t), to, tag))
LOCAL(Recv, (void* a, int n, MPI_Datatype t, int from, int tag, MPI_Comm, MPI_Status*),
      network.receive(a, bytes_of(n, t), from, tag))
LOCAL(Irecv, (void* a, int n, MPI_Datatype t, int from, int tag, MPI_Comm, MPI_Request*),
      network.expect(a, bytes_of(n, t), from, tag))
LOCAL(Waitall, (int, MPI_Request*, MPI_Status*), network.receive_expected())
LOCAL(File_open, (MPI_Comm c, const char* path, int mode, MPI_Info info, MPI_File* file),
      PMPI_File_open(c, path, mode, info, file))
LOCAL(File_write_at,
      (MPI_File file, MPI_Offset at, const void* a, int n, MPI_Datatype t, MPI_Status* status),
      PMPI_File_write_at(file, at, a, n, t, status))
LOCAL(File_sync, (MPI_File), MPI_SUCCESS)

extern "C" int fsync(int) { return 0; }  // thousands of saves would wait for the disk
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace {

/// A box of columns, indexed rows and a replicated matrix.
class Model {
 public:
  Model(const std::string& options, std::int64_t rows)
      : values_(3 * rows + 6, 1.0),
        gradients_(values_.size(), 0.5),
        ids_(rows),
        optimizer_(Kokkos::DefaultHostExecutionSpace(), MPI_COMM_WORLD, options) {
    const auto add = [&](const char* name, std::int64_t at, const talweg::Shape& shape,
                         const talweg::Distribution& part) {
      return optimizer_.add(name, {&values_[at], shape}, {&gradients_[at], shape}, part);
    };
    for (std::int64_t i = 0; i < rows; ++i) ids_[i] = i * ranks + rank;
    talweg::Parameter box = add("box", 0, {rows, 2}, talweg::Box{{rows, 2 * ranks}, {0, 2 * rank}});
    add("matrix", 3 * rows, {2, 3}, {});
    talweg::Parameter indexed =
        add("rows", 2 * rows, {rows}, talweg::Indexed{{ids_.data(), {rows}}});
    if (options.find("shampoo") == std::string::npos) return;
    indexed.options("method=adam");
    box.set("block_size", rows > 100 ? 16 : 2);
  }

  talweg::Optimizer& optimizer() { return optimizer_; }

 private:
  std::vector<double> values_, gradients_;
  std::vector<std::int64_t> ids_;
  talweg::Optimizer optimizer_;
};

struct Outcomes {
  std::int64_t shared = 0, aborted = 0;
};

class FailingRank : public testing::TestWithParam<std::string> {
 protected:
  using Call = std::function<void(talweg::Optimizer&)>;

  FailingRank() {
    if (rank == 0 && mkdtemp(folder_.data()) == nullptr) std::abort();
    MPI_Bcast(folder_.data(), static_cast<int>(folder_.size()), MPI_CHAR, 0, MPI_COMM_WORLD);
    path_ = folder_ + "/state.h5";
  }

  ~FailingRank() override {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) std::filesystem::remove_all(folder_);
  }

  /// Returns false if the call has ended before the failure was due.
  bool try_one(const Call& prepare, const Call& call, Saboteur plan, Outcomes& outcomes) const {
    Model model(GetParam(), rows_);
    prepare(model.optimizer());
    network.is_in_use = true;
    network.was_left_waiting = false;
    int code = 0;
    bool says_abort = false;
    saboteur = plan;
    try {
      call(model.optimizer());
    } catch (const talweg::Error& error) {
      code = static_cast<int>(error.code());
      says_abort = std::strstr(error.what(), "call MPI_Abort") != nullptr;
    }
    const bool has_struck = std::exchange(saboteur, {}).calls_left < 0;
    network.leave();
    EXPECT_EQ(says_abort, code == static_cast<int>(ErrorCode::communication));
    std::array<int, 5> most{has_struck, has_struck && says_abort, network.was_left_waiting, code,
                            -code};
    MPI_Allreduce(MPI_IN_PLACE, most.data(), 5, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    const auto [struck, aborts, waits, highest, minus_lowest] = most;
    EXPECT_TRUE(aborts || (!waits && highest == -minus_lowest))
        << "failure " << plan.calls_left << " left rank " << rank << " with code " << code;
    EXPECT_TRUE(struck || highest == 0);
    EXPECT_NE(highest, static_cast<int>(ErrorCode::checkpoint_damaged)) << plan.calls_left;
    if (highest != 0) ++(aborts ? outcomes.aborted : outcomes.shared);
    return struck != 0;
  }

  Outcomes try_all(Saboteur::Target target) const {
    const Call nothing = [](talweg::Optimizer&) {};
    const Call step = [](talweg::Optimizer& optimizer) { optimizer.step(1.0); };
    const Call save = [&](talweg::Optimizer& optimizer) { optimizer.save(path_); };
    const Call load = [&](talweg::Optimizer& optimizer) { optimizer.load(path_); };
    Outcomes outcomes;
    for (const auto& [prepare, call] : {std::pair{nothing, step}, std::pair{step, step},
                                        std::pair{step, save}, std::pair{nothing, load}}) {
      for (int victim = 0; victim < ranks; ++victim) {
        Saboteur plan{rank == victim ? target : Saboteur::Target::nothing};
        while (try_one(prepare, call, plan, outcomes)) ++plan.calls_left;
      }
    }
    if (rank == 0) std::cout << outcomes.shared << " shared, " << outcomes.aborted << " aborted\n";
    return outcomes;
  }

  std::string folder_ = (std::filesystem::temp_directory_path() / "talweg-XXXXXX").string();
  std::string path_;
  std::int64_t rows_ = 3;
};

TEST_P(FailingRank, AnyMpiCall) {
  const Outcomes outcomes = try_all(Saboteur::Target::mpi_calls);
  EXPECT_GT(outcomes.aborted, 100);
  EXPECT_GT(outcomes.shared, 0);  // those of MPI-IO
}

TEST_P(FailingRank, AnyAllocation) {
  const Outcomes outcomes = try_all(Saboteur::Target::allocations);
  EXPECT_GT(outcomes.shared, outcomes.aborted);
}

TEST_P(FailingRank, ALargeAllocationFailsOnAllRanks) {
  rows_ = 140000;
  const Outcomes outcomes = try_all(Saboteur::Target::large_allocations);
  EXPECT_GT(outcomes.shared, 10);
  EXPECT_EQ(outcomes.aborted, 0);
}

INSTANTIATE_TEST_SUITE_P(Methods, FailingRank,
                         testing::Values("method=shampoo shard_state=true",
                                         "method=lbfgs history=1"));

TEST(FailingBlocks, NameTheParameterAndTheWayOut) {
  std::vector<float> x(4096);
  talweg::Optimizer optimizer(Kokkos::DefaultHostExecutionSpace(), MPI_COMM_WORLD,
                              "method=shampoo");
  optimizer.add("speed", {x.data(), {4096}});
  saboteur = {rank == 1 ? Saboteur::Target::large_allocations : Saboteur::Target::nothing};
  EXPECT_THAT([&] { optimizer.step(); },
              testing::ThrowsMessage<talweg::Error>(testing::ContainsRegex(
                  "rank 1: cannot allocate.*\"speed\".*smaller block_size")));
  saboteur = {};
}

/// Kokkos takes its arrays from malloc.
void before_kokkos_allocates(Kokkos_Profiling_SpaceHandle, const char*, const void*,
                             std::uint64_t bytes) {
  if (saboteur.refuses(bytes)) throw std::bad_alloc();
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  network.open();
  testing::InitGoogleTest(&argc, argv);
  Kokkos::initialize(argc, argv);
  Kokkos::Tools::Experimental::set_allocate_data_callback(before_kokkos_allocates);
  const int status = RUN_ALL_TESTS();
  Kokkos::finalize();
  MPI_Finalize();
  return status;
}
