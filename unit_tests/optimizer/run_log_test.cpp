#include "core/text.hpp"
#include "support/minimization.hpp"
#include "support/model.hpp"

namespace test {
namespace {

using talweg::detail::split;
using testing::HasSubstr;
using testing::StartsWith;

const Problem logged_valley{rosenbrock, {-1.2, 1}};

std::string log_option(const std::string& path) { return " log=\"" + path + "\" "; }

std::string read_log(const std::string& path) {
  barrier();
  std::string text = read_file(path);
  barrier();
  return text;
}

TEST(RanksRunLog, PrintsALineForEachIterationOnOneRankAndOnlyIfAsked) {
  testing::internal::CaptureStdout();
  Minimization(logged_valley, {}).run();
  const talweg::StepReport report = Minimization(logged_valley, {"log=STDOUT"}).run();
  const std::string text = testing::internal::GetCapturedStdout();
  EXPECT_EQ(text.empty(), rank() > 0);
  if (rank() > 0) return;
  const auto lines = split(text, '\n');
  // The check of the ending takes evaluations after the last iteration, so it has a line too.
  ASSERT_EQ(static_cast<std::int64_t>(lines.size()), report.iterations + 3);
  EXPECT_EQ(lines.front(),
            "iteration     0  evaluation     1  objective 2.42000000e+01  gradient 2.16e+02");
  EXPECT_EQ(lines.back(), report.text());
}

TEST(RanksRunLog, AppendsRowsThatHoldTheReport) {
  const Folder folder;
  const std::string path = folder / "my run #1.csv";
  for (int run = 0; run < 2; ++run) {
    Optimizer optimizer(Space(), world(), "method=sgd lr=0.5 nonfinite=skip" + log_option(path));
    const Field g = Field::of({3, 4});
    optimizer.add("x", Field({2}), g);
    optimizer.step(1.25);
    g.fill(nan);
    optimizer.step(7);
    g.fill(0);
    optimizer.step();
    EXPECT_THAT(optimizer.resolved_options(), HasSubstr("log=\"" + path + "\""));
  }
  const std::string rows = "1,1,1.25,5,,0.5,,\n2,2,,0,,0.5,,\n";
  EXPECT_EQ(
      read_log(path),
      "step,iteration,objective,gradient_norm,projected_gradient,lr,ending,cause\n" + rows + rows);
}

TEST(RanksRunLog, RefusesAPlaceThatItCannotUseBeforeTheFirstEvaluation) {
  const Folder folder;
  if (rank() == 0) write_file(folder / "data.csv", "depth,speed\n1,2\n");
  const auto create = [](const std::string& path) {
    Optimizer(Space(), world(), log_option(path));
  };
  EXPECT_FAILS(create(folder / "data.csv"), io, "data.csv", "first line");
  EXPECT_EQ(read_log(folder / "data.csv"), "depth,speed\n1,2\n");
  EXPECT_FAILS(create(folder / "absent/run.csv"), io, "No such file");
  EXPECT_FAILS(create("true"), invalid_option, "stdout", ".csv");
}

TEST(RanksRunLog, AFailedWriteRefusesTheNextStepAndLosesNoRow) {
  const Folder folder;
  const std::string path = folder / "run.csv";
  Model model("method=sgd" + log_option(path), world());
  model.run(1);
  if (rank() == 0) {
    std::filesystem::rename(path, folder / "aside");
    std::filesystem::create_directory(path);
  }
  model.run(1);
  EXPECT_FAILS(model.run(1), io, "run.csv", "call it again");
  if (rank() == 0) {
    std::filesystem::remove(path);
    std::filesystem::rename(folder / "aside", path);
  }
  EXPECT_EQ(model.run(1).optimizer.step_count(), 3);
  EXPECT_EQ(split(read_log(path), '\n').size(), 4U);
}

#ifdef TALWEG_ENABLE_HDF5
TEST(RanksRunLog, HasNoGapOrRepeatAfterAResume) {
  for (const std::string method : {"method=lbfgs", "method=adam"}) {
    const Folder folder;
    Minimization(logged_valley, {method + log_option(folder / "straight.csv")}).run(40);
    // The first job ends before its first checkpoint, and each is killed in the middle of a row.
    for (const int end : {5, 13, 15, 29, 40}) {
      Minimization run(logged_valley, {method + log_option(folder / "resumed.csv")});
      talweg::Checkpoints checkpoints(folder / "run", "every=7");
      checkpoints.resume(run.optimizer);
      while (run.optimizer.step_count() < end && run.step().running())
        checkpoints.update(run.optimizer);
      if (rank() == 0 && end < 40)
        write_file(folder / "resumed.csv", read_file(folder / "resumed.csv") + "1");
    }
    EXPECT_EQ(read_log(folder / "resumed.csv"), read_log(folder / "straight.csv"));
  }
}

TEST(RanksRunLog, AResumeKeepsEarlierRunsAndASpreadsheetsChanges) {
  const Folder folder;
  const std::string path = folder / "run.csv";
  const std::string earlier =
      "\xef\xbb\xbfstep,iteration,objective,gradient_norm,projected_gradient,lr,ending,cause\r\n"
      "1,1,9,,,,,\r\n5,5,8,,,,,";
  if (rank() == 0) write_file(path, earlier);
  Model model("method=sgd" + log_option(path), world());
  model.run(2).optimizer.save(folder / "2.h5");
  model.run(1);
  const std::string expected = read_log(path);
  model.run(2).optimizer.load(folder / "2.h5");
  model.run(1);
  EXPECT_EQ(read_log(path), expected);
  EXPECT_THAT(expected, StartsWith(earlier + "\n1,1,"));
}

TEST(RanksRunLog, OnlyARunItselfReplacesItsRows) {
  const Folder folder;
  const std::string options = "method=lbfgs" + log_option(folder / "run.csv");
  Minimization first(logged_valley, {options});
  first.optimizer.save(folder / "0.h5");
  first.run(4);
  first.optimizer.save(folder / "4.h5");
  first.run(9);
  Problem other = logged_valley;
  other.start[0] += 1;
  for (const std::string start : {"none", "4.h5", "0.h5"}) {
    const std::string before = read_log(folder / "run.csv");
    Minimization next(other, {options + (start == "0.h5" ? " first_step=0.01" : "")});
    if (start == "none") talweg::Checkpoints(folder / "empty").resume(next.optimizer);
    if (start != "none") next.optimizer.load(folder / start);
    next.run(12);
    EXPECT_THAT(read_log(folder / "run.csv"), StartsWith(before)) << start;
    EXPECT_GT(read_log(folder / "run.csv").size(), before.size()) << start;
  }
}
#endif

TEST(RanksRunLog, CompletesAHeaderThatAFullDiskHasCut) {
  const Folder folder;
  Model("method=sgd" + log_option(folder / "whole.csv"), world()).run(2);
  const std::string whole = read_log(folder / "whole.csv");
  for (const std::size_t cut : {1U, 30U, 70U, 73U}) {
    barrier();
    if (rank() == 0) write_file(folder / "cut.csv", whole.substr(0, cut));
    Model("method=sgd" + log_option(folder / "cut.csv"), world()).run(2);
    EXPECT_EQ(read_log(folder / "cut.csv"), whole);
  }
}

}  // namespace
}  // namespace test
