!> Lists of arrays, for the calls that take several at once.
module talweg_arrays
  use, intrinsic :: iso_c_binding
  use talweg_support
  implicit none
  private
  public :: talweg_array_of, list_for_c

  integer, parameter :: longest_name = 255

  !> Refers to an array of yours, which must outlive it. The default value is an absent array.
  type, public :: talweg_array
    private
    type(described) :: room = described(c_null_ptr, 0, 0, c_null_ptr, c_null_ptr, 0, 0)
    character(longest_name + 1, kind=c_char) :: name = c_null_char
  end type

  !> A list of talweg_array in C's form. It points into that list.
  type, public :: c_list
    type(c_array), allocatable :: arrays(:)
    type(c_ptr), allocatable :: names(:)
  end type

contains

  !> The array must be a `target`. A name has at most 255 characters.
  type(talweg_array) function talweg_array_of(array, name, reverse_axes) result(made)
    type(*), intent(in), target :: array(..)
    character(*), intent(in), optional :: name
    logical, intent(in), optional :: reverse_axes
    type(described), target :: room

    if (c_associated(address_of(array, is_set(reverse_axes), room))) made%room = room
    if (len(c_text(name)) > len(made%name)) error stop "talweg: a name has over 255 characters"
    made%name = c_text(name)
  end function

  subroutine list_for_c(arrays, list)
    type(talweg_array), intent(in), target :: arrays(:)
    type(c_list), intent(out) :: list
    integer :: k

    allocate (list%arrays(size(arrays)), list%names(size(arrays)))
    do k = 1, size(arrays)
      list%arrays(k) = c_array(arrays(k)%room%first, arrays(k)%room%dtype, arrays(k)%room%ndim, &
                               c_loc(arrays(k)%room%extents), c_loc(arrays(k)%room%strides))
      list%names(k) = c_loc(arrays(k)%name(1:1))
    end do
  end subroutine
end module talweg_arrays
