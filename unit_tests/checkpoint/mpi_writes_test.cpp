// What a save asks of MPI-IO and of the network.

#include "support/field.hpp"
#include "support/mpi_calls.hpp"
#include "support/world.hpp"

namespace test {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

/// Saves Adam's three arrays of 12 MiB, and checks that each is written once, in whole stripes.
MpiCalls save_in_stripes(const std::string& options, bool by_columns, std::int64_t stripe) {
  const Folder folder;
  const Shape own{1024, by_columns ? 1536 / ranks() : 1536};
  const Field x = Field(own).fill(1);
  talweg::Optimizer optimizer(Space(), world(), options);
  optimizer.add(
      "x", x, {},
      by_columns ? talweg::Box{{1024, 1536}, {0, rank() * own[1]}} : talweg::Distribution());
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  if (stripe != mebibyte) MPI_Info_set(info, "striping_unit", std::to_string(stripe).c_str());
  optimizer.io_hints(info);
  MPI_Info_free(&info);
  optimizer.estimate_memory();
  MpiCalls seen = mpi_calls([&] { optimizer.save(folder / "12:30.h5"); });
  // Four stripes of 3 MiB leave nothing for the third of three ranks.
  EXPECT_TRUE(!seen.writes.empty() || (stripe > mebibyte && rank() == 2));
  for (const auto& [address, bytes] : seen.writes) {
    EXPECT_EQ(address % stripe, 0);
    EXPECT_EQ(bytes % stripe, 0);
  }
  EXPECT_EQ(sum_over_ranks(static_cast<double>(seen.bytes["File_write_at"])), 36 * mebibyte);
  return seen;
}

TEST(RanksWrites, AreLongAndAlignedAndPlannedOnce) {
  if (ranks() == 1 || 12 % ranks() != 0) GTEST_SKIP() << "it needs 2, 3 or 4 ranks";
  MpiCalls boxes = save_in_stripes("", true, mebibyte);
  EXPECT_EQ(boxes.calls["Alltoall"], 1);
  EXPECT_EQ(boxes.calls["Isend"], ranks() - 1);  // the plans
  EXPECT_LE(boxes.calls["Send"],
            3 * 3);  // one for each stretch of each array that another rank writes
  EXPECT_LT(boxes.bytes["Send"], 36 * mebibyte / ranks());
  save_in_stripes("shard_state=true bucket_bytes=8192", false, mebibyte);
  save_in_stripes("", true, 3 * mebibyte);
}

}  // namespace
}  // namespace test
