!> The problem of torsion.cpp, from Fortran: strips of columns, each with a halo. Either program
!> carries on from the other's checkpoints.
program torsion_fortran
  use, intrinsic :: iso_fortran_env, only: error_unit, real64
  use mpi_f08
  use talweg
  implicit none

  integer :: n = 50, stop_after = 0, provided, rank, ranks, first, columns, status, i, j
  character(4096) :: folder = ""
  real(real64), allocatable, target :: v(:, :), gradient(:, :)
  real(real64), allocatable :: distance(:, :)
  real(real64) :: h
  logical :: resumed, should_stop
  type(talweg_optimizer) :: optimizer
  type(talweg_checkpoints) :: checkpoints

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call read_flags()
  call talweg_initialize()

  h = 1.0_real64/(n + 1)
  first = n*rank/ranks
  columns = n*(rank + 1)/ranks - first
  allocate (v(0:n + 1, 0:columns + 1), gradient(n, columns), source=0.0_real64)
  distance = reshape([((h*min(i, n + 1 - i, first + j, n + 1 - first - j), i=1, n), &
                       j=1, columns)], [n, columns])

  call optimizer%create("method=lbfgs objective_tolerance=0", MPI_COMM_WORLD)
  call optimizer%set("gradient_tolerance", 1e-5_real64*h*h)
  call optimizer%add("v", v(1:n, 1:columns), gradient, talweg_box([n, n], [0, first]))
  call optimizer%bound_arrays("v", -distance, distance)
  if (folder /= "") then
    call checkpoints%create(folder, "every=100 signals=both")
    call checkpoints%resume(optimizer, resumed)
    if (resumed .and. rank == 0) print "(a, i0)", "resumed at evaluation ", optimizer%step_count()
  end if

  should_stop = .false.
  do while (.not. should_stop)
    call optimizer%step(objective(), status)
    i = int(optimizer%step_count())
    if (rank == 0 .and. mod(i, 25) == 0) &
      print "(a, i6, a, f14.10)", "evaluation", i, "   objective", optimizer%report("best_objective")
    should_stop = status /= talweg_running .or. (stop_after > 0 .and. i >= stop_after)
    if (folder == "") cycle
    if (should_stop) then
      call checkpoints%save(optimizer)
    else
      call checkpoints%update(optimizer, should_stop)
    end if
  end do
  if (rank == 0) print "(2(a, i0), a, f13.10, a, i0)", &
    "converged=", merge(1, 0, status == talweg_converged), " ranks=", ranks, &
    " objective=", optimizer%report("best_objective"), " evaluations=", i

  call checkpoints%destroy()
  call optimizer%destroy()
  call talweg_finalize()
  call MPI_Finalize()

contains

  !> Refreshes the halo, and fills the gradient.
  real(real64) function objective()
    integer :: before, after

    before = merge(rank - 1, MPI_PROC_NULL, rank > 0)
    after = merge(rank + 1, MPI_PROC_NULL, rank < ranks - 1)
    call MPI_Sendrecv(v(1:n, 1), n, MPI_DOUBLE_PRECISION, before, 0, v(1:n, columns + 1), n, &
                      MPI_DOUBLE_PRECISION, after, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Sendrecv(v(1:n, columns), n, MPI_DOUBLE_PRECISION, after, 1, v(1:n, 0), n, &
                      MPI_DOUBLE_PRECISION, before, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    associate (own => v(1:n, 1:columns), load => 5*h*h)
      gradient(:, :) = 4*own - v(0:n - 1, 1:columns) - v(2:n + 1, 1:columns) &
                       - v(1:n, 0:columns - 1) - v(1:n, 2:columns + 1) - load
      objective = sum(own*(gradient - load))/2
    end associate
    call MPI_Allreduce(MPI_IN_PLACE, objective, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
  end function

  subroutine read_flags()
    character(4096) :: flag, text
    integer :: k, problem

    do k = 1, command_argument_count(), 2
      call get_command_argument(k, flag)
      call get_command_argument(k + 1, text)
      problem = merge(1, 0, text == "")
      if (flag == "--checkpoint") then
        folder = text
      else if (flag == "--n" .and. problem == 0) then
        read (text, "(i20)", iostat=problem) n
      else if (flag == "--stop-after" .and. problem == 0) then
        read (text, "(i20)", iostat=problem) stop_after
      else
        problem = 1
      end if
      if (problem == 0 .and. n >= ranks .and. n <= 40000 .and. stop_after >= 0) cycle
      if (rank == 0 .and. flag /= "--help") write (error_unit, "(4a)") "cannot take ", trim(flag), &
        " ", trim(text)
      if (rank == 0) print "(a)", &
        "usage: [mpirun -n RANKS] torsion_fortran [--n N] [--checkpoint DIR] [--stop-after N]", "", &
        "Solves the elastic-plastic torsion problem on N x N nodes, with at least one column a rank."
      call MPI_Finalize()
      stop merge(0, 1, flag == "--help"), quiet = .true.
    end do
  end subroutine
end program torsion_fortran
