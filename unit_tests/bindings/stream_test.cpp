// The caller's stream or queue, and the caller's device.

#include "bindings/handle.hpp"
#include "core/back_ends.hpp"
#include "support/model.hpp"

namespace test {
namespace {

#if defined(KOKKOS_ENABLE_CUDA)
void* new_stream() {
  cudaStream_t stream = nullptr;
  EXPECT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  return stream;
}

TEST(Streams, TheDeviceInUseCountsAsChosen) {
  EXPECT_EQ(talweg::detail::callers_device(), Space().cuda_device());
}
#elif defined(KOKKOS_ENABLE_HIP)
void* new_stream() {
  hipStream_t stream = nullptr;
  EXPECT_EQ(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking), hipSuccess);
  return stream;
}
#elif defined(KOKKOS_ENABLE_SYCL)
void* new_stream() {
  const sycl::queue usual = Space().sycl_queue();
  return new sycl::queue(usual.get_context(), usual.get_device(),
                         sycl::property::queue::in_order());
}

TEST(Streams, AQueueThatIsNotInOrderIsRefused) {
  sycl::queue queue(Space().sycl_queue().get_device());
  EXPECT_EQ(talweg_set_stream(&queue), TALWEG_INVALID_ARGUMENT);
  EXPECT_THAT(talweg_last_error(), testing::HasSubstr("in_order"));
}
#endif

#if defined(KOKKOS_ENABLE_CUDA) || defined(KOKKOS_ENABLE_HIP) || defined(KOKKOS_ENABLE_SYCL)
TEST(Streams, TheCallersOwnGivesTheDefaultOnesResult) {
  for (const std::string method : {"method=lamb", "method=shampoo precondition_frequency=2"}) {
    Model expected(method, {}, {{40, 30}});
    const Field x = Field({40, 30}).set(expected.flat());
    const Field g({40, 30});
    const std::int64_t shape[] = {40, 30};
    talweg_optimizer* optimizer = nullptr;
    EXPECT_OK(talweg_set_stream(new_stream()));
    EXPECT_OK(talweg_create((method + " memory=device").c_str(), &optimizer));
    EXPECT_OK(talweg_set_stream(nullptr));
    EXPECT_OK(
        talweg_add(optimizer, "x", TALWEG_FLOAT64, 2, shape, x.tensor().data, g.tensor().data));
    for (int step = 0; step < 5; ++step) {
      g.set(expected.next_gradient(0));
      expected.run(1);
      EXPECT_OK(talweg_step(optimizer, nullptr, nullptr));
    }
    talweg_destroy(optimizer);
    EXPECT_EQ(x.get(), expected.flat());
  }
}
#else
TEST(Streams, AHostBackEndHasNoDeviceToChoose) {
  EXPECT_EQ(talweg::detail::callers_device(), std::nullopt);
}
#endif

}  // namespace
}  // namespace test
