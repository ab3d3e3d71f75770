!> The Fortran form of talweg::Network, whose C++ header says what each call does.
module talweg_networks
  use, intrinsic :: ieee_arithmetic, only: ieee_quiet_nan, ieee_value
  use, intrinsic :: iso_c_binding
  use talweg_arrays
  use talweg_support
  implicit none
  private

  !> A handle to a network. Arrays are (points, features), or with `reverse_axes` (features, points).
  type, public :: talweg_network
    type(c_ptr) :: handle = c_null_ptr !< for calls of the C API
    logical, private :: reversed = .false.
  contains
    procedure :: create !< makes a network of those widths, with the options in docs/options.md
    procedure :: destroy !< ends the network; an optimizer keeps its weights
    procedure :: standardize !< measures the units of the inputs and the targets; collective
    procedure :: predict !< fills the outputs
    procedure :: differentiate !< fills (points, terms, outputs) with values and derivatives
    procedure :: loss => mean_loss !< returns the mean loss of some points
    procedure :: backpropagate !< returns the loss, and gives the optimizer what its step wants
    procedure :: backpropagate_residuals !< the same, for residuals of your own
    procedure :: backward !< fills the gradients from the cotangents of your own objective
    procedure :: network_array !< says where an array of weights and its gradient are
    procedure :: export_weights !< copies one array for PyTorch's nn.Sequential
    procedure :: import_weights !< takes all arrays of such a Sequential
  end type

  interface
    integer(c_int) function c_network_create(count, widths, options, out) &
        bind(c, name="talweg_network_create")
      import
      integer(c_int), value :: count
      integer(c_int64_t), intent(in) :: widths(*)
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(out) :: out
    end function

    subroutine c_network_destroy(handle) bind(c, name="talweg_network_destroy")
      import
      type(c_ptr), value :: handle
    end subroutine

    integer(c_int) function c_standardize(handle, inputs, targets, is_done) &
        bind(c, name="talweg_standardize")
      import
      type(c_ptr), value :: handle, inputs, targets
      integer(c_int), intent(inout) :: is_done
    end function

    integer(c_int) function c_differentiate(handle, inputs, wanted, results) &
        bind(c, name="talweg_differentiate")
      import
      type(c_ptr), value :: handle, inputs, results
      character(kind=c_char), intent(in) :: wanted(*)
    end function

    integer(c_int) function c_network_loss(handle, inputs, targets, loss) &
        bind(c, name="talweg_network_loss")
      import
      type(c_ptr), value :: handle, inputs, targets
      real(c_double), intent(inout) :: loss
    end function

    integer(c_int) function c_backpropagate(handle, inputs, wanted, targets, term, all_points, loss) &
        bind(c, name="talweg_backpropagate_terms")
      import
      type(c_ptr), value :: handle, inputs, targets
      character(kind=c_char), intent(in) :: wanted(*)
      integer(c_int), value :: term
      integer(c_int64_t), value :: all_points
      real(c_double), intent(inout) :: loss
    end function

    integer(c_int) function c_backpropagate_residuals(handle, inputs, wanted, residuals, slopes, &
                                                      term, all_points, loss) &
        bind(c, name="talweg_backpropagate_residuals")
      import
      type(c_ptr), value :: handle, inputs, residuals, slopes
      character(kind=c_char), intent(in) :: wanted(*)
      integer(c_int), value :: term
      integer(c_int64_t), value :: all_points
      real(c_double), intent(inout) :: loss
    end function

    integer(c_int) function c_backward(handle, inputs, wanted, cotangents, input_cotangents, add) &
        bind(c, name="talweg_backward")
      import
      type(c_ptr), value :: handle, inputs, cotangents, input_cotangents
      character(kind=c_char), intent(in) :: wanted(*)
      integer(c_int), value :: add
    end function

    integer(c_int) function c_network_array(handle, name, weights, gradient) &
        bind(c, name="talweg_network_array")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      type(c_array), intent(inout) :: weights, gradient
    end function

    integer(c_int) function c_export_weights(handle, name, values) &
        bind(c, name="talweg_export_weights")
      import
      type(c_ptr), value :: handle, values
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_import_weights(handle, count, names, arrays) &
        bind(c, name="talweg_import_weights")
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: count
      type(c_ptr), intent(in) :: names(*)
      type(c_array), intent(in) :: arrays(*)
    end function
  end interface

contains

  subroutine create(self, widths, options, reverse_axes, stat)
    class(talweg_network), intent(inout) :: self
    integer, intent(in) :: widths(:)
    character(*), intent(in), optional :: options
    logical, intent(in), optional :: reverse_axes
    integer, intent(out), optional :: stat

    call self%destroy()
    self%reversed = is_set(reverse_axes)
    call finish(c_network_create(size(widths), int(widths, c_int64_t), c_text(options), &
                                 self%handle), stat)
  end subroutine

  subroutine destroy(self)
    class(talweg_network), intent(inout) :: self

    call c_network_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  !> `is_done` is false if the network has been standardized or trained before, and stays as it is.
  subroutine standardize(self, inputs, targets, is_done, stat)
    class(talweg_network), intent(in) :: self
    type(*), intent(in), target :: inputs(..)
    type(*), intent(in), optional, target :: targets(..)
    logical, intent(out), optional :: is_done
    integer, intent(out), optional :: stat
    type(described), target :: rooms(2)
    integer(c_int) :: own

    own = 0
    call finish(c_standardize(self%handle, address_of(inputs, self%reversed, rooms(1)), &
                              address_of(targets, self%reversed, rooms(2)), own), stat)
    if (present(is_done)) is_done = own /= 0
  end subroutine

  subroutine predict(self, inputs, outputs, stat)
    class(talweg_network), intent(in) :: self
    type(*), intent(in), target :: inputs(..)
    type(*), intent(inout), target :: outputs(..)
    integer, intent(out), optional :: stat

    call self%differentiate(inputs, "value", outputs, stat)
  end subroutine

  !> In `wanted`, inputs count from 0, as in "value d0 d0d0+d1d1".
  subroutine differentiate(self, inputs, wanted, results, stat)
    class(talweg_network), intent(in) :: self
    type(*), intent(in), target :: inputs(..)
    character(*), intent(in) :: wanted
    type(*), intent(inout), target :: results(..)
    integer, intent(out), optional :: stat
    type(described), target :: rooms(2)

    call finish(c_differentiate(self%handle, address_of(inputs, self%reversed, rooms(1)), &
                                c_text(wanted), address_of(results, self%reversed, rooms(2))), stat)
  end subroutine

  real(c_double) function mean_loss(self, inputs, targets, stat) result(loss)
    class(talweg_network), intent(in) :: self
    type(*), intent(in), target :: inputs(..), targets(..)
    integer, intent(out), optional :: stat
    type(described), target :: rooms(2)

    loss = ieee_value(loss, ieee_quiet_nan)
    call finish(c_network_loss(self%handle, address_of(inputs, self%reversed, rooms(1)), &
                               address_of(targets, self%reversed, rooms(2)), loss), stat)
  end function

  !> Without `wanted`, the targets are those of the outputs.
  real(c_double) function backpropagate(self, inputs, targets, wanted, term, all_points, stat) &
      result(loss)
    class(talweg_network), intent(in) :: self
    type(*), intent(in), target :: inputs(..), targets(..)
    character(*), intent(in), optional :: wanted
    integer, intent(in), optional :: term, all_points
    integer, intent(out), optional :: stat
    type(described), target :: rooms(2)

    loss = ieee_value(loss, ieee_quiet_nan)
    call finish(c_backpropagate(self%handle, address_of(inputs, self%reversed, rooms(1)), &
                                terms_in(wanted), address_of(targets, self%reversed, rooms(2)), &
                                or_zero(term), int(or_zero(all_points), c_int64_t), loss), stat)
  end function

  real(c_double) function backpropagate_residuals(self, inputs, wanted, residuals, slopes, term, &
                                                  all_points, stat) result(loss)
    class(talweg_network), intent(in) :: self
    type(*), intent(in), target :: inputs(..), residuals(..), slopes(..)
    character(*), intent(in) :: wanted
    integer, intent(in), optional :: term, all_points
    integer, intent(out), optional :: stat
    type(described), target :: rooms(3)

    loss = ieee_value(loss, ieee_quiet_nan)
    call finish(c_backpropagate_residuals( &
                self%handle, address_of(inputs, self%reversed, rooms(1)), c_text(wanted), &
                address_of(residuals, self%reversed, rooms(2)), &
                address_of(slopes, self%reversed, rooms(3)), or_zero(term), &
                int(or_zero(all_points), c_int64_t), loss), stat)
  end function

  !> Without `wanted`, the cotangents are those of the outputs.
  subroutine backward(self, inputs, cotangents, input_cotangents, add, wanted, stat)
    class(talweg_network), intent(in) :: self
    type(*), intent(in), target :: inputs(..), cotangents(..)
    type(*), intent(inout), optional, target :: input_cotangents(..)
    logical, intent(in), optional :: add
    character(*), intent(in), optional :: wanted
    integer, intent(out), optional :: stat
    type(described), target :: rooms(3)

    call finish(c_backward(self%handle, address_of(inputs, self%reversed, rooms(1)), &
                           terms_in(wanted), address_of(cotangents, self%reversed, rooms(2)), &
                           address_of(input_cotangents, self%reversed, rooms(3)), &
                           merge(1, 0, is_set(add))), stat)
  end subroutine

  !> For c_f_pointer, which sees a weight as (inputs, outputs).
  subroutine network_array(self, name, weights, gradient, stat)
    class(talweg_network), intent(in) :: self
    character(*), intent(in) :: name
    type(c_ptr), intent(out), optional :: weights, gradient
    integer, intent(out), optional :: stat
    type(c_array) :: arrays(2)

    arrays = c_array(c_null_ptr, 0, 0, c_null_ptr, c_null_ptr)
    call finish(c_network_array(self%handle, c_text(name), arrays(1), arrays(2)), stat)
    if (present(weights)) weights = arrays(1)%first
    if (present(gradient)) gradient = arrays(2)%first
  end subroutine

  !> A weight is (outputs, inputs), or with `reverse_axes` (inputs, outputs).
  subroutine export_weights(self, name, values, stat)
    class(talweg_network), intent(in) :: self
    character(*), intent(in) :: name
    type(*), intent(inout), target :: values(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_export_weights(self%handle, c_text(name), &
                                 address_of(values, self%reversed, room)), stat)
  end subroutine

  !> Takes a list such as [talweg_array_of(w, "0.weight"), talweg_array_of(b, "0.bias")].
  subroutine import_weights(self, arrays, stat)
    class(talweg_network), intent(in) :: self
    type(talweg_array), intent(in), target :: arrays(:)
    integer, intent(out), optional :: stat
    type(c_list) :: list

    call list_for_c(arrays, list)
    call finish(c_import_weights(self%handle, size(arrays), list%names, list%arrays), stat)
  end subroutine

  function terms_in(wanted) result(text)
    character(*), intent(in), optional :: wanted
    character(:, kind=c_char), allocatable :: text

    text = c_text("value")
    if (present(wanted)) text = c_text(wanted)
  end function

  integer(c_int) function or_zero(number)
    integer, intent(in), optional :: number

    or_zero = 0
    if (present(number)) or_zero = number
  end function
end module talweg_networks
