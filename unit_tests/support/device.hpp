#pragma once

#include "core/executor.hpp"
#include "support/field.hpp"

namespace test {

using talweg::detail::DeviceCounts;

/// Whether kernels take their GPU code paths.
inline bool on_device() { return talweg::detail::Executor(Space()).is_device(); }

}  // namespace test

#define SKIP_ON_THE_HOST() \
  if (!test::on_device()) GTEST_SKIP() << "it needs a device, or TALWEG_TEST_DEVICE"
