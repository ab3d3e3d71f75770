!> The functional form of the element-wise methods, with the caller's state. See docs/methods.md.
module talweg_functional
  use, intrinsic :: iso_c_binding
  use talweg_arrays
  use talweg_support
  implicit none
  private
  public :: talweg_update, talweg_update_many

  interface
    integer(c_int) function c_update_many(options, count, values, gradients, state_count, &
                                          state_names, state, steps, scalars) &
        bind(c, name="talweg_update_many")
      import
      character(kind=c_char), intent(in) :: options(*)
      integer(c_int), value :: count, state_count
      type(c_array), intent(in) :: values(*), gradients(*), state(*)
      type(c_ptr), intent(in) :: state_names(*)
      integer(c_int64_t), intent(inout) :: steps(*)
      real(c_double), intent(inout) :: scalars(*)
    end function
  end interface

contains

  !> One update of one array. `state` has the arrays that talweg_state_name lists, with their names.
  !> They and `step` start as 0, and `scalar`, which nadam needs, as 1.
  subroutine talweg_update(options, values, gradient, state, step, scalar, stat)
    character(*), intent(in) :: options
    type(*), intent(inout), target :: values(..)
    type(*), intent(in), target :: gradient(..)
    type(talweg_array), intent(in) :: state(:)
    integer(c_int64_t), intent(inout) :: step
    real(c_double), intent(inout) :: scalar
    integer, intent(out), optional :: stat
    integer(c_int64_t) :: steps(1)
    real(c_double) :: scalars(1)

    steps = step
    scalars = scalar
    call talweg_update_many(options, [talweg_array_of(values)], [talweg_array_of(gradient)], state, &
                            steps, scalars, stat)
    step = steps(1)
    scalar = scalars(1)
  end subroutine

  !> Updates several arrays, in one launch for each type. `state` has the first one's state arrays,
  !> then the second one's in the same order, and so on. Each other list has an entry for each array.
  subroutine talweg_update_many(options, values, gradients, state, steps, scalars, stat)
    character(*), intent(in) :: options
    type(talweg_array), intent(in), target :: values(:), gradients(:), state(:)
    integer(c_int64_t), intent(inout) :: steps(:)
    real(c_double), intent(inout) :: scalars(:)
    integer, intent(out), optional :: stat
    type(c_list) :: x, g, s
    integer :: count

    count = size(values)
    if (any([size(gradients), size(steps), size(scalars)] /= count) .or. &
        mod(size(state), max(count, 1)) /= 0) then
      call refuse("the lists of talweg_update_many do not have matching lengths", stat)
      return
    end if
    call list_for_c(values, x)
    call list_for_c(gradients, g)
    call list_for_c(state, s)
    call finish(c_update_many(c_text(options), count, x%arrays, g%arrays, size(state)/max(count, 1), &
                              s%names, s%arrays, steps, scalars), stat)
  end subroutine
end module talweg_functional
