!> The caller's functions, which steps and the Taylor test call.
module talweg_callbacks
  use talweg_c_api
  use talweg_support
  implicit none
  private
  public :: talweg_product, talweg_loss, talweg_multiply, callback, call_loss, call_multiply
  public :: wrap_product, talweg_fill_residuals, call_fill

  !> The input and output arrays of one curvature or preconditioner product, by parameter name.
  type :: talweg_product
    private
    type(c_ptr) :: handle
    logical :: reversed
  contains
    procedure :: get => get_direction !< reads the direction that is to be multiplied
    procedure :: put => put_result !< stores the result of the product
  end type

  abstract interface
    !> Returns this rank's objective at the parameters' current values.
    real(c_double) function talweg_loss()
      import
    end function

    !> Fills this rank's residuals at the parameters' current values.
    subroutine talweg_fill_residuals()
    end subroutine

    !> Computes a product. For each parameter, it must `get` the direction and `put` the result.
    subroutine talweg_multiply(arrays)
      import
      type(talweg_product), intent(in) :: arrays
    end subroutine
  end interface

  !> The caller's procedures. C passes a pointer to this back as the context of a callback.
  type :: callback
    procedure(talweg_loss), pointer, nopass :: loss => null()
    procedure(talweg_multiply), pointer, nopass :: multiply => null()
    procedure(talweg_fill_residuals), pointer, nopass :: fill => null()
    logical :: reversed = .false.
  end type

contains

  type(talweg_product) function wrap_product(handle, reversed)
    type(c_ptr), intent(in) :: handle
    logical, intent(in) :: reversed

    wrap_product = talweg_product(handle, reversed)
  end function

  integer(c_int) function call_loss(context, loss) bind(c, name="")
    type(c_ptr), value :: context
    real(c_double), intent(out) :: loss
    type(callback), pointer :: own

    call c_f_pointer(context, own)
    loss = own%loss()
    call_loss = 0
  end function

  integer(c_int) function call_fill(context) bind(c, name="")
    type(c_ptr), value :: context
    type(callback), pointer :: own

    call c_f_pointer(context, own)
    call own%fill()
    call_fill = 0
  end function

  integer(c_int) function call_multiply(context, handle) bind(c, name="")
    type(c_ptr), value :: context, handle
    type(callback), pointer :: own

    call c_f_pointer(context, own)
    call own%multiply(talweg_product(handle, own%reversed))
    call_multiply = 0
  end function

  !> Copies a parameter's direction into a host array of its shape and type.
  subroutine get_direction(self, name, array, stat)
    class(talweg_product), intent(in) :: self
    character(*), intent(in) :: name
    type(*), intent(inout), target :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: own, theirs
    integer(c_int) :: code

    code = c_describe_product(self%handle, c_text(name), c_loc(theirs), c_null_ptr)
    if (code == 0) code = c_copy(c_text(), address_of(array, self%reversed, own), c_loc(theirs))
    call finish(code, stat)
  end subroutine

  !> Copies a parameter's result from a host array of its shape and type.
  subroutine put_result(self, name, array, stat)
    class(talweg_product), intent(in) :: self
    character(*), intent(in) :: name
    type(*), intent(in), target :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: own, theirs
    integer(c_int) :: code

    code = c_describe_product(self%handle, c_text(name), c_null_ptr, c_loc(theirs))
    if (code == 0) code = c_copy(c_text(), c_loc(theirs), address_of(array, self%reversed, own))
    call finish(code, stat)
  end subroutine
end module talweg_callbacks
