!> The command line of online_closure.
module closure_flags
  use, intrinsic :: iso_fortran_env, only: error_unit
  use mpi_f08
  implicit none
  private
  public :: read_flags

  integer, public, protected :: steps = 2000, seed = 0
  character(4096), public, protected :: folder = "", method = "kfac", options = ""

contains

  subroutine read_flags(rank)
    integer, intent(in) :: rank
    character(4096) :: flag, text
    integer :: k, problem

    do k = 1, command_argument_count(), 2
      call get_command_argument(k, flag)
      call get_command_argument(k + 1, text, status=problem)
      if (text == "") flag = trim(flag)//" without a value"
      select case (flag)
      case ("--checkpoint"); folder = text
      case ("--method"); method = text
      case ("--options"); options = text
      case ("--steps"); read (text, "(i20)", iostat=problem) steps
      case ("--seed"); read (text, "(i20)", iostat=problem) seed
      case default; problem = 1
      end select
      if (problem /= 0 .or. steps < 0) call stop_with_usage(rank, trim(flag)//" "//trim(text))
    end do
  end subroutine

  subroutine stop_with_usage(rank, words)
    integer, intent(in) :: rank
    character(*), intent(in) :: words
    logical :: is_mistake

    is_mistake = index(words, "--help ") /= 1
    if (rank == 0 .and. is_mistake) write (error_unit, "(2a)") "cannot take ", words
    if (rank == 0) print "(a)", &
      "usage: [mpirun -n RANKS] online_closure [--method NAME] [--options TEXT] [--steps N]", &
      "                                        [--seed N] [--checkpoint DIR]", "", &
      "Trains a subgrid closure for Burgers flow as the flow runs, and then runs with it."
    call MPI_Finalize()
    stop merge(1, 0, is_mistake), quiet = .true.
  end subroutine
end module closure_flags
