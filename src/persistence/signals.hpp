#pragma once

#include <cstdint>

namespace talweg::detail {

/// Catches a signal for as long as this object lives. When the last SignalWatch on a
/// signal is destroyed, the signal's earlier handler is restored.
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
