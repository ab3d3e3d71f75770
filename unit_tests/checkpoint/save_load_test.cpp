#include <sys/resource.h>

#include <random>

#include "checkpoint/file.hpp"
#include "checkpoint/hdf5.hpp"
#include "support/file_faults.hpp"
#include "support/model.hpp"

namespace test {
namespace {

namespace hdf5 = talweg::detail::hdf5;

class RanksCheckpoint : public testing::Test {
 protected:
  /// Expects `model` to refuse the file, and then to go on as a twin that never tried.
  void expect_refusal(const std::function<Model()>& make, ErrorCode code,
                      const std::vector<std::string>& words) {
    Model model = make();
    model.run(1);
    const std::string options = model.optimizer.resolved_options();
    EXPECT_TRUE(fails([&] { model.optimizer.load(path_); }, code, words));
    EXPECT_EQ(model.optimizer.resolved_options(), options);
    EXPECT_EQ(model.run(2).flat(), make().run(3).flat());
  }

  void on_root(const std::function<void()>& work) {
    barrier();
    if (rank() == 0) work();
    barrier();
  }

  static Model usual() { return Model("", world()); }

  const Folder folder_;
  const std::string path_ = folder_ / "state.h5";
};

TEST_F(RanksCheckpoint, LoadsOnAnotherRankCountAndLayout) {
  Model saved("method=nadam", world());
  saved.optimizer.parameter("p1").gradient_present(false);
  saved.run(2, rank());
  saved.optimizer.parameter("p1").gradient_present(true);
  saved.run(1, rank()).optimizer.save(path_);
  Model alone("method=nadam", {}, Model::usual_shapes(), ScalarType::float64,
              layouts[(rank() + 1) % 5]);
  alone.optimizer.load(path_);
  EXPECT_EQ(alone.flat(), saved.flat());
  EXPECT_EQ(alone.optimizer.parameter("p1").step_count(), 1);
  EXPECT_THAT(alone.run(2).flat(), near(saved.run(2).flat(), 1e-15));
}

TEST_F(RanksCheckpoint, RestoresOptionsUnlessTheCallerGaveThem) {
  Model saved("method=sgd lr=0.5 momentum=0.25 weight_decay=0.125 bucket_bytes=64", world());
  saved.optimizer.parameter("p1").options("lr=0.75");
  saved.optimizer.parameter("p3").options("method=sgd lr=4 momentum=0.5");
  saved.optimizer.set("clip_norm", 2);
  saved.run(2).optimizer.save(path_);

  Model model("method=sgd weight_decay=0", world());
  model.optimizer.parameter("p3").options("method=sgd momentum=0.75");
  Optimizer& optimizer = model.optimizer;
  optimizer.load(path_);
  EXPECT_EQ(Values({optimizer.get("lr"), optimizer.get("momentum"), optimizer.get("clip_norm"),
                    optimizer.get("weight_decay"), optimizer.get("bucket_bytes")}),
            Values({0.5, 0.25, 2, 0, 1 << 22}));
  optimizer.set("lr", 8);
  EXPECT_EQ(
      Values({optimizer.parameter("p0").get("lr"), optimizer.parameter("p1").get("lr"),
              optimizer.parameter("p3").get("lr"), optimizer.parameter("p3").get("momentum")}),
      Values({8, 0.75, 4, 0.75}));
}

TEST_F(RanksCheckpoint, AMismatchIsNamedAndChangesNothing) {
  Model("lr=0.5", world(), {{2}, {3, 4}}).run(2).optimizer.save(path_);
  const auto refuses = [&](const char* options, const std::vector<Shape>& shapes, ScalarType type,
                           const std::vector<std::string>& words) {
    expect_refusal([&] { return Model(options, world(), shapes, type); },
                   ErrorCode::checkpoint_mismatch, words);
  };
  const ScalarType f64 = ScalarType::float64;
  refuses("", {{2}}, f64, {"cannot load " + path_, "\"p1\" is in the file but not here"});
  refuses("", {{2}, {3, 4}, {1}}, f64, {"\"p2\" is here but not in the file"});
  refuses("", {{2}, {4, 3}}, f64, {"\"p1\" is 3x4 in the file and 4x3 here"});
  refuses("", {{2}, {3, 4}}, ScalarType::float32, {"\"p0\"", "float64", "float32"});
  refuses("method=adamw", {{2}, {3, 4}}, f64, {"\"method\" is adam in the file and adamw here"});
  refuses("amsgrad=true", {{2}, {3, 4}}, f64, {"\"amsgrad\""});
  Model("method=sgd", world(), {{2}}).optimizer.save(path_);
  refuses("method=sgd momentum=0.5", {{2}}, f64, {"\"momentum\""});
}

TEST_F(RanksCheckpoint, OtherFilesAreRefusedClearly) {
  expect_refusal(usual, ErrorCode::io, {path_, "No such file"});
  on_root([&] { write_file(path_, "step,loss\n"); });
  expect_refusal(usual, ErrorCode::checkpoint_damaged, {"not a checkpoint"});
  on_root([&] { hdf5::Handle(H5Fcreate(path_.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT)); });
  expect_refusal(usual, ErrorCode::checkpoint_damaged, {"not a Talweg checkpoint"});

  const auto overwrite = [&](const char* attribute) {
    usual().run(1).optimizer.save(path_);
    on_root([&] {
      const hdf5::Handle file(H5Fopen(path_.c_str(), H5F_ACC_RDWR, H5P_DEFAULT));
      H5Adelete(file, attribute);
      hdf5::write_attribute(file, attribute, std::int64_t{99});
    });
  };
  overwrite("format_version");
  expect_refusal(usual, ErrorCode::checkpoint_mismatch, {"format version 99"});
  overwrite("step");
  expect_refusal(usual, ErrorCode::checkpoint_damaged, {"checksum"});
}

TEST_F(RanksCheckpoint, ADamagedFileLoadsExactlyOrNotAtAll) {
  const auto make = [] { return Model("shard_state=true", world(), {{40}, {6, 20}}); };
  Model saved = make();
  saved.run(3).optimizer.save(path_);
  const std::string bytes = read_file(path_);
  const Values expected = saved.run(1).flat();
  std::mt19937 random(3);
  int refused = 0;
  for (int trial = 0; trial < 150; ++trial) {
    std::string damaged = bytes;
    const std::size_t at = random() % bytes.size();
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << (trial % 8)));
    if (trial % 10 == 0) damaged.resize(at);
    on_root([&] { write_file(path_, damaged); });
    Model model = make();
    const Values start = model.flat();
    try {
      model.optimizer.load(path_);
      EXPECT_EQ(model.run(1).flat(), expected) << at;
    } catch (const talweg::Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::checkpoint_damaged) << error.what();
      EXPECT_EQ(model.flat(), start);
      ++refused;
    }
  }
  EXPECT_GT(refused, 75);
}

TEST_F(RanksCheckpoint, AFailedSaveKeepsTheOldFileAndLeavesNoOther) {
  Model model("shard_state=true", world(), {{100000}});
  model.optimizer.save(path_);
  const std::string before = read_file(path_);
  model.run(1);
  EXPECT_FAILS(model.optimizer.save(folder_ / "missing/state.h5"), io, "cannot save",
               "No such file");
  EXPECT_FAILS(model.optimizer.save(folder_.path().string()), io, "folder");

  for (const std::size_t room : {std::size_t{0}, std::size_t{300}, std::size_t{3000},
                                 before.size() / 2, before.size() - 1}) {
    const FullDisk disk(folder_.path(), room);
    EXPECT_FAILS(model.optimizer.save(path_), io, "No space left");
  }
  {
    const FullDisk disk(folder_.path(), SIZE_MAX, true);
    EXPECT_FAILS(model.optimizer.save(path_), io, "cannot save");
  }
  Model large("shard_state=true", world(), {{131072L * ranks()}});  // so that every rank writes
  for (int unlucky = 0; unlucky < ranks(); ++unlucky) {
    const FullDisk disk(folder_.path(), SIZE_MAX, rank() == unlucky);
    EXPECT_FAILS(large.optimizer.save(path_), io, "cannot save");
  }

  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small{before.size() - 1, limit.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  const auto result = fails([&] { model.optimizer.save(path_); }, ErrorCode::io, {"ulimit -f"});
  setrlimit(RLIMIT_FSIZE, &limit);
  EXPECT_TRUE(result);
  EXPECT_EQ(read_file(path_), before);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_.path()), {}), 1);
}

TEST_F(RanksCheckpoint, PathsThatMpiIoMisreadsWork) {
  Model model("shard_state=true", world(), {{400}});
  for (const std::string& name : {std::string("run-17:22.h5"), std::string(230, 'x')}) {
    model.run(1).optimizer.save(folder_ / name);
    Model loaded("shard_state=true", world(), {{400}});
    loaded.optimizer.load(folder_ / name);
    EXPECT_EQ(loaded.run(1).flat(), model.run(1).flat());
  }
}

TEST_F(RanksCheckpoint, AStaleFileOnAnotherNodeIsNotRead) {
  namespace fs = std::filesystem;
  Model model("shard_state=true", world(), {{600000}});
  model.optimizer.save(folder_ / "stale.h5");
  model.run(1).optimizer.save(path_);
  const fs::path own = folder_ / ("node" + std::to_string(rank()));
  fs::create_directory(own);
  fs::copy_file(rank() == 0 ? fs::path(path_) : fs::path(folder_ / "stale.h5"), own / "state.h5");
  const fs::path before = fs::current_path();
  fs::current_path(own);
  Model loaded("shard_state=true", world(), {{600000}});
  EXPECT_NO_THROW(loaded.optimizer.load("state.h5"));
  fs::current_path(before);
  EXPECT_EQ(loaded.run(1).flat(), model.run(1).flat());
}

TEST_F(RanksCheckpoint, AwkwardNamesDoNotCollide) {
  const std::vector<std::string> names{
      "a", "a/b", "a%2Fb", ".", "..", "/", "values", "κ é", std::string(1024, '/')};
  const Field zero({1});
  std::vector<Field> fields;
  Optimizer optimizer(Space(), world(), "");
  for (const std::string& name : names) {
    fields.push_back(Field::of({static_cast<double>(fields.size())}));
    optimizer.add(name, fields.back(), zero);
  }
  optimizer.save(path_);
  for (const Field& field : fields) field.fill(-1);
  optimizer.load(path_);
  for (std::size_t i = 0; i < fields.size(); ++i) EXPECT_EQ(fields[i].get()[0], i);
}

TEST_F(RanksCheckpoint, ExtrasAreRestoredOrMissed) {
  std::int64_t cursor[2] = {7, -(std::int64_t{1} << 60)};
  const Field losses = Field({2, 2}, ScalarType::float32, Layout::left).set({1, 2, 3, 4});
  const auto with_extras = [&](const Shape& shape) {
    Model model = usual();
    model.optimizer.add_extra("data/cursor", {cursor, shape});
    return model;
  };
  Model saved = with_extras({2});
  saved.optimizer.add_extra("losses", losses);
  saved.optimizer.save(path_);
  cursor[0] = cursor[1] = 0;
  losses.fill(0);
  expect_refusal([&] { return with_extras({}); }, ErrorCode::checkpoint_mismatch,
                 {"extra \"data/cursor\" is 2 in the file"});
  EXPECT_EQ(cursor[0], 0);
  with_extras({2}).optimizer.load(path_);
  EXPECT_THAT(cursor, testing::ElementsAre(7, -(std::int64_t{1} << 60)));
  saved.optimizer.load(path_);
  EXPECT_EQ(losses.get(), Values({1, 2, 3, 4}));
  usual().optimizer.save(path_);
  EXPECT_FAILS(saved.optimizer.load(path_), checkpoint_mismatch, "here but not in the file");
  if (ranks() == 1) return;
  cursor[0] = rank();
  EXPECT_FAILS(saved.optimizer.save(path_), ranks_disagree, "\"data/cursor\" has other values",
               "Box");
  saved.optimizer.add_extra("data/cursor", {cursor, {2}}, talweg::Replicated());
  if (rank() == 1) saved.optimizer.add_extra("mine", losses);
  EXPECT_FAILS(saved.optimizer.save(path_), ranks_disagree, "extra \"mine\" is on rank 1");
}

TEST_F(RanksCheckpoint, SpreadExtrasResumeOnAnotherDecomposition) {
  // Rank r of P has two rows of each, whose entries tell their place. `turn` deals them otherwise.
  struct Fields {
    explicit Fields(int turn, std::int64_t last_id = 1000)
        : place((rank() + turn) % ranks()), ids{last_id - place, place} {
      model.optimizer.add_extra("box", box, talweg::Box{{2 * ranks(), 3}, {2 * place, 0}});
      model.optimizer.add_extra("rows", rows, talweg::Indexed{{ids, {2}}});
      model.optimizer.add_extra("owned", owned, talweg::OwnedBy{turn % ranks()});
    }

    Values box_values() const { return random_values(6, place); }
    Values row_values() const { return {1000.0 - place, 1.0 * place}; }

    int place;
    std::int64_t ids[2];
    Field box{{2, 3}, ScalarType::float64, Layout::ghosted};
    Field rows{{2}, ScalarType::int32};
    Field owned{{1}};
    Model model{"", world()};
  };
  Fields saved(0);
  saved.box.set(saved.box_values());
  saved.rows.set(saved.row_values());
  saved.owned.fill(rank() + 5);
  saved.model.optimizer.save(path_);
  EXPECT_EQ(saved.model.optimizer.state_bytes(), Model("", world()).run(1).optimizer.state_bytes());

  Fields loaded(1);
  loaded.owned.fill(0);
  loaded.model.optimizer.load(path_);
  EXPECT_EQ(loaded.box.get(), loaded.box_values());
  EXPECT_TRUE(loaded.box.gaps_untouched());
  EXPECT_EQ(loaded.rows.get(), loaded.row_values());
  EXPECT_EQ(loaded.owned.get()[0], rank() == 1 % ranks() ? 5 : 0);
  EXPECT_FAILS(Fields(0, 2000).model.optimizer.load(path_), checkpoint_mismatch, "other ids");
  Model("", world()).optimizer.load(path_);
}

TEST_F(RanksCheckpoint, AWarmStartTakesOnlyValues) {
  Model saved("method=soap lr=0.5", world(), {{3}, {2, 2}, {4}});
  saved.run(3).optimizer.save(path_);
  Model warm("lr=0.25", world(), {{3}, {2, 2}});
  Model twin("lr=0.25", world(), {{3}, {2, 2}});
  warm.run(1).optimizer.load_parameters(path_, {"p1"});
  twin.run(1).values[1].set(saved.values[1].get());
  EXPECT_EQ(warm.run(2).flat(), twin.run(2).flat());
  warm.optimizer.load_parameters(path_);
  EXPECT_EQ(warm.values[0].get(), saved.values[0].get());
  EXPECT_EQ(warm.optimizer.step_count(), 3);
  EXPECT_FAILS(warm.optimizer.load_parameters(path_, {"p9"}), invalid_argument,
               "no parameter \"p9\"");
  Model other("", world(), {{3}, {4}});
  const Values before = other.flat();
  EXPECT_FAILS(other.optimizer.load_parameters(path_), checkpoint_mismatch, "\"p1\" is 2x2");
  EXPECT_EQ(other.flat(), before);
}

TEST_F(RanksCheckpoint, NeedsNoFileLocks) {
  const NoFileLocks none;
  Model saved = usual();
  saved.run(1).optimizer.save(path_);
  Model model = usual();
  model.optimizer.load(path_);
  EXPECT_EQ(model.flat(), saved.flat());
}

TEST_F(RanksCheckpoint, LoadsAFileThatTheCallerHasOpen) {
  Model saved = usual();
  saved.run(2).optimizer.save(path_);
  const hdf5::Handle file(H5Fopen(path_.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  Model loaded = usual();
  loaded.optimizer.load(path_);
  EXPECT_EQ(loaded.flat(), saved.flat());
}

TEST_F(RanksCheckpoint, AFileThatIsOpenInAnotherWayIsNotCalledDamaged) {
  usual().run(2).optimizer.save(path_);
  const hdf5::Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_fclose_degree(access, H5F_CLOSE_STRONG);
  const hdf5::Handle file(H5Fopen(path_.c_str(), H5F_ACC_RDONLY, access));
  expect_refusal(usual, ErrorCode::unavailable, {"close it first"});
}

#ifndef H5_NO_DEPRECATED_SYMBOLS
TEST_F(RanksCheckpoint, AnOldErrorHandlerIsSilencedAndGivenBack) {
  H5E_auto2_t before = nullptr;
  void* data = nullptr;
  H5Eget_auto2(H5E_DEFAULT, &before, &data);
  int calls = 0;
  H5Eset_auto1([](void* count) { return ++*static_cast<int*>(count); }, &calls);
  usual().run(1).optimizer.save(path_);
  EXPECT_EQ(calls, 0);
  H5Fclose(H5I_INVALID_HID);
  EXPECT_EQ(calls, 1);
  H5Eset_auto2(H5E_DEFAULT, before, data);
}
#endif

}  // namespace
}  // namespace test
