#include <array>
#include <thread>

#include "bindings/handle.hpp"

extern "C" int minimize_in_c(double* x);

namespace test {
namespace {

using testing::HasSubstr;

TEST(CApi, RunsFromCAndLeavesTheCallersKokkosRunning) {
  Values x(3);
  EXPECT_OK(minimize_in_c(x.data()));
  EXPECT_THAT(x, near({1, 2, 2.5}, 1e-12));
  EXPECT_TRUE(Kokkos::is_initialized());
}

TEST(CApi, ReturnsCodesAndThreadLocalText) {
  const Handle handle = create_on_world("");
  talweg_optimizer* opt = handle.get();
  talweg_optimizer* other = opt;
  EXPECT_EQ(talweg_create("betta1=1", &other), TALWEG_INVALID_OPTION);
  EXPECT_EQ(other, nullptr);
  std::thread([] { EXPECT_STREQ(talweg_last_error(), ""); }).join();
  EXPECT_THAT(talweg_last_error(), HasSubstr("beta1"));

  double x = 0;
  const double g = nan;
  const std::array<std::int64_t, 9> ones{1, 1, 1, 1, 1, 1, 1, 1, 1};
  for (const int code :
       {talweg_create("", nullptr), talweg_step(nullptr, nullptr, nullptr),
        talweg_add(opt, nullptr, TALWEG_FLOAT64, 0, nullptr, &x, &g),
        talweg_add(opt, "x", 0, 0, nullptr, &x, &g), talweg_add(opt, "x", 9, 0, nullptr, &x, &g),
        talweg_add(opt, "x", TALWEG_FLOAT64, -1, ones.data(), &x, &g),
        talweg_add(opt, "x", TALWEG_FLOAT64, 9, ones.data(), &x, &g),
        talweg_add(opt, "x", TALWEG_FLOAT64, 1, nullptr, &x, &g),
        talweg_add(opt, "x", TALWEG_FLOAT64, 0, nullptr, nullptr, &g),
        talweg_set_bounds(opt, "x", &x, nullptr), talweg_report(opt, "loss", &x),
        talweg_get(opt, nullptr, "lr", nullptr)}) {
    EXPECT_EQ(code, TALWEG_INVALID_ARGUMENT);
  }
  EXPECT_OK(talweg_add(opt, "x", TALWEG_FLOAT64, 0, nullptr, &x, &g));
  EXPECT_EQ(talweg_step(opt, nullptr, nullptr), TALWEG_NONFINITE_GRADIENT);
  EXPECT_NE(talweg_save(opt, nullptr), TALWEG_SUCCESS);
  talweg_destroy(nullptr);
}

TEST(RanksCApi, ReachesEveryControl) {
  const Handle handle = create_on_world("method=sgd lr=1");
  talweg_optimizer* opt = handle.get();
  Values x(4);
  Values y(2);
  Values g{1, 2};
  const std::int64_t two = 2;
  const talweg_array strided{x.data(), TALWEG_FLOAT64, 1, &two, &two};
  const talweg_array gradient{g.data(), TALWEG_FLOAT64, 1, &two, nullptr};
  EXPECT_OK(talweg_add_array(opt, "x", &strided, &gradient, nullptr));
  EXPECT_OK(talweg_add(opt, "empty", TALWEG_FLOAT32, 1, std::array<std::int64_t, 1>{}.data(),
                       nullptr, nullptr));
  EXPECT_OK(talweg_set_options(opt, "x", "maximize=true"));
  EXPECT_OK(talweg_set(opt, nullptr, "lr", 2));
  EXPECT_OK(talweg_set_scalar_bounds(opt, "x", -inf, 3));
  EXPECT_OK(talweg_set_sample_weight(opt, 4));
  const double objective = rank();
  int status = -1;
  EXPECT_OK(talweg_step(opt, &objective, &status));
  EXPECT_EQ(status, TALWEG_RUNNING);
  EXPECT_THAT(x, near({2, 0, 3, 0}, 1e-15));
  double value = 0;
  EXPECT_OK(talweg_report(opt, "objective", &value));
  EXPECT_EQ(value, (ranks() - 1) / 2.0);
  EXPECT_OK(talweg_get(opt, "x", "lr", &value));
  EXPECT_EQ(value, 2);

  EXPECT_OK(talweg_rebind(opt, "x", y.data(), g.data()));
  EXPECT_OK(talweg_donate_gradient(opt, "x", 1));
  EXPECT_OK(talweg_step(opt, nullptr, nullptr));
  EXPECT_THAT(y, near({2, 3}, 1e-15));
  EXPECT_OK(talweg_rebind_array(opt, "x", &strided, &gradient));
  EXPECT_OK(talweg_set_gradient_present(opt, "x", 0));
  EXPECT_OK(talweg_step(opt, nullptr, nullptr));
  std::int64_t count = 0;
  EXPECT_OK(talweg_step_count(opt, "x", &count));
  EXPECT_EQ(count, 2);

#ifdef TALWEG_ENABLE_HDF5
  const Folder folder;
  EXPECT_OK(talweg_save(opt, (folder / "c.h5").c_str()));
  x.assign(4, 9);
  EXPECT_OK(talweg_load(opt, (folder / "c.h5").c_str()));
  EXPECT_THAT(x, near({2, 9, 3, 9}, 1e-15));
#endif
}

TEST(CApi, HasTheFunctionalForm) {
  std::array<float, 3> data{1, 2, 12};
  const auto scalar_at = [&](int k) {
    return talweg_array{&data[k], TALWEG_FLOAT32, 0, nullptr, nullptr};
  };
  const std::array arrays{scalar_at(0), scalar_at(1), scalar_at(2)};
  const char* name = "sum";
  std::int64_t step = 5;
  double scalar = 1;
  EXPECT_OK(talweg_update("method=adagrad lr=1 memory=host", arrays.data(), &arrays[1], 1, &name,
                          &arrays[2], &step, &scalar));
  EXPECT_EQ(data, (std::array<float, 3>{0.5, 2, 16}));
  EXPECT_EQ(step, 6);
}

TEST(CFunctional, UpdatesSeveralParametersAndLeavesThoseWithoutAGradient) {
  std::array<double, 8> data{1, 1, 1, 2, -3, 12, 0, 27};
  const auto scalar_at = [&](int k) {
    return talweg_array{&data[k], TALWEG_FLOAT64, 0, nullptr, nullptr};
  };
  const std::array values{scalar_at(0), scalar_at(1), scalar_at(2)};
  const std::array gradients{scalar_at(3), talweg_array{}, scalar_at(4)};
  const std::array state{scalar_at(5), scalar_at(6), scalar_at(7)};
  const char* name = "sum";
  std::array<std::int64_t, 3> steps{};
  std::array<double, 3> scalars{1, 1, 1};
  EXPECT_OK(talweg_update_many("method=adagrad lr=1", 3, values.data(), gradients.data(), 1, &name,
                               state.data(), steps.data(), scalars.data()));
  EXPECT_THAT(Values(data.begin(), data.end()), near({0.5, 1, 1.5, 2, -3, 16, 0, 36}, 1e-10));
  EXPECT_THAT(steps, testing::ElementsAre(1, 0, 1));
}

TEST(CGather, WorksWithoutMpi) {
  double own = 3;
  double mean = 0;
  const talweg_array array{&own, TALWEG_FLOAT64, 0, nullptr, nullptr};
  talweg_gatherer* gatherer = nullptr;
  EXPECT_OK(talweg_set_stream(nullptr));
  EXPECT_OK(talweg_gatherer_create(TALWEG_NO_COMM, 0, &gatherer));
  EXPECT_OK(talweg_mean(gatherer, &array, 2, &mean));
  EXPECT_EQ(mean, 3);
  talweg_gatherer_destroy(gatherer);
  if (std::is_same_v<Space, Kokkos::DefaultHostExecutionSpace>) {
    EXPECT_EQ(talweg_set_stream(&own), TALWEG_UNAVAILABLE);
  }
}

TEST(CQueries, DescribeTheLibraryAndAnOptimizer) {
  EXPECT_STREQ(talweg_version(), TALWEG_VERSION);
  EXPECT_EQ(TALWEG_VERSION, std::to_string(TALWEG_VERSION_MAJOR) + "." +
                                std::to_string(TALWEG_VERSION_MINOR) + "." +
                                std::to_string(TALWEG_VERSION_PATCH));
  EXPECT_THAT(talweg_build_options(),
              testing::HasSubstr(std::string("execution_space=") + Space::name()));
  EXPECT_STREQ(talweg_ending_name(TALWEG_ENDING_NO_PROGRESS), "no_progress");
  EXPECT_STREQ(talweg_ending_name(-1), "unknown");
  const char* text = nullptr;
  EXPECT_OK(talweg_method_name(0, &text));
  EXPECT_EQ(text, talweg::method_names().front());
  EXPECT_OK(talweg_state_name("method=adadelta", 1, &text));
  EXPECT_STREQ(text, "acc_delta");
  EXPECT_OK(talweg_option_reference(&text));
  EXPECT_EQ(text, talweg::option_reference());

  const Handle optimizer = create_on_world("method=adam lr=0.5");
  double x[2] = {0, 0};
  const double gradient[2] = {1, 1};
  double limits[2] = {-0.25, -1};
  const std::int64_t shape[1] = {2};
  const std::int64_t backwards[1] = {-1};
  const talweg_array lower{&limits[1], TALWEG_FLOAT64, 1, shape, backwards};
  EXPECT_OK(talweg_add(optimizer.get(), "x", TALWEG_FLOAT64, 1, shape, x, gradient));
  EXPECT_OK(talweg_set_bounds_array(optimizer.get(), "x", &lower, nullptr));
  EXPECT_OK(talweg_step(optimizer.get(), nullptr, nullptr));
  EXPECT_THAT(x, near({-0.5, -0.25}, 1e-7));
  EXPECT_OK(talweg_resolved_options(optimizer.get(), &text));
  EXPECT_THAT(text, testing::HasSubstr(" lr=0.5"));
  EXPECT_OK(talweg_parameter_name(optimizer.get(), 0, &text));
  EXPECT_STREQ(text, "x");
  EXPECT_OK(talweg_parameter_name(optimizer.get(), 1, &text));
  EXPECT_EQ(text, nullptr);
  std::int64_t bytes = 0;
  EXPECT_OK(talweg_state_bytes(optimizer.get(), &bytes));
  EXPECT_EQ(bytes, 32);
  talweg_array values{};
  EXPECT_OK(talweg_parameter_array(optimizer.get(), "x", &values));
  EXPECT_OK(talweg_copy(nullptr, &values, &lower));
  EXPECT_THAT(x, testing::ElementsAre(-1, -0.25));
}

}  // namespace
}  // namespace test
