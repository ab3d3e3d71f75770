!> Brings arrays from every rank to every rank. See docs/gathers.md.
!>
!> Rows lie along an array's first axis, or along its last with `reverse_axes`. A communicator is
!> an integer handle, which is comm%MPI_VAL with mpi_f08.
module talweg_gathers
  use, intrinsic :: iso_c_binding
  use talweg_arrays
  use talweg_c_api, only: c_copy
  use talweg_support
  implicit none
  private

  !> How samples were dealt to ranks.
  integer, parameter, public :: talweg_order_blocked = 0, talweg_order_round_robin = 1, &
                                talweg_order_batched = 2, talweg_order_indexed = 3

  !> The named results of a gather, which own their memory until `destroy`.
  type, public :: talweg_gathered
    type(c_ptr) :: handle = c_null_ptr !< for calls of the C API
    logical, private :: on_device = .false.
  contains
    procedure :: extents !< the shape of one result
    procedure :: get !< copies one result into an array of its shape and type
    procedure :: destroy => destroy_gathered !< frees the results
  end type

  !> The Fortran form of talweg::Gatherer. All of its calls but `destroy` are collective.
  type, public :: talweg_gatherer
    type(c_ptr) :: handle = c_null_ptr !< for calls of the C API
    logical, private :: on_device = .false.
  contains
    procedure :: create => create_gatherer !< on the ranks of `comm`, or on this process alone
    procedure :: concatenate !< joins the ranks' rows of each array, in rank order
    procedure :: mean !< the weighted mean over ranks of each element
    procedure :: destroy => destroy_gatherer !< its results stay valid
  end type

  !> The Fortran form of talweg::Accumulator, which puts an evaluation loop's rows back in order.
  type, public :: talweg_accumulator
    type(c_ptr) :: handle = c_null_ptr !< for calls of the C API
    logical, private :: on_device = .false.
  contains
    procedure :: create => create_accumulator !< takes one of talweg_order_*; collective
    procedure :: add !< keeps a copy of one step's arrays
    procedure :: finish => finish_rows !< gathers all rows in the data set's order; collective
    procedure :: destroy => destroy_accumulator !< drops the rows that have not been gathered
  end type

  interface
    integer(c_int) function c_gatherer_create(comm, on_device, out) &
        bind(c, name="talweg_gatherer_create")
      import
      integer(c_int), value :: comm, on_device
      type(c_ptr), intent(out) :: out
    end function

    integer(c_int) function c_concatenate(handle, count, names, arrays, pad, total, out) &
        bind(c, name="talweg_concatenate")
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: count
      type(c_ptr), intent(in) :: names(*)
      type(c_array), intent(in) :: arrays(*)
      real(c_double), intent(in), optional :: pad
      integer(c_int64_t), intent(in), optional :: total
      type(c_ptr), intent(out) :: out
    end function

    integer(c_int) function c_mean(handle, values, weight, means) bind(c, name="talweg_mean")
      import
      type(c_ptr), value :: handle, values, means
      real(c_double), value :: weight
    end function

    integer(c_int) function c_accumulator_create(comm, on_device, order, pad, total, out) &
        bind(c, name="talweg_accumulator_create")
      import
      integer(c_int), value :: comm, on_device, order
      real(c_double), intent(in), optional :: pad
      integer(c_int64_t), intent(in), optional :: total
      type(c_ptr), intent(out) :: out
    end function

    integer(c_int) function c_accumulator_add(handle, count, names, arrays, indices) &
        bind(c, name="talweg_accumulator_add")
      import
      type(c_ptr), value :: handle, indices
      integer(c_int), value :: count
      type(c_ptr), intent(in) :: names(*)
      type(c_array), intent(in) :: arrays(*)
    end function

    integer(c_int) function c_accumulator_finish(handle, out) &
        bind(c, name="talweg_accumulator_finish")
      import
      type(c_ptr), value :: handle
      type(c_ptr), intent(out) :: out
    end function

    integer(c_int) function c_gathered_array(handle, name, array) &
        bind(c, name="talweg_gathered_array")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      type(c_array), intent(out) :: array
    end function

    subroutine c_gatherer_destroy(handle) bind(c, name="talweg_gatherer_destroy")
      import
      type(c_ptr), value :: handle
    end subroutine

    subroutine c_accumulator_destroy(handle) bind(c, name="talweg_accumulator_destroy")
      import
      type(c_ptr), value :: handle
    end subroutine

    subroutine c_gathered_destroy(handle) bind(c, name="talweg_gathered_destroy")
      import
      type(c_ptr), value :: handle
    end subroutine
  end interface

contains

  integer(c_int) function comm_or_none(comm)
    integer, intent(in), optional :: comm

    comm_or_none = ibset(0_c_int, 31) ! TALWEG_NO_COMM
    if (present(comm)) comm_or_none = comm
  end function

  subroutine create_gatherer(self, comm, on_device, stat)
    class(talweg_gatherer), intent(inout) :: self
    integer, intent(in), optional :: comm
    logical, intent(in), optional :: on_device
    integer, intent(out), optional :: stat

    call self%destroy()
    self%on_device = is_set(on_device)
    call finish(c_gatherer_create(comm_or_none(comm), merge(1, 0, self%on_device), self%handle), stat)
  end subroutine

  !> `pad` fills out the other axes where ranks differ in them, and `total` is the rows to keep.
  subroutine concatenate(self, arrays, gathered, pad, total, stat)
    class(talweg_gatherer), intent(in) :: self
    type(talweg_array), intent(in), target :: arrays(:)
    type(talweg_gathered), intent(inout) :: gathered
    real(c_double), intent(in), optional :: pad
    integer(c_int64_t), intent(in), optional :: total
    integer, intent(out), optional :: stat
    type(c_list) :: list

    call gathered%destroy()
    gathered%on_device = self%on_device
    call list_for_c(arrays, list)
    call finish(c_concatenate(self%handle, size(arrays), list%names, list%arrays, pad, total, &
                              gathered%handle), stat)
  end subroutine

  !> `means` has the shape of `values`.
  subroutine mean(self, values, means, weight, stat)
    class(talweg_gatherer), intent(in) :: self
    type(*), intent(in), target :: values(..)
    real(c_double), intent(inout), target, contiguous :: means(..)
    real(c_double), intent(in), optional :: weight
    integer, intent(out), optional :: stat
    type(described), target :: room
    type(c_ptr) :: means_at
    real(c_double) :: own
    integer(c_int) :: code
    logical :: fits

    own = 1
    if (present(weight)) own = weight
    means_at = c_null_ptr
    fits = rank(means) == rank(values)
    if (fits) fits = all(shape(means) == shape(values))
    if (fits .and. size(means) > 0) means_at = c_loc(means)
    ! The other ranks are in this call, so it is made even if its result has no place.
    code = c_mean(self%handle, address_of(values, .true., room), own, means_at)
    if (fits) call finish(code, stat)
    if (.not. fits) call refuse("the means do not have the shape of the values", stat)
  end subroutine

  subroutine destroy_gatherer(self)
    class(talweg_gatherer), intent(inout) :: self

    call c_gatherer_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  subroutine create_accumulator(self, order, comm, pad, total, on_device, stat)
    class(talweg_accumulator), intent(inout) :: self
    integer, intent(in) :: order
    integer, intent(in), optional :: comm
    real(c_double), intent(in), optional :: pad
    integer(c_int64_t), intent(in), optional :: total
    logical, intent(in), optional :: on_device
    integer, intent(out), optional :: stat

    call self%destroy()
    self%on_device = is_set(on_device)
    call finish(c_accumulator_create(comm_or_none(comm), merge(1, 0, self%on_device), order, pad, &
                                     total, self%handle), stat)
  end subroutine

  !> `indices` count from 0, and are for talweg_order_indexed alone.
  subroutine add(self, arrays, indices, stat)
    class(talweg_accumulator), intent(in) :: self
    type(talweg_array), intent(in), target :: arrays(:)
    type(*), intent(in), optional, target :: indices(..)
    integer, intent(out), optional :: stat
    type(c_list) :: list
    type(described), target :: room

    call list_for_c(arrays, list)
    call finish(c_accumulator_add(self%handle, size(arrays), list%names, list%arrays, &
                                  address_of(indices, .false., room)), stat)
  end subroutine

  subroutine finish_rows(self, gathered, stat)
    class(talweg_accumulator), intent(in) :: self
    type(talweg_gathered), intent(inout) :: gathered
    integer, intent(out), optional :: stat

    call gathered%destroy()
    gathered%on_device = self%on_device
    call finish(c_accumulator_finish(self%handle, gathered%handle), stat)
  end subroutine

  subroutine destroy_accumulator(self)
    class(talweg_accumulator), intent(inout) :: self

    call c_accumulator_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  function extents(self, name, reverse_axes, stat)
    class(talweg_gathered), intent(in) :: self
    character(*), intent(in), optional :: name
    logical, intent(in), optional :: reverse_axes
    integer, intent(out), optional :: stat
    integer(c_int64_t), allocatable :: extents(:)
    type(c_array) :: array
    integer(c_int) :: code

    code = c_gathered_array(self%handle, c_text(name), array)
    if (code /= 0) array%ndim = 0
    call along_axes(array%shape_at, array%ndim, is_set(reverse_axes), extents)
    call finish(code, stat)
  end function

  subroutine get(self, values, name, reverse_axes, stat)
    class(talweg_gathered), intent(in) :: self
    type(*), intent(inout), target :: values(..)
    character(*), intent(in), optional :: name
    logical, intent(in), optional :: reverse_axes
    integer, intent(out), optional :: stat
    type(c_array), target :: array
    type(described), target :: room
    integer(c_int) :: code

    code = c_gathered_array(self%handle, c_text(name), array)
    if (code == 0) code = c_copy(c_text(merge("memory=device", "memory=host  ", self%on_device)), &
                                 address_of(values, is_set(reverse_axes), room), c_loc(array))
    call finish(code, stat)
  end subroutine

  subroutine destroy_gathered(self)
    class(talweg_gathered), intent(inout) :: self

    call c_gathered_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine
end module talweg_gathers
