#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace test {

/// The calls that some work made, as MPI's profiling interface shows them.
struct MpiCalls {
  std::map<std::string, std::int64_t> calls, bytes;  ///< by name, such as "Allreduce"
  std::int64_t longest = 0;                          ///< the most elements in one call
  std::map<std::int64_t, std::int64_t> writes;       ///< the bytes at each address of a file
};

MpiCalls mpi_calls(const std::function<void()>& work);

}  // namespace test
