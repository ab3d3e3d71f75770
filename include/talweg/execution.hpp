#pragma once

#include <memory>
#include <type_traits>

namespace talweg {

class Execution;

namespace detail {
template <class Space>
struct ExecutionAdapter;
class Executor;

/// Stands for the calling thread alone, which needs no running Kokkos.
Execution calling_thread();
}  // namespace detail

/// The execution-space instance on which Talweg queues its work. An instance of
/// Kokkos::DefaultExecutionSpace or Kokkos::DefaultHostExecutionSpace converts implicitly to an
/// Execution.
class Execution {
 public:
  template <class Space,
            class = std::enable_if_t<std::is_same_v<Space, typename Space::execution_space>>>

  /// Keeps a copy of the instance.
  Execution(const Space& space)
      : instance_(std::make_shared<Space>(space)),
        is_default_(detail::ExecutionAdapter<Space>::is_default) {}

  /// Whether the instance is of Kokkos::DefaultExecutionSpace.
  bool is_default() const { return is_default_; }

  /// Returns the instance. `Space` must be Kokkos::DefaultExecutionSpace if `is_default()` is true,
  /// and otherwise Kokkos::DefaultHostExecutionSpace.
  template <class Space>
  const Space& as() const {
    return *static_cast<const Space*>(instance_.get());
  }

 private:
  friend Execution detail::calling_thread();
  friend class detail::Executor;
  Execution() = default;

  std::shared_ptr<const void> instance_;
  bool is_default_ = false;
};

}  // namespace talweg
