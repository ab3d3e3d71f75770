!> Evaluations side by side; see docs/calibration.md.
module talweg_rounds
  use, intrinsic :: iso_c_binding
  use talweg_queries, only: optimizer_queries
  use talweg_support
  implicit none
  private

  !> The part of talweg_optimizer that hands out points and takes their answers.
  type, public, extends(optimizer_queries) :: optimizer_rounds
  contains
    procedure :: points !< the numbers of the points that can be evaluated side by side; collective
    procedure :: show_point !< puts one of them into this rank's parameters
    procedure :: answer !< answers one with its objective, or with the residuals that are bound
  end type

  interface
    integer(c_int) function c_points(handle, count, numbers) bind(c, name="talweg_points")
      import
      type(c_ptr), value :: handle
      integer(c_int), intent(inout) :: count
      type(c_ptr), intent(inout) :: numbers
    end function

    integer(c_int) function c_show_point(handle, number) bind(c, name="talweg_show_point")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: number
    end function

    integer(c_int) function c_answer(handle, number, objective) bind(c, name="talweg_answer")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: number
      real(c_double), intent(in), optional :: objective
    end function
  end interface

contains

  subroutine points(self, numbers, stat)
    class(optimizer_rounds), intent(in) :: self
    integer, intent(out), allocatable :: numbers(:)
    integer, intent(out), optional :: stat
    integer(c_int) :: count
    type(c_ptr) :: address
    integer(c_int64_t), pointer :: found(:)

    count = 0
    address = c_null_ptr
    call finish(c_points(self%handle, count, address), stat)
    allocate (numbers(count))
    if (count == 0) return
    call c_f_pointer(address, found, [count])
    numbers(:) = int(found)
  end subroutine

  subroutine show_point(self, number, stat)
    class(optimizer_rounds), intent(in) :: self
    integer, intent(in) :: number
    integer, intent(out), optional :: stat

    call finish(c_show_point(self%handle, int(number, c_int64_t)), stat)
  end subroutine

  subroutine answer(self, number, objective, stat)
    class(optimizer_rounds), intent(in) :: self
    integer, intent(in) :: number
    real(c_double), intent(in), optional :: objective
    integer, intent(out), optional :: stat

    call finish(c_answer(self%handle, int(number, c_int64_t), objective), stat)
  end subroutine
end module talweg_rounds
