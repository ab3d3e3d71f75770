#include <numeric>

#include "checkpoint/hdf5.hpp"
#include "checkpoint/mover.hpp"
#include "comm/mpi_io.hpp"
#include "support/methods.hpp"
#include "support/model.hpp"
#include "support/scenario.hpp"

namespace test {
namespace {

namespace hdf5 = talweg::detail::hdf5;
using talweg::detail::longest_transfer;

#ifdef H5_HAVE_PARALLEL
constexpr bool has_parallel_hdf5 = true;
#else
constexpr bool has_parallel_hdf5 = false;
#endif

/// Transfers are a few elements long, so that small arrays take the ways of those above 2 GiB.
class RanksPieces : public testing::Test {
 protected:
  RanksPieces() { longest_transfer = 104; }
  ~RanksPieces() override { longest_transfer = usual_; }

  /// As any program would read it.
  Values read_serially(const std::string& dataset, std::int64_t size) const {
    Values values(size);
    const hdf5::Handle file(H5Fopen(path_.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
    hdf5::check(H5Dread(hdf5::Handle(H5Dopen2(file, dataset.c_str(), H5P_DEFAULT)),
                        H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
    barrier();
    return values;
  }

  const std::int64_t usual_ = longest_transfer;
  const Folder folder_;
  const std::string path_ = folder_ / "state.h5";
};

TEST_F(RanksPieces, EveryLayoutIsStoredInGlobalOrder) {
  const Shape shape{7, 5, 9};
  const Values global = random_values(shape.count(), 1);
  for (const Kind kind : {Kind::replicated, Kind::box, Kind::indexed, Kind::owned}) {
    for (std::uint64_t seed = 0; seed < 5; ++seed) {
      const std::string options = seed == 4 ? "checkpoint_io=root" : "shard_state=true";
      const auto bind = [&](const Piece& piece, const Field& field) {
        Optimizer optimizer(Space(), world(), options);
        optimizer.add("k", field, {}, piece.distribution);
        return optimizer;
      };
      const Piece before(kind, shape, rank(), ranks(), seed);
      bind(before, Field(before.shape, ScalarType::float64, layouts[seed]).set(before.of(global)))
          .save(path_);
      EXPECT_EQ(read_serially("/parameters/k/values", shape.count()), global);
      const Piece after(kind == Kind::indexed ? kind : Kind::box, shape, rank(), ranks(), seed + 9);
      const Field loaded(after.shape, ScalarType::float64, layouts[(seed + rank()) % 5]);
      bind(after, loaded).load(path_);
      EXPECT_EQ(loaded.get(), after.of(global));
      EXPECT_TRUE(loaded.gaps_untouched());
    }
  }
}

TEST_F(RanksPieces, LargeInterleavedSlabsAreStoredRight) {
  longest_transfer = usual_;
  const std::int64_t rows = 600000;
  const Field x = Field({rows, 1}).fill(rank() + 1);
  Optimizer optimizer(Space(), world(), "method=sgd");
  optimizer.add("k", x, {}, talweg::Box{{rows, ranks()}, {0, rank()}});
  optimizer.save(path_);
  const Values stored = read_serially("/parameters/k/values", rows * ranks());
  std::int64_t wrong = 0;
  for (std::int64_t i = 0; i < rows * ranks(); ++i)
    wrong += stored[i] != static_cast<double>(i % ranks() + 1) ? 1 : 0;
  EXPECT_EQ(wrong, 0);
  x.fill(0);
  optimizer.load(path_);
  EXPECT_TRUE(x.get() == Values(rows, rank() + 1));
}

TEST_F(RanksPieces, RanksMayOwnNothing) {
  for (std::vector<std::int64_t> sizes :
       std::vector<std::vector<std::int64_t>>{{5, 0, 2}, {0, 0, 7}, {0, 0, 0}}) {
    sizes.resize(ranks());
    const std::int64_t first = std::accumulate(sizes.begin(), sizes.begin() + rank(), 0L);
    const Field x = Field({sizes[rank()]}).fill(rank() + 1);
    Optimizer optimizer(Space(), world(), "");
    optimizer.add("k", x, {},
                  talweg::Box{{std::accumulate(sizes.begin(), sizes.end(), 0L)}, {first}});
    optimizer.save(path_);
    x.fill(0);
    optimizer.load(path_);
    EXPECT_EQ(x.get(), Values(sizes[rank()], rank() + 1));
  }
}

#ifdef TALWEG_ENABLE_MPI
TEST_F(RanksPieces, AnyRankCountLoadsTheSameGlobalState) {
  for (const std::string& method : gradient_methods()) {
    if (method == "kfac") continue;  // its layers cannot be sharded
    const std::string options = exercising(method) + "gradient_reduction=none shard_state=true";
    std::string first;
    for (int count = ranks(); count > 0; --count) {
      MPI_Comm some = MPI_COMM_NULL;
      MPI_Comm_split(MPI_COMM_WORLD, rank() < count ? 0 : MPI_UNDEFINED, rank(), &some);
      if (some != MPI_COMM_NULL) {
        Model model(options, some, {{6, 5}, {3}});
        if (count == ranks()) model.run(3).optimizer.save(path_);
        model.optimizer.load(path_);
        model.optimizer.save(path_);
        MPI_Comm_free(&some);
      }
      barrier();
      // It covers every array's own.
      const hdf5::Handle file(H5Fopen(path_.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
      const std::string checksum =
          std::to_string(std::get<std::int64_t>(hdf5::read_attribute(file, "checksum")));
      if (first.empty()) first = checksum;
      EXPECT_EQ(checksum, first) << method << " on " << count;
      barrier();
    }
  }
}

TEST_F(RanksPieces, HintsReachMpiIo) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "striping_factor", "4");
  EXPECT_THAT(talweg::detail::hints_of(MPI_Info_c2f(info)),
              testing::ElementsAre(testing::Pair("striping_factor", "4")));
  Model model("shard_state=true", world());
  model.optimizer.io_hints(info);
  MPI_Info_free(&info);
  model.run(1).optimizer.save(path_);
  Model loaded("", world());
  loaded.optimizer.load(path_);
  EXPECT_EQ(loaded.run(1).flat(), model.run(1).flat());
}
#endif

TEST_F(RanksPieces, AGroupOfTheCallersFileServesAsACheckpoint) {
  const std::vector<Kind> kinds{Kind::box, Kind::replicated, Kind::indexed};
  for (const bool together : {false, has_parallel_hdf5}) {
    const hdf5::Handle access(H5Pcreate(H5P_FILE_ACCESS));
#ifdef H5_HAVE_PARALLEL
    if (together) H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
#endif
    Scenario saved({"", kinds, 3, 1});
    Scenario loaded({"", kinds, 3, 2});
    Scenario alone({"", kinds, 3, 1, true});
    {
      hdf5::Handle file;
      hdf5::Handle group;
      if (together || rank() == 0) {
        file = hdf5::Handle(H5Fcreate(path_.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access));
        group = hdf5::Handle(H5Gcreate2(file, "optimizer", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
        hdf5::write_attribute(group, "time", 0.5);
      }
      if (together || rank() == 0) hdf5::write_attribute(group, "step", 0.5);
      EXPECT_FAILS(saved.optimizer.save(talweg::Hdf5Group{group}), invalid_argument,
                   "attribute \"step\"");
      if (together || rank() == 0) H5Adelete(group, "step");
      saved.run(2).optimizer.save(talweg::Hdf5Group{group});
      EXPECT_FAILS(saved.optimizer.save(talweg::Hdf5Group{group}), invalid_argument, "not empty");
      EXPECT_FAILS(loaded.optimizer.load(talweg::Hdf5Group{-1}), invalid_argument,
                   "not that of an open");
      EXPECT_FAILS(loaded.optimizer.load(talweg::Hdf5Group{file}), checkpoint_damaged,
                   "not a Talweg checkpoint");
      loaded.optimizer.load(talweg::Hdf5Group{group});
    }
    barrier();
    EXPECT_EQ(loaded.run(1).own(), loaded.own_in(alone.run(3)));
  }
}

#ifdef H5_HAVE_PARALLEL
TEST_F(RanksPieces, RefusesGroupsInAFileForEachRank) {
  if (ranks() == 1) GTEST_SKIP() << "it needs several ranks";
  const hdf5::Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_fapl_mpio(access, MPI_COMM_SELF, MPI_INFO_NULL);
  const hdf5::Handle file(
      H5Fcreate((path_ + std::to_string(rank())).c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access));
  Scenario saved({"", {Kind::box}, 3, 1});
  EXPECT_FAILS(saved.run(1).optimizer.save(talweg::Hdf5Group{file}), invalid_argument,
               "not in that file");
}
#endif

}  // namespace
}  // namespace test
