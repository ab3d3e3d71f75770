#pragma once

#include <talweg/talweg.h>

#include "support/field.hpp"

namespace test {

using Handle = std::unique_ptr<talweg_optimizer, void (*)(talweg_optimizer*)>;

/// An optimizer on all ranks.
inline Handle create_on_world(const char* options) {
  talweg_optimizer* made = nullptr;
#ifdef TALWEG_ENABLE_MPI
  EXPECT_EQ(talweg_create_mpi(options, MPI_Comm_c2f(MPI_COMM_WORLD), &made), 0);
#else
  EXPECT_EQ(talweg_create(options, &made), 0);
#endif
  return {made, talweg_destroy};
}

}  // namespace test

#define EXPECT_OK(call) EXPECT_EQ(call, TALWEG_SUCCESS) << talweg_last_error()
