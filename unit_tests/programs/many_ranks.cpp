// Poses as rank 0 of 100,000, through MPI's profiling interface, and counts what that rank
// allocates and sends. The other ranks contribute zeros.

#include <gtest/gtest.h>

#include <malloc.h>
#include <unistd.h>
#include <cstring>
#include <filesystem>
#include <set>

#include <talweg/talweg.hpp>

namespace {

constexpr std::int64_t mebibyte = 1 << 20;

struct Counts {
  std::int64_t held = 0, peak = 0;
  int reduce_scatters = 0, all_to_alls = 0, messages = 0;

  void hold(std::int64_t bytes) { peak = std::max(peak, held += bytes); }
};

int ranks = 100000;
talweg::Shape box;  // each rank's, with the boxes side by side
thread_local Counts counts;

int size_of(MPI_Datatype type) {
  int size = 0;
  PMPI_Type_size(type, &size);
  return size;
}

}  // namespace

#ifndef __CUDA_ARCH__  // device code has its own
[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
  void* memory = std::malloc(bytes > 0 ? bytes : 1);
  counts.hold(static_cast<std::int64_t>(malloc_usable_size(memory)));
  return memory;
}

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* memory) noexcept {
  counts.hold(-static_cast<std::int64_t>(malloc_usable_size(memory)));
  std::free(memory);
}

[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept {
  operator delete(memory);
}
#endif

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int MPI_Comm_size(MPI_Comm, int* size) {
  *size = ranks;
  return MPI_SUCCESS;
}

int MPI_Reduce_scatter(const void* from, void* to, const int* sizes, MPI_Datatype type, MPI_Op op,
                       MPI_Comm comm) {
  ++counts.reduce_scatters;
  return PMPI_Allreduce(from, to, sizes[0], type, op, comm);
}

int MPI_Allgatherv(const void*, int, MPI_Datatype, void* to, const int*, const int*,
                   MPI_Datatype type, MPI_Comm) {
  for (std::int64_t r = 0; r < ranks && type == MPI_INT64_T; ++r) {
    const std::array<std::int64_t, 5> words{r, 0, r * box[1], box[0], box[1]};
    std::copy(words.begin(), words.end(), static_cast<std::int64_t*>(to) + 5 * r);
  }
  return MPI_SUCCESS;
}

int MPI_Alltoall(const void*, int, MPI_Datatype, void* to, int count, MPI_Datatype type, MPI_Comm) {
  ++counts.all_to_alls;
  std::memset(to, 0, std::size_t{1} * ranks * count * size_of(type));
  return MPI_SUCCESS;
}

int MPI_Send(const void*, int, MPI_Datatype, int, int, MPI_Comm) {
  ++counts.messages;
  return MPI_SUCCESS;
}

int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request*) {
  return MPI_Send(data, count, type, to, tag, comm);
}

int MPI_Irecv(void* data, int count, MPI_Datatype type, int, int, MPI_Comm, MPI_Request*) {
  ++counts.messages;
  std::memset(data, 0, std::size_t{1} * count * size_of(type));
  return MPI_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace {

/// Zeros that take no memory until they are written.
class Zeros {
 public:
  explicit Zeros(std::int64_t count)
      : data_(static_cast<float*>(std::calloc(count, 4)), std::free) {}

  talweg::Tensor at(std::int64_t first, const talweg::Shape& shape) const {
    return {data_.get() + first, shape};
  }

 private:
  std::unique_ptr<float, void (*)(void*)> data_;
};

class ManyRanks : public testing::Test {
 protected:
  ManyRanks() { ranks = 100000; }

  talweg::Optimizer& make(const std::string& options) {
    counts = {};
    return optimizer_.emplace(Kokkos::DefaultHostExecutionSpace(), MPI_COMM_WORLD, options);
  }

  /// Divides 1 GiB of parameters into tensors of that shape.
  talweg::Optimizer& replicated(const std::string& options, const talweg::Shape& shape) {
    talweg::Optimizer& optimizer = make(options + " shard_state=true");
    for (std::int64_t at = 0; at < elements; at += shape.count())
      optimizer.add(std::to_string(at), values_.at(at, shape), gradients_.at(at, shape));
    return optimizer;
  }

  talweg::Optimizer& in_boxes(const std::string& options, const talweg::Shape& shape) {
    box = shape;
    talweg::Optimizer& optimizer = make(options);
    optimizer.add("field", values_.at(0, box), gradients_.at(0, box),
                  talweg::Box{{box[0], box[1] * ranks}, {0, 0}});
    return optimizer;
  }

  void TearDown() override { std::cout << counts.peak / 1024 << " KiB at most\n"; }

  static constexpr std::int64_t elements = 1 << 28;
  Zeros values_{elements}, gradients_{elements};
  std::optional<talweg::Optimizer> optimizer_;
};

TEST_F(ManyRanks, OneShardedTensorIsOneMessage) {
  for (const Zeros* array : {&values_, &gradients_})
    std::fill_n(static_cast<float*>(array->at(0, {}).data), elements, 1);
  const double start = MPI_Wtime();
  replicated("method=adamw", {elements}).step();
  std::cout << MPI_Wtime() - start << " s for the set-up and the first step\n";
  EXPECT_LT(counts.peak, 8 * mebibyte);
  EXPECT_EQ(counts.reduce_scatters, 1);
}

TEST_F(ManyRanks, ManyShardedTensorsTakeTwoBuffers) {
  replicated("method=adamw", {1 << 20}).step();
  EXPECT_LT(counts.peak, 32 * mebibyte);
  EXPECT_EQ(counts.reduce_scatters, 86);
}

TEST_F(ManyRanks, MessagesGrowWithTheRanksUnlessTheirSizeIsGiven) {
  ranks = 4096;
  replicated("method=adamw", {elements}).step();
  EXPECT_EQ(counts.reduce_scatters, 4);
  replicated("method=adamw bucket_bytes=8388608", {elements}).step();
  EXPECT_EQ(counts.reduce_scatters, 128);
}

TEST_F(ManyRanks, AWeightIsAppliedToAVeryLongMessage) {
  ranks = 512;
  talweg::Optimizer& optimizer = make("method=sgd lr=1 shard_state=true");
  const talweg::Tensor x = values_.at(0, {1 << 23});
  const talweg::Tensor g = gradients_.at(0, x.shape);
  *static_cast<float*>(g.data) = 1;
  optimizer.add("x", x, g);
  optimizer.step();
  EXPECT_LT(counts.peak, mebibyte);
  optimizer.sample_weight(4);
  optimizer.step();
  EXPECT_EQ(*static_cast<float*>(x.data), -2);
}

TEST_F(ManyRanks, ShardedShampooKeepsItsOwnBlock) {
  replicated("method=shampoo block_size=256", {1 << 14, 1 << 14}).step();
  EXPECT_LT(counts.peak, 32 * mebibyte);
  EXPECT_LT(counts.messages, 40);
}

TEST_F(ManyRanks, ShampooOnBoxesDoesNotListTheOtherRanksBlocks) {
  in_boxes("method=shampoo block_size=32", {256, 256}).step();  // 6.4 million blocks in all
  EXPECT_LT(counts.peak, 32 * mebibyte);
  EXPECT_LT(counts.messages, 200);
}

TEST_F(ManyRanks, ASaveOfBoxesIsPlannedOnceAndWritesToFewRanks) {
  talweg::Optimizer& optimizer = in_boxes("method=adam", {8, 16});
  optimizer.step();
  const auto path = std::filesystem::temp_directory_path() / ("talweg-" + std::to_string(getpid()));
  optimizer.save(path);
  std::filesystem::remove(path);
  EXPECT_LT(counts.peak, 16 * mebibyte);
  EXPECT_EQ(counts.all_to_alls, 1);
  EXPECT_LE(counts.messages, 2 * 3 * 8);  // a plan and the data, for each row of each array
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  testing::InitGoogleTest(&argc, argv);
  Kokkos::initialize(argc, argv);
  Kokkos::Tools::Experimental::set_allocate_data_callback(
      [](Kokkos_Profiling_SpaceHandle, const char*, const void*, std::uint64_t bytes) {
        counts.hold(static_cast<std::int64_t>(bytes));
      });
  const int status = RUN_ALL_TESTS();
  Kokkos::finalize();
  MPI_Finalize();
  return status;
}
