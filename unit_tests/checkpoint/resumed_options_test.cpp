#include "support/model.hpp"

namespace test {
namespace {

/// A program that gives its optimizer and one parameter a rate, and then resumes if it can.
Model start_program(const Folder& folder, const std::string& options, double own_rate) {
  Model model(options, world());
  model.optimizer.parameter("p1").set("lr", own_rate);
  talweg::Checkpoints(folder / "run").resume(model.optimizer);
  return model;
}

Values rates_of(Model model) {
  return {model.optimizer.get("lr"), model.optimizer.parameter("p1").get("lr")};
}

TEST(RanksResumedOptions, TheSameProgramKeepsWhatItHadReachedAndAChangedOneGetsItsOwn) {
  const Folder folder;
  Model first = start_program(folder, "lr=1e-3", 0.5);
  first.run(2).optimizer.set("lr", 1e-5);
  first.optimizer.parameter("p1").set("lr", 0.25);
  talweg::Checkpoints(folder / "run").save(first.run(1).optimizer);
  EXPECT_EQ(rates_of(start_program(folder, "lr=5e-4", 0.125)), Values({5e-4, 0.125}));
  EXPECT_EQ(rates_of(start_program(folder, "lr=5e-4", 0.5)), Values({5e-4, 0.25}));

  for (const char* spelling : {"lr=1e-3", "LR=0.001", "lr=1d-3"}) {
    Model again = start_program(folder, spelling, 0.5);
    talweg::Checkpoints(folder / "run").save(again.run(1).optimizer);
    EXPECT_EQ(rates_of(std::move(again)), Values({1e-5, 0.25})) << spelling;
  }
}

TEST(RanksResumedOptions, AScheduleThatARestartBeganCarriesOn) {
  const Folder folder;
  const char* options = "lr=1 schedule=cosine decay_steps=10";
  Model straight = start_program(folder, options, 0.5);
  straight.run(10).optimizer.restart("lr=0.1 decay_steps=5");
  talweg::Checkpoints(folder / "run").save(straight.run(2).optimizer);
  EXPECT_EQ(start_program(folder, options, 0.5).run(2).flat(), straight.run(2).flat());
}

TEST(RanksResumedOptions, RanksMaySpellOutOtherOptions) {
  const Folder folder;
  Model model(rank() == 0 ? "beta1=0.9" : "", world());
  model.run(1).optimizer.save(folder / "1.h5");
  Model resumed("", world());
  resumed.optimizer.load(folder / "1.h5");
  EXPECT_EQ(resumed.flat(), model.flat());
}

}  // namespace
}  // namespace test
