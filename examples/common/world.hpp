#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include <talweg/optimizer.hpp>

#include "common/command_line.hpp"

namespace example {

/// This process among the ranks of MPI_COMM_WORLD.
struct World {
  int rank = 0;
  int size = 1;

  struct Share {
    std::int64_t first, count;
  };

  /// This rank's part of `count` things in a row.
  Share share(std::int64_t count) const {
    const std::int64_t first = count * rank / size;
    return {first, count * (rank + 1) / size - first};
  }

  static double sum(double value);

  /// Runs `work`. If it throws on any rank, every rank throws that message.
  void together(const std::function<void()>& work) const;

  /// printf, on rank 0.
  __attribute__((format(printf, 2, 3))) void print(const char* format, ...) const;

  /// Says so if the last checkpoint had to go through rank 0.
  void note_fallback(const talweg::Optimizer& optimizer) const;
};

/// A whole `main`: starts MPI and Kokkos, parses the flags, runs `body` and reports its error.
int run(int argc, char** argv, CommandLine flags, void (*body)(const World&, const CommandLine&));

}  // namespace example
