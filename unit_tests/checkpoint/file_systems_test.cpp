// Checkpoints among other programs, users and jobs.

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include "checkpoint/hdf5.hpp"
#include "support/file_faults.hpp"
#include "support/model.hpp"

namespace test {
namespace {

namespace fs = std::filesystem;
namespace hdf5 = talweg::detail::hdf5;
using talweg::Checkpoints;

class RanksSharedFiles : public testing::Test {
 protected:
  static Model usual() { return Model("method=nadam shard_state=true", world(), {{20, 20}}); }

  /// More parameters than get groups of their own, and one that is too large to be packed.
  static Model many(const std::string& options) {
    std::vector<Shape> shapes{{140000}, {}, {0, 2}};
    for (std::int64_t i = 0; i < 1030; ++i) shapes.push_back({i % 5 + 1, 2});
    return Model(options, world(), shapes);
  }

  static void on_root(const std::function<void()>& work) {
    barrier();
    if (rank() == 0) work();
    barrier();
  }

  std::int64_t stored_version() const {
    const hdf5::Handle file(H5Fopen(path_.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
    const auto version = std::get<std::int64_t>(hdf5::read_attribute(file, "format_version"));
    barrier();
    return version;
  }

  const Folder folder_;
  const std::string path_ = folder_ / "state.h5";
};

TEST_F(RanksSharedFiles, AUsersAttributesAreIgnored) {
  Model saved = usual();
  saved.run(2).optimizer.save(path_);
  on_root([&] {
    const hdf5::Handle file(H5Fopen(path_.c_str(), H5F_ACC_RDWR, H5P_DEFAULT));
    for (const char* name : {"/", "parameters/p0", "parameters/p0/values"}) {
      const hdf5::Handle object(H5Oopen(file, name, H5P_DEFAULT));
      hdf5::write_attribute(object, "units", std::string("m/s"));
      hdf5::Handle(H5Acreate2(object, "origin", H5T_IEEE_F32LE, hdf5::make_space({3}), H5P_DEFAULT,
                              H5P_DEFAULT));
    }
  });
  Model loaded = usual();
  loaded.optimizer.load(path_);
  EXPECT_EQ(loaded.run(1).flat(), saved.run(1).flat());
}

TEST_F(RanksSharedFiles, ASaveKeepsLinksAndPermissions) {
  const fs::path target = folder_ / "scratch/real.h5";
  on_root([&] {
    fs::create_directory(target.parent_path());
    fs::create_symlink("scratch/real.h5", path_);
  });
  Model model = usual();
  model.optimizer.save(path_);
  EXPECT_TRUE(fs::is_symlink(path_) && fs::is_regular_file(target));
  for (const fs::perms mode :
       {fs::perms::owner_read | fs::perms::owner_write, fs::perms::owner_read}) {
    on_root([&] { fs::permissions(target, mode); });
    model.run(1).optimizer.save(path_);
    EXPECT_EQ(fs::status(target).permissions(), mode);
  }
}

TEST_F(RanksSharedFiles, AnyPathSavesInParallelAndAFallBackIsReported) {
  Model model = usual();
  EXPECT_EQ(model.optimizer.last_save().writers, 0);
  const fs::path awkward = folder_.path() / "2027-01-01T12:30" / std::string(250, 'x');
  const fs::path own = folder_ / ("node" + std::to_string(rank()));
  fs::create_directory(own);
  on_root([&] { fs::create_directories(awkward); });
  model.optimizer.save(awkward / ("run:" + std::string(250, 'y')));
  EXPECT_EQ(model.optimizer.last_save().writers, ranks());
  EXPECT_EQ(model.optimizer.last_save().fallback, "");

  const fs::path before = fs::current_path();
  fs::current_path(own);
  EXPECT_NO_THROW(model.optimizer.save("state.h5"));
  fs::current_path(before);
  EXPECT_EQ(model.optimizer.last_save().writers, 1);
  EXPECT_THAT(model.optimizer.last_save().fallback,
              testing::HasSubstr(ranks() > 1 ? "rank 1 cannot reach the file" : ""));
}

TEST_F(RanksSharedFiles, ASecondJobIsToldAndHarmsNothing) {
  Model model = usual();
  Checkpoints(folder_.path()).save(model.run(1).optimizer);
  barrier();
  const std::string unfinished = folder_ / "step_2.h5.4242.tmp";
  // A lock of this kind conflicts with the process's own, as another job's would.
  const int other_job = open((folder_ / ".lock").c_str(), O_RDWR | O_CREAT, 0600);
  const auto set_lock = [&](short kind) {
    struct flock whole_file {};
    whole_file.l_type = kind;
    return fcntl(other_job, F_OFD_SETLK, &whole_file);
  };
  on_root([&] {
    write_file(unfinished, "");
    EXPECT_EQ(set_lock(F_WRLCK), 0);
  });
  Checkpoints second(folder_.path());
  EXPECT_FAILS(second.resume(model.run(1).optimizer), io, "another running job");
  EXPECT_FAILS(second.save(model.optimizer), io, "another running job");
  EXPECT_TRUE(fs::exists(unfinished));
  EXPECT_EQ(model.optimizer.step_count(), 2);
  {
    const NoFileLocks lustre;
    Checkpoints unlocked(folder_.path());
    EXPECT_TRUE(unlocked.resume(model.optimizer));
    unlocked.save(model.run(1).optimizer);
    EXPECT_TRUE(fs::exists(unfinished));
  }
  on_root([&] { EXPECT_NE(set_lock(F_UNLCK), -1); });
  EXPECT_TRUE(second.resume(model.optimizer));
  on_root([&] { EXPECT_NE(set_lock(F_WRLCK), 0); });
  close(other_job);
}

TEST_F(RanksSharedFiles, ARelativeFolderStaysWhereItWasMeant) {
  const fs::path before = fs::current_path();
  on_root([&] { fs::create_directory(folder_ / "elsewhere"); });
  fs::current_path(folder_.path());
  Model model = usual();
  Checkpoints checkpoints("run", "every=1");
  fs::current_path("elsewhere");
  checkpoints.update(model.run(1).optimizer);
  fs::current_path(before);
  EXPECT_TRUE(fs::exists(folder_ / "run/step_1.h5"));
  EXPECT_TRUE(fs::is_empty(folder_ / "elsewhere"));
}

TEST_F(RanksSharedFiles, AReadOnlyFolderIsRefusedBeforeAnythingChanges) {
  Model saved = usual();
  Checkpoints(folder_.path()).save(saved.run(1).optimizer);
  on_root([&] {
    write_file(folder_ / "step_2.h5", "damaged");
    fs::permissions(folder_.path(), static_cast<fs::perms>(0555));
  });
  Model model = usual();
  const Values start = model.flat();
  const bool is_root = geteuid() == 0;  // who may write anywhere
  ASSERT_TRUE(!is_root || seteuid(65534) == 0);
  EXPECT_FAILS(Checkpoints(folder_.path()).resume(model.optimizer), io,
               "cannot write to the folder");
  ASSERT_TRUE(!is_root || seteuid(0) == 0);
  EXPECT_EQ(model.flat(), start);
  on_root([&] { fs::permissions(folder_.path(), fs::perms::owner_all); });
}

TEST_F(RanksSharedFiles, SlurmsEndTimeIsTheDeadlineUnlessOneIsGiven) {
  const auto stops = [&](std::time_t seconds_left, const std::string& options) {
    const Folder folder;
    Model model = usual();
    setenv("SLURM_JOB_END_TIME", std::to_string(std::time(nullptr) + seconds_left).c_str(), 1);
    Checkpoints checkpoints(folder.path(), options);
    unsetenv("SLURM_JOB_END_TIME");
    checkpoints.resume(model.optimizer);
    usleep(800000);  // a step of which two more do not fit into 2 seconds
    return checkpoints.update(model.run(1).optimizer).stop == talweg::StopReason::deadline;
  };
  EXPECT_TRUE(stops(2, ""));
  EXPECT_FALSE(stops(2, "deadline_seconds=0"));
  EXPECT_FALSE(stops(-5, ""));
}

TEST_F(RanksSharedFiles, OtherSchedulersSignalsCanBeChosen) {
  Model model = usual();
  for (const auto& [name, signal] :
       {std::pair{"usr2", SIGUSR2}, std::pair{"int", SIGINT}, std::pair{"all", SIGINT}}) {
    Checkpoints checkpoints(folder_.path(), talweg::Options().set("signals", name));
    EXPECT_FALSE(checkpoints.update(model.run(1).optimizer).should_stop());
    if (rank() == ranks() - 1) std::raise(signal);
    EXPECT_EQ(checkpoints.update(model.run(1).optimizer).stop, talweg::StopReason::signal);
  }
}

TEST_F(RanksSharedFiles, ManySmallParametersArePackedAndLoadAnywhere) {
  Model saved = many("shard_state=true");
  saved.run(2).optimizer.save(path_);
  EXPECT_EQ(stored_version(), 2);
  const std::uintmax_t packed_bytes = fs::file_size(path_);
  Model loaded = many("checkpoint_packed=false");
  loaded.optimizer.load(path_);
  loaded.optimizer.save(path_);
  EXPECT_EQ(stored_version(), 1);
  EXPECT_GT(fs::file_size(path_), packed_bytes + 1000000);
  Model again = many("shard_state=true");
  again.optimizer.load(path_);
  EXPECT_EQ(again.run(1).flat(), saved.run(1).flat());
}

TEST_F(RanksSharedFiles, DamageToPackedParametersIsFound) {
  Model model = many("");
  model.run(1).optimizer.save(path_);
  const std::string bytes = read_file(path_);
  const std::size_t table = bytes.find("2 p1");
  ASSERT_NE(table, std::string::npos);
  for (std::size_t at = table; at < table + 240; at += 7) {
    std::string damaged = bytes;
    damaged[at] = damaged[at] == '9' ? '-' : '9';
    on_root([&] { write_file(path_, damaged); });
    EXPECT_FAILS(model.optimizer.load(path_), checkpoint_damaged, "cannot load");
  }
}

TEST_F(RanksSharedFiles, ACheckpointNeedNotGrowWithTheRanks) {
  const std::string options = "method=sgd period=4 checkpoint_by_rank=false";
  Model saved(options, world(), {{10000}});
  saved.run(4, rank()).optimizer.save(path_);
  EXPECT_LT(fs::file_size(path_), 100000U);
  Model loaded(options, world(), {{10000}});
  loaded.optimizer.load(path_);
  EXPECT_EQ(loaded.run(2, rank()).flat(), saved.run(2, rank()).flat());
}

}  // namespace
}  // namespace test
