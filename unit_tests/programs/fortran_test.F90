#include <talweg/config.h>

program fortran_test
#ifdef TALWEG_ENABLE_MPI
  use mpi
#endif
  use fortran_cases
  use fortran_utilities
  implicit none

#ifdef TALWEG_ENABLE_MPI
  integer :: ierror, provided

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, ierror)
  comm = MPI_COMM_WORLD
  call MPI_Comm_rank(comm, rank, ierror)
  call MPI_Comm_size(comm, ranks, ierror)
#endif
  call talweg_initialize()
  call expect(talweg_version() == TALWEG_VERSION, "the version")
  call sections_of_any_rank()
  call errors_go_to_stat()
  call indices_are_logical()
  call lbfgs_with_callbacks()
  call kfac_takes_newtons_step()
  call newton_by_requests_or_by_a_function(.false.)
  call newton_by_requests_or_by_a_function(.true.)
  call least_squares()
  call rounds()
  call constraints()
  call ranks_and_checkpoints()
  call gathers()
  call functional_form()
  call queries()
  call draws()
  call networks()
  call talweg_finalize()
#ifdef TALWEG_ENABLE_MPI
  call MPI_Finalize(ierror)
#endif
end program fortran_test
