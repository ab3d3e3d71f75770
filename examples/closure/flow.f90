!> Forced Burgers flow on a ring, in finite volumes that the ranks share. A fine grid resolves the
!> shocks. A coarse one, with eight times longer cells, needs a closure for its fluxes.
module burgers_flow
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  implicit none
  private
  public :: decompose, advance, resolved_flux, coarsened, stencils, exchange, total

  integer, parameter, public :: dp = real64, all_cells = 512, ratio = 8, halo = 3
  real(dp), parameter, public :: length = 4000, cell = length/all_cells ! m
  real(dp), parameter, public :: fine_step = 0.02_dp ! s
  real(dp), parameter :: viscosity = 6 ! m²/s
  real(dp), parameter :: pi = acos(-1.0_dp)

  integer, public, protected :: first, cells !< this rank's coarse cells, counted from 0
  integer :: before, after

  abstract interface
    !> The fluxes through the faces 0 to n of the cells u(1:n).
    function flux_of(u) result(flux)
      import
      real(dp), intent(in) :: u(1 - halo:)
      real(dp) :: flux(0:size(u) - 2*halo)
    end function
  end interface

contains

  subroutine decompose(rank, ranks)
    integer, intent(in) :: rank, ranks

    first = all_cells*rank/ranks
    cells = all_cells*(rank + 1)/ranks - first
    before = modulo(rank - 1, ranks)
    after = modulo(rank + 1, ranks)
  end subroutine

  subroutine exchange(u)
    real(dp), intent(inout), contiguous :: u(1 - halo:)
    integer :: n

    n = size(u) - 2*halo
    call MPI_Sendrecv(u(1:halo), halo, MPI_DOUBLE_PRECISION, before, 0, u(n + 1:), halo, &
                      MPI_DOUBLE_PRECISION, after, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Sendrecv(u(n - halo + 1:n), halo, MPI_DOUBLE_PRECISION, after, 1, u(:0), halo, &
                      MPI_DOUBLE_PRECISION, before, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  end subroutine

  !> Central differences of u²/2 − ν·∂u/∂x, on either grid.
  function resolved_flux(u) result(flux)
    real(dp), intent(in) :: u(1 - halo:)
    real(dp) :: flux(0:size(u) - 2*halo)
    integer :: n

    n = size(u) - 2*halo
    associate (left => u(0:n), right => u(1:n + 1))
      flux = (left**2 + left*right + right**2)/6 - viscosity*(right - left)*n/(cell*cells)
    end associate
  end function

  !> Takes so many steps of Heun's method, on either grid. It leaves the halo up to date.
  subroutine advance(u, time, step, steps, flux)
    real(dp), intent(inout), contiguous :: u(1 - halo:)
    real(dp), intent(in) :: time, step
    integer, intent(in) :: steps
    procedure(flux_of) :: flux
    real(dp), allocatable :: start(:), force(:), through(:)
    integer :: n, k, stage

    n = size(u) - 2*halo
    allocate (start(n), force(n), through(0:n))
    force(:) = forcing(n, time + steps*step/2)
    do k = 1, steps
      start(:) = u(1:n)
      do stage = 1, 2
        call exchange(u)
        through(:) = flux(u)
        u(1:n) = u(1:n) + step*(force - (through(1:) - through(:n - 1))*n/(cell*cells))
      end do
      u(1:n) = (start + u(1:n))/2
    end do
    call exchange(u)
  end subroutine

  !> Long waves whose periods never line up, in m/s².
  function forcing(n, time) result(force)
    integer, intent(in) :: n
    real(dp), intent(in) :: time
    real(dp) :: force(n), x(n)
    integer :: i, wave

    x = [(cell*(first + (i - 0.5_dp)*cells/n), i=1, n)]
    force = 0
    do wave = 13, 29, 4
      force = force + 0.2_dp*sin(2*pi*wave*x/length + wave**2 + 0.1_dp*sin(real(wave, dp))*time)
    end do
  end function

  !> The means of the fine cells, with their halo.
  function coarsened(fine) result(coarse)
    real(dp), intent(in) :: fine(1 - halo:)
    real(dp) :: coarse(1 - halo:cells + halo)

    coarse(1:cells) = sum(reshape(fine(1:ratio*cells), [ratio, cells]), 1)/ratio
    call exchange(coarse)
  end function

  !> For each of the faces 0 to n: the mean velocity there, and the five differences around it.
  function stencils(u) result(features)
    real(dp), intent(in) :: u(1 - halo:)
    real(dp) :: features(0:cells, 6)
    integer :: k

    features(:, 1) = (u(0:cells) + u(1:cells + 1))/2
    do k = -2, 2
      features(:, k + 4) = u(k + 1:cells + k + 1) - u(k:cells + k)
    end do
  end function

  !> The sum over all ranks.
  real(dp) function total(own)
    real(dp), intent(in) :: own(:)

    total = sum(own)
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
  end function
end module burgers_flow
