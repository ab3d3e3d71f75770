#include <csignal>
#include <set>
#include <thread>

#include "bindings/handle.hpp"
#include "support/file_faults.hpp"
#include "support/model.hpp"
#include "support/spy.hpp"

namespace test {
namespace {

namespace fs = std::filesystem;
using talweg::Checkpoints;
using talweg::StopReason;
using testing::ElementsAre;

class RanksCheckpoints : public testing::Test {
 protected:
  static Model usual() { return Model("shard_state=true", world(), {{400}}); }

  void run(Model& model, Checkpoints& checkpoints, int steps) {
    for (int step = 0; step < steps; ++step)
      EXPECT_FALSE(checkpoints.update(model.run(1).optimizer).should_stop());
  }

  std::set<std::string> files() const {
    barrier();
    std::set<std::string> names;
    for (const auto& entry : fs::directory_iterator(path_)) names.insert(entry.path().filename());
    names.erase(".lock");
    barrier();
    return names;
  }

  /// Changes a file on rank 0, or makes one.
  void edit(const std::string& name, const std::function<void(std::string&)>& change) const {
    barrier();
    std::string bytes = read_file(path_ + "/" + name);
    if (rank() == 0) change(bytes);
    if (rank() == 0) write_file(path_ + "/" + name, bytes);
    barrier();
  }

  const Folder folder_;
  const std::string path_ = folder_ / "a/run";
};

TEST_F(RanksCheckpoints, KeepTheNewestAndResumeFromThem) {
  Model model = usual();
  Checkpoints checkpoints(path_, "every=4 keep=2");
  EXPECT_FALSE(checkpoints.resume(model.optimizer));
  run(model, checkpoints, 13);
  EXPECT_THAT(files(), ElementsAre("step_12.h5", "step_8.h5"));
  EXPECT_EQ(heap_allocations([&] { checkpoints.update(model.optimizer); }), 0);

  for (const char* name : {"step_16.h5.4242.tmp", "step_012.h5", "step_9.h5.bak", "notes"})
    edit(name, [](std::string&) {});
  Model resumed = usual();
  Checkpoints again(path_, "every=4 keep=1");
  EXPECT_EQ(again.resume(resumed.optimizer).path, path_ + "/step_12.h5");
  EXPECT_FALSE(again.update(resumed.optimizer).saved);
  EXPECT_TRUE(again.update(resumed.run(5).optimizer).saved);  // it has passed a multiple
  EXPECT_EQ(resumed.flat(), model.run(4).flat());
  EXPECT_THAT(files(), ElementsAre("notes", "step_012.h5", "step_17.h5", "step_9.h5.bak"));
}

TEST_F(RanksCheckpoints, FallBackPastDamageButNeverToAFreshStart) {
  Model model = usual();
  Checkpoints checkpoints(path_, "every=1 keep=0");
  run(model, checkpoints, 3);
  const double marker = model.flat()[123];
  edit("step_3.h5", [&](std::string& bytes) {
    bytes.at(bytes.find(std::string(reinterpret_cast<const char*>(&marker), 8))) ^= 1;
  });
  edit("step_2.h5", [](std::string& bytes) { bytes.resize(bytes.size() / 2); });

  Model other("method=sgd", world(), {{400}});
  EXPECT_FAILS(Checkpoints(path_).resume(other.optimizer), checkpoint_mismatch, "step_3.h5");
  Model resumed = usual();
  const talweg::ResumeReport report = Checkpoints(path_).resume(resumed.optimizer);
  ASSERT_EQ(report.passed_over.size(), 2);
  EXPECT_THAT(report.passed_over[0].reason,
              testing::HasSubstr("\"values\" of \"p0\" fails its checksum"));
  EXPECT_EQ(report.passed_over[1].path, path_ + "/step_2.h5");
  EXPECT_EQ(resumed.run(2).flat(), model.flat());
  EXPECT_THAT(files(), ElementsAre("step_1.h5", "step_2.h5.damaged", "step_3.h5.damaged"));

  edit("step_1.h5", [](std::string& bytes) { bytes.clear(); });
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_FAILS(Checkpoints(path_).resume(resumed.optimizer), checkpoint_damaged,
                 "every checkpoint", "step_1.h5");
}

TEST_F(RanksCheckpoints, LoseNothingToAFailedSaveOrToAnotherRun) {
  Model model = usual();
  Checkpoints checkpoints(path_, "every=2 keep=1");
  run(model, checkpoints, 3);
  {
    const FullDisk disk(path_, 5000);
    EXPECT_FAILS(checkpoints.update(model.run(1).optimizer), io, "No space left");
  }
  {
    const AfterNextSync rot([&] {
      for (const auto& entry : fs::directory_iterator(path_)) {
        if (entry.path().extension() == ".tmp") fs::resize_file(entry.path(), 3000);
      }
    });
    Model whole("", world(), {{400}});
    EXPECT_FAILS(Checkpoints(path_, "keep=1").save(whole.run(9).optimizer), checkpoint_damaged,
                 "does not read back");
  }
  Model fresh = usual();
  EXPECT_FAILS(Checkpoints(path_).save(fresh.run(2).optimizer), invalid_argument, "step_2.h5",
               "resume first");
  EXPECT_THAT(files(), ElementsAre("step_2.h5"));
  EXPECT_TRUE(checkpoints.update(model.optimizer).saved);
}

TEST_F(RanksCheckpoints, AResumeHarmsNoSoundOrUnfinishedFile) {
  Model model = usual();
  Checkpoints checkpoints(path_, "every=1");
  run(model, checkpoints, 2);
  edit("step_3.h5.4242.tmp", [](std::string&) {});
  {
    const FailingReads outage;
    EXPECT_FAILS(Checkpoints(path_).resume(model.optimizer), io, "step_2.h5", "Input/output");
  }
  EXPECT_EQ(Checkpoints(path_).resume(model.optimizer).path, path_ + "/step_2.h5");
  EXPECT_THAT(files(), ElementsAre("step_1.h5", "step_2.h5", "step_3.h5.4242.tmp"));
}

TEST_F(RanksCheckpoints, AStopSavesWhatChangedWithinAStep) {
  Model model = usual();
  Checkpoints checkpoints(path_, "every=1 signals=usr1");
  run(model, checkpoints, 2);
  model.optimizer.restart("method=sgd");
  EXPECT_FALSE(checkpoints.update(model.optimizer).saved);
  std::raise(SIGUSR1);
  EXPECT_TRUE(checkpoints.update(model.optimizer).saved);

  Model resumed = usual();
  EXPECT_FAILS(Checkpoints(path_).resume(resumed.optimizer), checkpoint_mismatch, "restart");
  resumed.optimizer.restart("method=sgd");
  EXPECT_TRUE(Checkpoints(path_).resume(resumed.optimizer));
  EXPECT_EQ(resumed.run(1).flat(), model.run(1).flat());
}

TEST_F(RanksCheckpoints, ASaveIsTimedBeforeTheDeadline) {
  Model model = usual();
  Checkpoints checkpoints(path_, "deadline_seconds=1");
  std::this_thread::sleep_for(std::chrono::milliseconds(510));
  EXPECT_TRUE(checkpoints.update(model.run(1).optimizer).saved);
}

volatile std::sig_atomic_t earlier_calls = 0;

TEST_F(RanksCheckpoints, ASignalToOneRankSavesOneStepOnAll) {
  const auto original = std::signal(SIGUSR1, [](int) { earlier_calls = earlier_calls + 1; });
  const auto signal_last = [](int number) {
    if (rank() == ranks() - 1) std::raise(number);
  };
  earlier_calls = 0;
  {
    Model model = usual();
    Checkpoints checkpoints(path_, "signals=both every=5 keep=0");
    run(model, checkpoints, 1);
    signal_last(SIGUSR1);
    model.run(1);
    {
      const AfterNextSync again([] { std::raise(SIGUSR1); });
      const talweg::CheckpointReport report = checkpoints.update(model.optimizer);
      EXPECT_TRUE(report.saved);
      EXPECT_EQ(report.stop, StopReason::signal);
    }
    run(model, checkpoints, 2);
    {
      const AfterNextSync in_a_periodic_save([] { std::raise(SIGUSR1); });
      EXPECT_TRUE(checkpoints.update(model.run(1).optimizer).should_stop());
    }
    signal_last(SIGTERM);
    const talweg::CheckpointReport report = checkpoints.update(model.optimizer);
    EXPECT_TRUE(report.should_stop() && !report.saved);
    EXPECT_THAT(files(), ElementsAre("step_2.h5", "step_5.h5"));
    EXPECT_EQ(earlier_calls, 0);
  }
  const Checkpoints unasked(path_);
  std::raise(SIGUSR1);
  EXPECT_EQ(earlier_calls, 1);
  std::signal(SIGUSR1, original);
}

TEST_F(RanksCheckpoints, OneRanksClockDecidesForAll) {
  Model model = usual();
  Checkpoints never(path_, "every_seconds=1e6 deadline_seconds=1e6");
  run(model, never, 1);
  for (const std::string option : {"every_seconds", "deadline_seconds"}) {
    Checkpoints checkpoints(path_, option + "=0.05");
    if (rank() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(60));
    const talweg::CheckpointReport report = checkpoints.update(model.run(1).optimizer);
    EXPECT_TRUE(report.saved);
    EXPECT_EQ(report.stop, option == "every_seconds" ? StopReason::none : StopReason::deadline);
  }
  EXPECT_THAT(files(), ElementsAre("step_2.h5", "step_3.h5"));
}

TEST_F(RanksCheckpoints, MistakesReachEveryRank) {
  Model model = usual();
  EXPECT_FAILS(
      Checkpoints(path_, rank() == ranks() - 1 ? "evry=5" : "every=5").resume(model.optimizer),
      invalid_option, "did you mean \"every\"");
  EXPECT_FAILS(Checkpoints("").update(model.optimizer), invalid_argument, "empty");
  EXPECT_FAILS(Checkpoints(TALWEG_SOURCE_DIR "/README.md").resume(model.optimizer), io,
               "cannot make the folder");
  if (ranks() == 1) return;
  EXPECT_FAILS(Checkpoints(path_, rank() == 1 ? "keep=3" : "").update(model.optimizer),
               ranks_disagree, "\"keep\"");
}

TEST_F(RanksCheckpoints, WorkFromC) {
  double x = 0;
  const double g = 1;
  std::int64_t cursor = 0;
  const talweg_array extra{&cursor, TALWEG_INT64, 0, nullptr, nullptr};
  for (int start = 0; start < 2; ++start) {
    const Handle optimizer = create_on_world("method=sgd lr=1");
    talweg_checkpoints* checkpoints = nullptr;
    int resumed = -1;
    int saved = 0;
    int stop = -1;
    x = 0;
    cursor = 0;
    EXPECT_OK(talweg_add(optimizer.get(), "x", TALWEG_FLOAT64, 0, nullptr, &x, &g));
    EXPECT_OK(talweg_add_extra(optimizer.get(), "cursor", &extra));
    EXPECT_OK(talweg_checkpoints_create(path_.c_str(), "every=1", &checkpoints));
    EXPECT_OK(talweg_checkpoints_resume(checkpoints, optimizer.get(), &resumed));
    EXPECT_EQ(talweg_checkpoints_passed_over(checkpoints, 0) != nullptr, start == 1);
    EXPECT_EQ(talweg_checkpoints_passed_over(checkpoints, 1), nullptr);
    EXPECT_OK(talweg_step(optimizer.get(), nullptr, nullptr));
    cursor += 10;
    EXPECT_OK(talweg_checkpoints_update(checkpoints, optimizer.get(), &saved, &stop));
    EXPECT_EQ(Values({1.0 * resumed, 1.0 * saved, 1.0 * stop, x, 1.0 * cursor}),
              Values({1.0 * start, 1, TALWEG_STOP_NONE, -1.0 - start, 10.0 + 10 * start}));
    EXPECT_OK(talweg_checkpoints_save(checkpoints, optimizer.get()));
    EXPECT_EQ(talweg_checkpoints_saved_path(checkpoints),
              path_ + "/step_" + std::to_string(start + 1) + ".h5");
    EXPECT_OK(talweg_load_parameters(optimizer.get(), (path_ + "/step_1.h5").c_str(), 0, nullptr));
    EXPECT_EQ(x, -1);
    talweg_checkpoints_destroy(checkpoints);
    edit("step_7.h5", [](std::string& bytes) { bytes = "damaged"; });
  }
}

TEST_F(RanksCheckpoints, AStopAfterRestoreBestSavesThatPoint) {
  const Field x = Field::of({3});
  Optimizer optimizer(Space(), world(), "method=lbfgs");
  optimizer.add("x", x, Field::of({3}));
  Checkpoints checkpoints(path_, "every=1 signals=usr1");
  optimizer.step(4.5);
  EXPECT_TRUE(checkpoints.update(optimizer).saved);
  optimizer.restore_best();
  std::raise(SIGUSR1);
  EXPECT_TRUE(checkpoints.update(optimizer).should_stop());
  x.fill(0);
  checkpoints.resume(optimizer);
  EXPECT_EQ(x.get(), Values{3});
}

}  // namespace
}  // namespace test
