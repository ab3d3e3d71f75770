!> Converts text, errors and arrays between Fortran and C.
module talweg_support
  use talweg_c_api
  implicit none
  private
  public :: c_text, from_c, finish, described, address_of, address_of_target
  public :: c_array, along_axes, is_set, refuse, last_error

  !> The last error's text if this module has found it, and not the C API.
  character(200) :: own_error = ""

  !> A C talweg_array.
  type, bind(c) :: c_array
    type(c_ptr) :: first
    integer(c_int) :: dtype, ndim
    type(c_ptr) :: shape_at, strides_at
  end type

  !> A C talweg_array, followed by the extents and strides that it points to.
  type, bind(c) :: described
    type(c_ptr) :: first
    integer(c_int) :: dtype, ndim
    type(c_ptr) :: shape_at, strides_at
    integer(c_int64_t) :: extents(15), strides(15)
  end type

  interface
    subroutine describe(array, reversed, room) bind(c, name="talweg_fortran_describe")
      import
      type(*), intent(in) :: array(..)
      integer(c_int), value :: reversed
      type(c_ptr), value :: room
    end subroutine

    integer(c_size_t) function c_length(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  !> Returns the text as a C string, without trailing blanks. An absent text gives an empty string.
  function c_text(text) result(terminated)
    character(*), intent(in), optional :: text
    character(:, kind=c_char), allocatable :: terminated

    terminated = c_null_char
    if (present(text)) terminated = trim(text)//c_null_char
  end function

  function from_c(address) result(text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)

    text = ""
    if (.not. c_associated(address)) return
    call c_f_pointer(address, letters, [c_length(address)])
    text = transfer(letters, repeat(" ", size(letters)))
  end function

  !> Passes an error code on as Fortran's own statements do: without `stat`, an error ends the
  !> program.
  subroutine finish(code, stat)
    integer(c_int), intent(in) :: code
    integer, intent(out), optional :: stat
    character(:), allocatable :: message

    if (code /= 0) own_error = ""
    if (present(stat)) stat = code
    if (present(stat) .or. code == 0) return
    message = from_c(c_last_error())
    error stop message
  end subroutine

  !> Like `finish`, for an invalid argument that the C API cannot see.
  subroutine refuse(reason, stat)
    character(*), intent(in) :: reason
    integer, intent(out), optional :: stat

    own_error = "talweg: "//reason
    if (.not. present(stat)) error stop trim(own_error)
    stat = 1
  end subroutine

  function last_error() result(text)
    character(:), allocatable :: text

    text = trim(own_error)
    if (text == "") text = from_c(c_last_error())
  end function

  !> Returns a C talweg_array* for `array`, valid as long as `room` is, or null if `array` is
  !> absent.
  type(c_ptr) function address_of(array, reversed, room)
    type(*), intent(in), optional, target :: array(..)
    logical, intent(in) :: reversed
    type(described), intent(out), target :: room

    address_of = c_null_ptr
    if (.not. present(array)) return
    address_of = c_loc(room)
    call describe(array, merge(1_c_int, 0_c_int, reversed), address_of)
  end function

  !> Like address_of, for an array that came through a pointer. Such an array is not of assumed
  !> size, so any negative extent means that it is empty.
  type(c_ptr) function address_of_target(array, reversed, room)
    type(*), intent(in), target :: array(..)
    logical, intent(in) :: reversed
    type(described), intent(out), target :: room

    address_of_target = address_of(array, reversed, room)
    room%extents(:room%ndim) = max(room%extents(:room%ndim), 0_c_int64_t)
  end function

  !> Copies a C array that has a number for each axis.
  subroutine along_axes(address, axes, reversed, numbers)
    type(c_ptr), intent(in) :: address
    integer(c_int), intent(in) :: axes
    logical, intent(in) :: reversed
    integer(c_int64_t), intent(out), allocatable :: numbers(:)
    integer(c_int64_t), pointer :: in_c(:)

    allocate (numbers(axes))
    if (axes == 0) return
    call c_f_pointer(address, in_c, [axes])
    numbers(:) = merge(in_c(axes:1:-1), in_c, reversed)
  end subroutine

  logical function is_set(flag)
    logical, intent(in), optional :: flag

    is_set = .false.
    if (present(flag)) is_set = flag
  end function
end module talweg_support
