#include <gtest/gtest.h>

#include "support/world.hpp"

namespace {

/// On ranks other than 0, which print nothing else.
class FailurePrinter : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    std::cerr << "rank " << test::rank() << ": " << result << std::endl;
  }
};

}  // namespace

int main(int argc, char** argv) {
#ifdef TALWEG_ENABLE_MPI
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
#endif
  testing::InitGoogleTest(&argc, argv);
  if (test::rank() != 0) {
    testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new FailurePrinter);
  }
  Kokkos::initialize(argc, argv);
  const int status = RUN_ALL_TESTS();
  Kokkos::finalize();
#ifdef TALWEG_ENABLE_MPI
  MPI_Finalize();
#endif
  return status;
}
