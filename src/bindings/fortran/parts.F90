!> How an array is spread over ranks. See docs/layouts.md.
module talweg_parts
  use, intrinsic :: iso_c_binding
  use talweg_support
  implicit none
  private
  public :: talweg_part, talweg_box, talweg_indexed, talweg_owned_by, part_room, address_of_part

  integer(c_int), parameter :: replicated = 0, box = 1, indexed = 2, owned = 3

  !> This rank's part of an array, as talweg_box, talweg_indexed and talweg_owned_by return it. The
  !> default value means that the array is replicated.
  type :: talweg_part
    private
    integer(c_int) :: form = replicated, owner = 0
    integer(c_int64_t), allocatable :: global_shape(:), offset(:), ids(:)
  end type

  type, bind(c) :: c_part
    integer(c_int) :: form, owner
    type(c_ptr) :: global_shape, offset, ids
  end type

  type :: part_room
    private
    type(c_part) :: part
    integer(c_int64_t) :: global_shape(15), offset(15)
  end type

  !> This rank's rectangle of a global array. `offset` counts the elements before it along each
  !> axis, so it is 0 for a part that starts at the global index 1.
  interface talweg_box
    module procedure box_32, box_64
  end interface

  !> The global id of each slice along the first axis, or along the last with `reverse_axes`.
  interface talweg_indexed
    module procedure indexed_32, indexed_64
  end interface

contains

  type(talweg_part) function box_64(global_shape, offset) result(part)
    integer(c_int64_t), intent(in) :: global_shape(:), offset(:)

    part%form = box
    allocate (part%global_shape, source=global_shape)
    allocate (part%offset, source=offset)
  end function

  type(talweg_part) function box_32(global_shape, offset) result(part)
    integer(c_int32_t), intent(in) :: global_shape(:), offset(:)

    part = box_64(int(global_shape, c_int64_t), int(offset, c_int64_t))
  end function

  type(talweg_part) function indexed_64(ids) result(part)
    integer(c_int64_t), intent(in) :: ids(:)

    part%form = indexed
    allocate (part%ids, source=ids)
  end function

  type(talweg_part) function indexed_32(ids) result(part)
    integer(c_int32_t), intent(in) :: ids(:)

    part = indexed_64(int(ids, c_int64_t))
  end function

  !> The rank `owner` passes the whole array, and the other ranks pass any array of the same type.
  type(talweg_part) function talweg_owned_by(owner) result(part)
    integer, intent(in) :: owner

    part%form = owned
    part%owner = owner
  end function

  !> Returns a C talweg_part* for `array`, stored in `room`. A shape, offset or list of ids of the
  !> wrong length stays a null pointer, which the receiving call reports as an error.
  type(c_ptr) function address_of_part(part, array, reversed, room)
    type(talweg_part), intent(in), optional, target :: part
    type(described), intent(in) :: array
    logical, intent(in) :: reversed
    type(part_room), intent(out), target :: room
    integer :: n

    address_of_part = c_null_ptr
    if (.not. present(part)) return
    address_of_part = c_loc(room%part)
    room%part = c_part(part%form, part%owner, c_null_ptr, c_null_ptr, c_null_ptr)
    n = array%ndim
    if (part%form == box) then
      if (size(part%global_shape) /= n .or. size(part%offset) /= n) return
      room%global_shape(:n) = merge(part%global_shape(n:1:-1), part%global_shape, reversed)
      room%offset(:n) = merge(part%offset(n:1:-1), part%offset, reversed)
      room%part%global_shape = c_loc(room%global_shape)
      room%part%offset = c_loc(room%offset)
    else if (part%form == indexed .and. n > 0) then
      if (size(part%ids) > 0 .and. size(part%ids) == array%extents(1)) &
        room%part%ids = c_loc(part%ids)
    end if
  end function
end module talweg_parts
