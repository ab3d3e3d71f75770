!> What a program can ask of an optimizer without changing it, and of the library's lists of names.
module talweg_queries
  use, intrinsic :: iso_c_binding
  use talweg_support
  implicit none
  private
  public :: talweg_method_name, talweg_state_name, talweg_option_reference
  public :: talweg_ending_name, talweg_cause_name

  !> The part of talweg_optimizer that answers these questions.
  type, public :: optimizer_queries
    type(c_ptr) :: handle = c_null_ptr !< for calls of the C API
  contains
    procedure :: estimate_memory !< the bytes that the next step will need on this rank; collective
    procedure :: state_bytes !< the bytes of method state on this rank
    procedure :: parameter_name !< by its number, from 1; empty past the last
    procedure :: resolved_options !< every option with its value, as text that `create` accepts
    procedure :: last_save !< how the last checkpoint was written
    procedure :: taylor_report !< the numbers of the last Taylor test
  end type

  interface
    integer(c_int) function c_estimate_memory(handle, state, scratch) &
        bind(c, name="talweg_estimate_memory")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), intent(out), optional :: state, scratch
    end function

    integer(c_int) function c_state_bytes(handle, bytes) bind(c, name="talweg_state_bytes")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), intent(inout) :: bytes
    end function

    integer(c_int) function c_parameter_name(handle, number, name) &
        bind(c, name="talweg_parameter_name")
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: number
      type(c_ptr), intent(inout) :: name
    end function

    integer(c_int) function c_resolved_options(handle, text) bind(c, name="talweg_resolved_options")
      import
      type(c_ptr), value :: handle
      type(c_ptr), intent(inout) :: text
    end function

    integer(c_int) function c_last_save(handle, writers, fallback) bind(c, name="talweg_last_save")
      import
      type(c_ptr), value :: handle
      integer(c_int), intent(out), optional :: writers
      type(c_ptr), intent(inout) :: fallback
    end function

    integer(c_int) function c_taylor_report(handle, count, steps, remainders, predicted, measured) &
        bind(c, name="talweg_taylor_report")
      import
      type(c_ptr), value :: handle
      integer(c_int), intent(inout) :: count
      type(c_ptr), intent(inout) :: steps, remainders
      real(c_double), intent(out), optional :: predicted, measured
    end function

    integer(c_int) function c_method_name(number, name) bind(c, name="talweg_method_name")
      import
      integer(c_int), value :: number
      type(c_ptr), intent(inout) :: name
    end function

    integer(c_int) function c_state_name(options, number, name) bind(c, name="talweg_state_name")
      import
      character(kind=c_char), intent(in) :: options(*)
      integer(c_int), value :: number
      type(c_ptr), intent(inout) :: name
    end function

    integer(c_int) function c_option_reference(text) bind(c, name="talweg_option_reference")
      import
      type(c_ptr), intent(inout) :: text
    end function

    type(c_ptr) function c_ending_name(ending) bind(c, name="talweg_ending_name")
      import
      integer(c_int), value :: ending
    end function

    type(c_ptr) function c_cause_name(cause) bind(c, name="talweg_cause_name")
      import
      integer(c_int), value :: cause
    end function
  end interface

contains

  subroutine estimate_memory(self, state_bytes, scratch_bytes, stat)
    class(optimizer_queries), intent(in) :: self
    integer(c_int64_t), intent(out), optional :: state_bytes, scratch_bytes
    integer, intent(out), optional :: stat

    call finish(c_estimate_memory(self%handle, state_bytes, scratch_bytes), stat)
  end subroutine

  integer(c_int64_t) function state_bytes(self, stat)
    class(optimizer_queries), intent(in) :: self
    integer, intent(out), optional :: stat

    state_bytes = 0
    call finish(c_state_bytes(self%handle, state_bytes), stat)
  end function

  function parameter_name(self, number, stat) result(name)
    class(optimizer_queries), intent(in) :: self
    integer, intent(in) :: number
    integer, intent(out), optional :: stat
    character(:), allocatable :: name
    type(c_ptr) :: address

    address = c_null_ptr
    call finish(c_parameter_name(self%handle, number - 1, address), stat)
    name = from_c(address)
  end function

  function resolved_options(self, stat) result(text)
    class(optimizer_queries), intent(in) :: self
    integer, intent(out), optional :: stat
    character(:), allocatable :: text
    type(c_ptr) :: address

    address = c_null_ptr
    call finish(c_resolved_options(self%handle, address), stat)
    text = from_c(address)
  end function

  !> `fallback` is empty unless all ranks should have written and could not. It then says why.
  subroutine last_save(self, writers, fallback, stat)
    class(optimizer_queries), intent(in) :: self
    integer(c_int), intent(out), optional :: writers
    character(:), intent(out), allocatable, optional :: fallback
    integer, intent(out), optional :: stat
    type(c_ptr) :: address

    address = c_null_ptr
    call finish(c_last_save(self%handle, writers, address), stat)
    if (present(fallback)) fallback = from_c(address)
  end subroutine

  subroutine taylor_report(self, steps, remainders, predicted_slope, measured_slope, stat)
    class(optimizer_queries), intent(in) :: self
    real(c_double), intent(out), allocatable :: steps(:), remainders(:)
    real(c_double), intent(out), optional :: predicted_slope, measured_slope
    integer, intent(out), optional :: stat
    integer(c_int) :: count
    type(c_ptr) :: steps_at, remainders_at
    real(c_double), pointer :: numbers(:)

    count = 0
    steps_at = c_null_ptr
    remainders_at = c_null_ptr
    call finish(c_taylor_report(self%handle, count, steps_at, remainders_at, predicted_slope, &
                                measured_slope), stat)
    allocate (steps(count), remainders(count))
    if (count == 0) return
    call c_f_pointer(steps_at, numbers, [count])
    steps(:) = numbers
    call c_f_pointer(remainders_at, numbers, [count])
    remainders(:) = numbers
  end subroutine

  !> The name of the method with that number, from 1. It is empty past the last.
  function talweg_method_name(number, stat) result(name)
    integer, intent(in) :: number
    integer, intent(out), optional :: stat
    character(:), allocatable :: name
    type(c_ptr) :: address

    address = c_null_ptr
    call finish(c_method_name(number - 1, address), stat)
    name = from_c(address)
  end function

  !> The name of a state array that talweg_update needs with these options, by its number, from 1.
  !> It is empty past the last.
  function talweg_state_name(options, number, stat) result(name)
    character(*), intent(in) :: options
    integer, intent(in) :: number
    integer, intent(out), optional :: stat
    character(:), allocatable :: name
    type(c_ptr) :: address

    address = c_null_ptr
    call finish(c_state_name(c_text(options), number - 1, address), stat)
    name = from_c(address)
  end function

  !> Every option with its default, range and meaning, as Markdown.
  function talweg_option_reference(stat) result(text)
    integer, intent(out), optional :: stat
    character(:), allocatable :: text
    type(c_ptr) :: address

    address = c_null_ptr
    call finish(c_option_reference(address), stat)
    text = from_c(address)
  end function

  !> The name of one of the constants talweg_ending_*.
  function talweg_ending_name(ending) result(name)
    integer, intent(in) :: ending
    character(:), allocatable :: name

    name = from_c(c_ending_name(ending))
  end function

  !> The name of one of the constants talweg_cause_*.
  function talweg_cause_name(cause) result(name)
    integer, intent(in) :: cause
    character(:), allocatable :: name

    name = from_c(c_cause_name(cause))
  end function
end module talweg_queries
