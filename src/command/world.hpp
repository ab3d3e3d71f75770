#pragma once

#include <memory>

#include "comm/agreement.hpp"
#include "core/executor.hpp"

namespace talweg::command {

using namespace detail;

/// The ranks that run a command together, and the host's threads on each.
class World {
 public:
  /// In a build without a device, it starts Kokkos, which main ends.
  explicit World(const Communicator& ranks = {});

  const Communicator& ranks() const { return ranks_; }
  const Comm& comm() const { return *comm_; }
  const Executor& executor() const { return executor_; }
  bool is_root() const { return comm_->rank() == 0; }

  /// Runs `work` on rank 0. Its error is thrown on every rank.
  template <class Work>
  void on_root(const Work& work) const {
    std::optional<Error> error;
    try {
      if (is_root()) work();
    } catch (...) {
      error = current_error();
    }
    throw_on_all_ranks(*comm_, error, false);
  }

  /// A row-major array that is not initialized. Collective.
  Tensor allocate(ScalarType type, const Shape& shape) const;

 private:
  Communicator ranks_;
  std::unique_ptr<Comm> comm_;
  Executor executor_;
};

/// Gives all ranks the texts that rank 0 has.
void share(const Comm& comm, std::vector<std::string>& texts);

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  fail(ErrorCode::invalid_argument, parts...);
}

/// Runs `work`, and puts the name of a file or a flag before the text of its error.
template <class Work>
decltype(auto) about(std::string_view subject, Work&& work) {
  return with_context(work, [&] { return subject; });
}

}  // namespace talweg::command
