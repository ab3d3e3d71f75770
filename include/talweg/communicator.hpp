#pragma once

#include <talweg/config.h>

#ifdef TALWEG_ENABLE_MPI
#include <mpi.h>
#endif

namespace talweg {

/// The ranks that take part in a collective call. An MPI_Comm converts implicitly to a
/// Communicator.
class Communicator {
 public:
  /// A communicator of this process alone, which needs no MPI_Init.
  Communicator() = default;

#ifdef TALWEG_ENABLE_MPI
  /// `handle` must be an intracommunicator. A Talweg object that receives this Communicator keeps
  /// its own duplicate.
  Communicator(MPI_Comm handle) : handle_(handle), alone_(false) {}

  /// The MPI communicator. It is meaningful only if `alone()` is false.
  MPI_Comm handle() const { return handle_; }
#endif

  /// Converts a Fortran handle, such as MPI_Comm_c2f returns.
  static Communicator from_fortran(int handle);

  /// Whether this was made without an MPI communicator.
  bool alone() const { return alone_; }

 private:
#ifdef TALWEG_ENABLE_MPI
  MPI_Comm handle_{};
#endif
  bool alone_ = true;
};

}  // namespace talweg
