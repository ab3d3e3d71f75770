#pragma once

#include <cstdint>

namespace talweg::detail {

/// Counts SIGUSR1 or SIGTERM for as long as it lives. When the last watch on a signal ends, its
/// earlier handler is put back.
class SignalWatch {
 public:
  explicit SignalWatch(int signal);
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch();

  /// Whether the signal has come since the last `forget`.
  bool pending() const;
  void forget();

 private:
  int signal_;
  std::uint32_t seen_ = 0;
};

}  // namespace talweg::detail
