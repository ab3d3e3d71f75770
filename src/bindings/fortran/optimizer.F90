#include <talweg/config.h>

!> The Fortran form of talweg::Optimizer, whose C++ header says what each call does.
module talweg_optimizers
  use, intrinsic :: ieee_arithmetic, only: ieee_positive_inf, ieee_value
#ifdef TALWEG_ENABLE_MPI
  use mpi_f08, only: MPI_Comm, MPI_COMM_SELF
#endif
  use talweg_c_api
  use talweg_callbacks
  use talweg_networks, only: talweg_network
  use talweg_parts
  use talweg_rounds, only: optimizer_rounds
  use talweg_support
  implicit none
  private

  !> The status of a step. talweg_stopped means that the run has ended without converging.
  integer, parameter, public :: talweg_running = 0, talweg_converged = 1, talweg_stopped = 2

  !> What a solver asks the caller to supply to the next step.
  integer, parameter, public :: talweg_request_none = 0, talweg_request_evaluation = 1, &
                                talweg_request_objective = 2, talweg_request_product = 3, &
                                talweg_request_preconditioner = 4, talweg_request_residuals = 5, &
                                talweg_request_values = 6, talweg_request_differences = 7

  !> Why a solver has ended, as talweg::Ending.
  integer, parameter, public :: &
    talweg_ending_none = 0, talweg_ending_gradient_tolerance = 1, &
    talweg_ending_objective_tolerance = 2, talweg_ending_max_evaluations = 3, &
    talweg_ending_no_progress = 4, talweg_ending_failed_start = 5, &
    talweg_ending_step_tolerance = 6, talweg_ending_rounding = 7, &
    talweg_ending_gradient_share = 8, talweg_ending_objective_share = 9, &
    talweg_ending_unbounded = 10, talweg_ending_objective_changed = 11, &
    talweg_ending_infeasible = 12, talweg_ending_optimality_tolerance = 13, &
    talweg_ending_target_misfit = 14

  !> The likely cause of talweg_ending_no_progress, as talweg::Cause.
  integer, parameter, public :: &
    talweg_cause_none = 0, talweg_cause_wrong_gradient = 1, talweg_cause_failed_evaluations = 2, &
    talweg_cause_rough_objective = 3, talweg_cause_rounding = 4, &
    talweg_cause_tolerance_too_small = 5, talweg_cause_no_effect = 6

  !> The verdict of a Taylor test.
  integer, parameter, public :: talweg_taylor_failed = 0, talweg_taylor_passed = 1, &
                                talweg_taylor_inconclusive = 2

  !> A handle to an optimizer. A copy refers to the same optimizer, and only `destroy` frees it.
  type, public, extends(optimizer_rounds) :: talweg_optimizer
    logical, private :: reversed = .false.
    type(callback), pointer, private :: callbacks(:) => null()
  contains
    procedure, private :: create_on_handles, add_32, add_64, rebind_32, rebind_64
    procedure, private :: save_file, save_group, load_file, load_group
    procedure, private :: extra_32, extra_64, extra_integer_32, extra_integer_64
    procedure, private :: residuals_32, residuals_64, jacobian_32, jacobian_64
    procedure, private :: row_weights_32, row_weights_64, constraint_gradient_32, constraint_gradient_64
    generic :: create => create_on_handles !< creates the optimizer; collective
#ifdef TALWEG_ENABLE_MPI
    procedure, private :: create_on_f08
    generic :: create => create_on_f08 !< also accepts the communicator type of mpi_f08
#endif
    generic :: add => add_32, add_64 !< registers an array, and its gradient if it has one
    generic :: rebind => rebind_32, rebind_64 !< moves a parameter to other arrays
    !> Registers an array of yours to be saved and loaded with each checkpoint.
    generic :: add_extra => extra_32, extra_64, extra_integer_32, extra_integer_64, &
      part_32, part_64, part_integer_32, part_integer_64
    procedure, private :: part_32, part_64, part_integer_32, part_integer_64
    generic :: save => save_file, save_group !< saves to a path or an HDF5 group; collective
    generic :: load => load_file, load_group !< loads what `save` wrote; collective
    procedure :: destroy !< ends the optimizer, without waiting for other ranks
    procedure :: options => change_options !< changes options, given as key=value words
    procedure :: set !< changes one numeric option
    procedure :: get !< reads one numeric option
    procedure :: step_count !< counts a parameter's updates, or the optimizer's steps
    procedure :: bounds !< sets one interval for all entries of a parameter
    procedure :: bound_arrays !< sets an interval for each entry
    procedure :: weights !< sets the diagonal of a solver's inner product
    procedure :: scale => scale_array !< sets a typical size for each entry; for a single size, `set` "scale"
    procedure :: logarithms !< makes a solver work on the logarithm of each entry whose flag is not 0
    procedure :: prior !< gives each entry of a fit a mean and a deviation
    procedure :: gradient_present !< says whether this rank has a parameter's gradient, from now on
    procedure :: donate_gradient !< lets steps overwrite a gradient
    procedure :: gradient_ready !< lets a gradient's reduction start
    procedure :: sample_weight !< sets this rank's weight in the mean of the gradients
    procedure :: step !< takes one step; collective
    procedure :: report !< reads one field of the last step's report
    procedure :: ending !< returns why the last step ended the run
    procedure :: cause !< returns the likely cause of a run without progress
    procedure :: report_text !< describes the run's ending in words, with the likely cause
    procedure :: restore_best !< goes back to a solver's last accepted point; collective
    procedure :: restart !< forgets all state, and may change the method
    procedure :: load_parameters !< loads only the parameters' values; collective
    procedure :: io_hints !< takes an MPI_Info's integer handle, for later saves
    procedure :: parameter_array !< says where a parameter's array is
    procedure :: add_network !< adds a network's weights, and has it serve this optimizer
    procedure :: add_layer !< makes a K-FAC layer of a weight and a bias
    procedure :: wants_statistics !< whether the next step needs `record`
    procedure :: record !< adds examples to a layer's statistics
    procedure :: loss_function !< gives K-FAC the loss at trial points
    procedure :: curvature_product !< gives Newton or K-FAC products with the curvature
    procedure :: preconditioner !< gives a solver a guess at the inverse Hessian
    procedure :: request !< returns what the caller must supply to the next step
    procedure :: request_arrays !< returns the arrays of the requested product
    procedure :: taylor_test !< checks the gradients; collective
    procedure :: add_constraint !< adds lower <= c(x) <= upper; an absent limit is infinite
    procedure :: constraint_bounds !< changes a constraint's limits
    !> Binds the array of a constraint's derivatives by a parameter.
    generic :: constraint_gradient => constraint_gradient_32, constraint_gradient_64
    procedure :: constraint_value !< gives this rank's value of a constraint, before each step
    procedure :: constraint_coefficients !< makes a constraint linear, and copies its coefficients
    procedure :: constraint_report !< reads what the last step has reported of a constraint
    generic :: residuals => residuals_32, residuals_64 !< binds this rank's residuals
    generic :: jacobian => jacobian_32, jacobian_64 !< binds their derivatives by a parameter
    generic :: row_weights => row_weights_32, row_weights_64 !< binds a weight for each row
    procedure :: wants_derivatives !< whether the next step reads gradients or the Jacobian
    procedure :: add_rows !< adds the rows that are now bound to this evaluation, as one chunk
    procedure :: standard_errors !< of one parameter of a fit; collective
    procedure :: covariance !< of all entries of a fit; collective
    procedure :: uncertainty_text !< says which entries the data do not determine; collective
    procedure :: check_jacobian !< compares the Jacobian with differences; collective
  end type

contains

  !> Creates an optimizer on this process alone, or on the ranks of `comm`. With `ensemble`, the
  !> ranks form a grid of ensemble members (such as shots) by subdomains.
  !> With `reverse_axes`, Talweg sees a(i, j) as C's a[j][i] in every call.
  subroutine create_on_handles(self, options, comm, ensemble, reverse_axes, stat)
    class(talweg_optimizer), intent(inout) :: self
    character(*), intent(in) :: options
    integer, intent(in), optional :: comm, ensemble
    logical, intent(in), optional :: reverse_axes
    integer, intent(out), optional :: stat
    integer(c_int) :: code

    call self%destroy()
    self%reversed = .false.
    if (present(reverse_axes)) self%reversed = reverse_axes
    allocate (self%callbacks(3))
    self%callbacks%reversed = self%reversed
    if (present(comm) .and. present(ensemble)) then
      code = c_create_ensemble(c_text(options), comm, ensemble, self%handle)
    else if (present(comm)) then
      code = c_create_mpi(c_text(options), comm, self%handle)
#ifdef TALWEG_ENABLE_MPI
    else if (present(ensemble)) then ! refused if it has other ranks than this one
      code = c_create_ensemble(c_text(options), MPI_COMM_SELF%MPI_VAL, ensemble, self%handle)
#endif
    else
      code = c_create(c_text(options), self%handle)
    end if
    call finish(code, stat)
  end subroutine

#ifdef TALWEG_ENABLE_MPI
  subroutine create_on_f08(self, options, comm, ensemble, reverse_axes, stat)
    class(talweg_optimizer), intent(inout) :: self
    character(*), intent(in) :: options
    type(MPI_Comm), intent(in) :: comm
    type(MPI_Comm), intent(in), optional :: ensemble
    logical, intent(in), optional :: reverse_axes
    integer, intent(out), optional :: stat

    if (present(ensemble)) then
      call create_on_handles(self, options, comm%MPI_VAL, ensemble%MPI_VAL, reverse_axes, stat)
    else
      call create_on_handles(self, options, comm%MPI_VAL, reverse_axes=reverse_axes, stat=stat)
    end if
  end subroutine
#endif

  subroutine destroy(self)
    class(talweg_optimizer), intent(inout) :: self

    call c_destroy(self%handle)
    self%handle = c_null_ptr
    if (associated(self%callbacks)) deallocate (self%callbacks)
  end subroutine

  !> The dummy arguments are pointers so that the compiler insists on TARGET, and passes no copy.
  subroutine add_32(self, name, values, gradient, part, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    real(c_float), intent(in), pointer :: values(..)
    real(c_float), intent(in), optional, pointer :: gradient(..)
    type(talweg_part), intent(in), optional, target :: part
    integer, intent(out), optional :: stat
    type(described), target :: room
    type(c_ptr) :: gradient_at

    gradient_at = c_null_ptr
    if (present(gradient)) gradient_at = address_of_target(gradient, self%reversed, room)
    call add_any(self, name, values, gradient_at, part, stat)
  end subroutine

  subroutine add_64(self, name, values, gradient, part, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), intent(in), pointer :: values(..)
    real(c_double), intent(in), optional, pointer :: gradient(..)
    type(talweg_part), intent(in), optional, target :: part
    integer, intent(out), optional :: stat
    type(described), target :: room
    type(c_ptr) :: gradient_at

    gradient_at = c_null_ptr
    if (present(gradient)) gradient_at = address_of_target(gradient, self%reversed, room)
    call add_any(self, name, values, gradient_at, part, stat)
  end subroutine

  subroutine add_any(self, name, values, gradient_at, part, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    type(*), intent(in), target :: values(..)
    type(c_ptr), intent(in) :: gradient_at
    type(talweg_part), intent(in), optional, target :: part
    integer, intent(out), optional :: stat
    type(described), target :: x
    type(part_room), target :: room
    type(c_ptr) :: x_at

    x_at = address_of_target(values, self%reversed, x)
    call finish(c_add_array(self%handle, c_text(name), x_at, gradient_at, &
                            address_of_part(part, x, self%reversed, room)), stat)
  end subroutine

  subroutine rebind_32(self, name, values, gradient, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    real(c_float), intent(in), pointer :: values(..), gradient(..)
    integer, intent(out), optional :: stat
    type(described), target :: rooms(2)

    call finish(c_rebind_array(self%handle, c_text(name), &
                address_of_target(values, self%reversed, rooms(1)), &
                address_of_target(gradient, self%reversed, rooms(2))), stat)
  end subroutine

  subroutine rebind_64(self, name, values, gradient, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), intent(in), pointer :: values(..), gradient(..)
    integer, intent(out), optional :: stat
    type(described), target :: rooms(2)

    call finish(c_rebind_array(self%handle, c_text(name), &
                address_of_target(values, self%reversed, rooms(1)), &
                address_of_target(gradient, self%reversed, rooms(2))), stat)
  end subroutine

  !> Gives the address of the first element. The strides count elements.
  subroutine parameter_array(self, name, address, extents, strides, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    type(c_ptr), intent(out) :: address
    integer(c_int64_t), intent(out), allocatable :: extents(:), strides(:)
    integer, intent(out), optional :: stat
    type(c_array), target :: array

    array = c_array(c_null_ptr, 0, 0, c_null_ptr, c_null_ptr)
    call finish(c_parameter_array(self%handle, c_text(name), c_loc(array)), stat)
    address = array%first
    call along_axes(array%shape_at, array%ndim, self%reversed, extents)
    call along_axes(array%strides_at, array%ndim, self%reversed, strides)
  end subroutine

  subroutine io_hints(self, info, stat)
    class(talweg_optimizer), intent(in) :: self
    integer, intent(in) :: info
    integer, intent(out), optional :: stat

    call finish(c_set_io_hints(self%handle, info), stat)
  end subroutine

  !> Sets one interval for all entries. An absent end is unbounded.
  subroutine bounds(self, name, lower, upper, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), intent(in), optional :: lower, upper
    integer, intent(out), optional :: stat
    real(c_double) :: ends(2)

    ends = interval(lower, upper)
    call finish(c_set_scalar_bounds(self%handle, c_text(name), ends(1), ends(2)), stat)
  end subroutine

  !> An absent end is infinite.
  function interval(lower, upper) result(ends)
    real(c_double), intent(in), optional :: lower, upper
    real(c_double) :: ends(2)

    ends = [-1, 1]*ieee_value(1.0_c_double, ieee_positive_inf)
    if (present(lower)) ends(1) = lower
    if (present(upper)) ends(2) = upper
  end function

  !> Sets bounds for each entry. The arrays have the parameter's shape and type, and are copied.
  subroutine bound_arrays(self, name, lower, upper, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    type(*), intent(in), optional, target :: lower(..), upper(..)
    integer, intent(out), optional :: stat
    type(described), target :: rooms(2)

    call finish(c_set_bounds_array(self%handle, c_text(name), &
                address_of(lower, self%reversed, rooms(1)), &
                address_of(upper, self%reversed, rooms(2))), stat)
  end subroutine

  !> Sets the diagonal of the inner product. The array has the parameter's shape and type, and is
  !> copied.
  subroutine weights(self, name, array, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    type(*), intent(in), optional, target :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_set_weights_array(self%handle, c_text(name), &
                                    address_of(array, self%reversed, room)), stat)
  end subroutine

  subroutine logarithms(self, name, flags, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    type(*), intent(in), optional, target :: flags(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_set_logarithms_array(self%handle, c_text(name), &
                                       address_of(flags, self%reversed, room)), stat)
  end subroutine

  subroutine prior(self, name, mean, deviation, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    type(*), intent(in), optional, target :: mean(..), deviation(..)
    integer, intent(out), optional :: stat
    type(described), target :: rooms(2)

    call finish(c_set_prior_arrays(self%handle, c_text(name), &
                                   address_of(mean, self%reversed, rooms(1)), &
                                   address_of(deviation, self%reversed, rooms(2))), stat)
  end subroutine

  subroutine scale_array(self, name, array, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    type(*), intent(in), optional, target :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_set_scale_array(self%handle, c_text(name), &
                                  address_of(array, self%reversed, room)), stat)
  end subroutine

  !> change_options, set, get and step_count act on the parameter `name`, or on the optimizer if
  !> `name` is absent.
  subroutine change_options(self, options, name, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: options
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: stat

    if (present(name)) then
      call finish(c_set_options(self%handle, c_text(name), c_text(options)), stat)
    else
      call finish(c_set_options(self%handle, options=c_text(options)), stat)
    end if
  end subroutine

  subroutine set(self, key, number, name, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: key
    real(c_double), intent(in) :: number
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: stat

    if (present(name)) then
      call finish(c_set(self%handle, c_text(name), c_text(key), number), stat)
    else
      call finish(c_set(self%handle, key=c_text(key), number=number), stat)
    end if
  end subroutine

  real(c_double) function get(self, key, name, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: key
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: stat

    if (present(name)) then
      call finish(c_get(self%handle, c_text(name), c_text(key), get), stat)
    else
      call finish(c_get(self%handle, key=c_text(key), number=get), stat)
    end if
  end function

  integer(c_int64_t) function step_count(self, name, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: stat

    if (present(name)) then
      call finish(c_step_count(self%handle, c_text(name), step_count), stat)
    else
      call finish(c_step_count(self%handle, steps=step_count), stat)
    end if
  end function

  subroutine gradient_present(self, name, flag, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    logical, intent(in) :: flag
    integer, intent(out), optional :: stat

    call finish(c_set_gradient_present(self%handle, c_text(name), merge(1, 0, flag)), stat)
  end subroutine

  subroutine donate_gradient(self, name, flag, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    logical, intent(in) :: flag
    integer, intent(out), optional :: stat

    call finish(c_donate_gradient(self%handle, c_text(name), merge(1, 0, flag)), stat)
  end subroutine

  subroutine gradient_ready(self, name, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    integer, intent(out), optional :: stat

    call finish(c_gradient_ready(self%handle, c_text(name)), stat)
  end subroutine

  subroutine sample_weight(self, weight, stat)
    class(talweg_optimizer), intent(in) :: self
    real(c_double), intent(in) :: weight
    integer, intent(out), optional :: stat

    call finish(c_set_sample_weight(self%handle, weight), stat)
  end subroutine

  !> `status` is one of talweg_running, talweg_converged and talweg_stopped.
  subroutine step(self, objective, status, stat)
    class(talweg_optimizer), intent(in) :: self
    real(c_double), intent(in), optional :: objective
    integer, intent(out), optional :: status
    integer, intent(out), optional :: stat
    integer(c_int) :: own, code

    code = c_step(self%handle, objective, own)
    if (present(status)) status = merge(own, talweg_stopped, code == 0)
    call finish(code, stat)
  end subroutine

  !> A field of the last step's report, named as in talweg/report.hpp.
  real(c_double) function report(self, field, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: field
    integer, intent(out), optional :: stat

    call finish(c_report(self%handle, c_text(field), report), stat)
  end function

  !> Returns one of the constants talweg_ending_*.
  integer(c_int) function ending(self, stat)
    class(talweg_optimizer), intent(in) :: self
    integer, intent(out), optional :: stat

    ending = talweg_ending_none
    call finish(c_ending(self%handle, ending), stat)
  end function

  !> Returns one of the constants talweg_cause_*.
  integer(c_int) function cause(self, stat)
    class(talweg_optimizer), intent(in) :: self
    integer, intent(out), optional :: stat

    cause = talweg_cause_none
    call finish(c_cause(self%handle, cause), stat)
  end function

  function report_text(self, stat) result(text)
    class(talweg_optimizer), intent(in) :: self
    integer, intent(out), optional :: stat
    character(:), allocatable :: text
    type(c_ptr) :: address

    address = c_null_ptr
    call finish(c_report_text(self%handle, address), stat)
    text = from_c(address)
  end function

  !> Returns one of the constants talweg_request_*.
  integer(c_int) function request(self, stat)
    class(talweg_optimizer), intent(in) :: self
    integer, intent(out), optional :: stat

    request = talweg_request_none
    call finish(c_request(self%handle, request), stat)
  end function

  !> Returns the arrays of the requested product. `get` each direction and `put` each result, and
  !> then call `step` without an objective.
  type(talweg_product) function request_arrays(self, stat)
    class(talweg_optimizer), intent(in) :: self
    integer, intent(out), optional :: stat
    type(c_ptr) :: address

    address = c_null_ptr
    call finish(c_request_arrays(self%handle, address), stat)
    request_arrays = wrap_product(address, self%reversed)
  end function

  subroutine restore_best(self, stat)
    class(talweg_optimizer), intent(in) :: self
    integer, intent(out), optional :: stat

    call finish(c_restore_best(self%handle), stat)
  end subroutine

  subroutine restart(self, options, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: stat

    call finish(c_restart(self%handle, c_text(options)), stat)
  end subroutine

  subroutine save_file(self, path, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat

    call finish(c_save(self%handle, c_text(path)), stat)
  end subroutine

  subroutine save_group(self, group, stat)
    class(talweg_optimizer), intent(in) :: self
    integer(c_int64_t), intent(in) :: group
    integer, intent(out), optional :: stat

    call finish(c_save_group(self%handle, group), stat)
  end subroutine

  subroutine load_file(self, path, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat

    call finish(c_load(self%handle, c_text(path)), stat)
  end subroutine

  subroutine load_group(self, group, stat)
    class(talweg_optimizer), intent(in) :: self
    integer(c_int64_t), intent(in) :: group
    integer, intent(out), optional :: stat

    call finish(c_load_group(self%handle, group), stat)
  end subroutine

  !> A warm start: loads only the values of the named parameters, or of all if `names` is absent.
  subroutine load_parameters(self, path, names, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: path
    character(*), intent(in), optional :: names(:)
    integer, intent(out), optional :: stat
    character(kind=c_char), allocatable, target :: texts(:, :)
    type(c_ptr), allocatable, target :: starts(:)
    integer :: number, longest, k

    number = 0
    longest = 0
    if (present(names)) number = size(names)
    if (present(names)) longest = len(names)
    allocate (texts(longest + 1, number), starts(number + 1))
    do k = 1, number
      texts(:len_trim(names(k)) + 1, k) = transfer(c_text(names(k)), ["x"])
      starts(k) = c_loc(texts(1, k))
    end do
    call finish(c_load_parameters(self%handle, c_text(path), number, c_loc(starts)), stat)
  end subroutine

  !> Registers a TARGET array of yours, which `save` stores and `load` restores. It must be the same
  !> on every rank. Its axes are reversed in the file.
  subroutine extra_32(self, name, array, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    real(c_float), intent(in), pointer :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_add_extra(self%handle, c_text(name), address_of_target(array, .true., room)), stat)
  end subroutine

  subroutine extra_64(self, name, array, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), intent(in), pointer :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_add_extra(self%handle, c_text(name), address_of_target(array, .true., room)), stat)
  end subroutine

  subroutine extra_integer_32(self, name, array, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    integer(c_int32_t), intent(in), pointer :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_add_extra(self%handle, c_text(name), address_of_target(array, .true., room)), stat)
  end subroutine

  subroutine extra_integer_64(self, name, array, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    integer(c_int64_t), intent(in), pointer :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_add_extra(self%handle, c_text(name), address_of_target(array, .true., room)), stat)
  end subroutine

  !> The same for this rank's part of an array, whose axes are in the order of a parameter's.
  subroutine part_32(self, name, array, part, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    real(c_float), intent(in), pointer :: array(..)
    type(talweg_part), intent(in), target :: part
    integer, intent(out), optional :: stat

    call part_any(self, name, array, part, stat)
  end subroutine

  subroutine part_64(self, name, array, part, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), intent(in), pointer :: array(..)
    type(talweg_part), intent(in), target :: part
    integer, intent(out), optional :: stat

    call part_any(self, name, array, part, stat)
  end subroutine

  subroutine part_integer_32(self, name, array, part, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    integer(c_int32_t), intent(in), pointer :: array(..)
    type(talweg_part), intent(in), target :: part
    integer, intent(out), optional :: stat

    call part_any(self, name, array, part, stat)
  end subroutine

  subroutine part_integer_64(self, name, array, part, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    integer(c_int64_t), intent(in), pointer :: array(..)
    type(talweg_part), intent(in), target :: part
    integer, intent(out), optional :: stat

    call part_any(self, name, array, part, stat)
  end subroutine

  subroutine part_any(self, name, array, part, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    type(*), intent(in), target :: array(..)
    type(talweg_part), intent(in), target :: part
    integer, intent(out), optional :: stat
    type(described), target :: x
    type(part_room), target :: room
    type(c_ptr) :: x_at

    x_at = address_of_target(array, self%reversed, x)
    call finish(c_add_extra_part(self%handle, c_text(name), x_at, &
                                 address_of_part(part, x, self%reversed, room)), stat)
  end subroutine

  !> Declares a K-FAC layer; see docs/kfac.md.
  subroutine add_layer(self, name, weight, bias, options, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name, weight
    character(*), intent(in), optional :: bias, options
    integer, intent(out), optional :: stat

    call finish(c_add_layer(self%handle, c_text(name), c_text(weight), c_text(bias), &
                            c_text(options)), stat)
  end subroutine

  logical function wants_statistics(self, stat)
    class(talweg_optimizer), intent(in) :: self
    integer, intent(out), optional :: stat
    integer(c_int) :: wants

    wants = 0
    call finish(c_wants_statistics(self%handle, wants), stat)
    wants_statistics = wants /= 0
  end function

  subroutine record(self, layer, inputs, cotangents, pass, term, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: layer
    type(*), intent(in), optional, target :: inputs(..)
    type(*), intent(in), target :: cotangents(..)
    integer, intent(in), optional :: pass, term
    integer, intent(out), optional :: stat
    type(described), target :: rooms(2)
    integer(c_int) :: numbers(2)

    numbers = 0
    if (present(pass)) numbers(1) = pass
    if (present(term)) numbers(2) = term
    call finish(c_record(self%handle, c_text(layer), address_of(inputs, self%reversed, rooms(1)), &
                         address_of(cotangents, self%reversed, rooms(2)), numbers(1), &
                         numbers(2)), stat)
  end subroutine

  subroutine add_network(self, name, network, layer_options, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    type(talweg_network), intent(in) :: network
    character(*), intent(in), optional :: layer_options
    integer, intent(out), optional :: stat

    call finish(c_add_network(self%handle, c_text(name), network%handle, c_text(layer_options)), stat)
  end subroutine

  subroutine loss_function(self, loss, stat)
    class(talweg_optimizer), intent(in) :: self
    procedure(talweg_loss) :: loss
    integer, intent(out), optional :: stat
    type(c_ptr) :: context

    context = c_null_ptr
    if (associated(self%callbacks)) then
      self%callbacks(1)%loss => loss
      context = c_loc(self%callbacks(1))
    end if
    call finish(c_set_loss_function(self%handle, c_funloc(call_loss), context), stat)
  end subroutine

  subroutine curvature_product(self, multiply, stat)
    class(talweg_optimizer), intent(in) :: self
    procedure(talweg_multiply) :: multiply
    integer, intent(out), optional :: stat
    type(c_ptr) :: context

    context = c_null_ptr
    if (associated(self%callbacks)) then
      self%callbacks(2)%multiply => multiply
      context = c_loc(self%callbacks(2))
    end if
    call finish(c_set_curvature_product(self%handle, c_funloc(call_multiply), context), stat)
  end subroutine

  subroutine preconditioner(self, multiply, stat)
    class(talweg_optimizer), intent(in) :: self
    procedure(talweg_multiply) :: multiply
    integer, intent(out), optional :: stat
    type(c_ptr) :: context

    context = c_null_ptr
    if (associated(self%callbacks)) then
      self%callbacks(3)%multiply => multiply
      context = c_loc(self%callbacks(3))
    end if
    call finish(c_set_preconditioner(self%handle, c_funloc(call_multiply), context), stat)
  end subroutine

  !> Checks the gradients that the arrays hold against `loss`. `text` is a table and a verdict.
  !> `slope_ratio` is the slope that the gradient predicts, divided by the objective's measured
  !> slope.
  subroutine taylor_test(self, loss, passed, text, options, stat, verdict, slope_ratio)
    class(talweg_optimizer), intent(in) :: self
    procedure(talweg_loss) :: loss
    logical, intent(out) :: passed
    character(:), intent(out), allocatable, optional :: text
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: stat
    integer(c_int), intent(out), optional :: verdict
    real(c_double), intent(out), optional :: slope_ratio
    type(callback), target :: own
    integer(c_int) :: code, has_passed
    real(c_double) :: order
    type(c_ptr) :: address

    own%loss => loss
    has_passed = 0
    address = c_null_ptr
    code = c_taylor_test(self%handle, c_funloc(call_loss), c_loc(own), c_text(options), &
                         has_passed, order)
    if (code == 0) code = c_taylor_verdict(self%handle, verdict, slope_ratio)
    if (code == 0) code = c_taylor_text(self%handle, address)
    passed = has_passed /= 0
    if (present(text)) text = from_c(address)
    call finish(code, stat)
  end subroutine

  subroutine residuals_32(self, array, stat)
    class(talweg_optimizer), intent(in) :: self
    real(c_float), intent(in), pointer :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_set_residuals(self%handle, address_of_target(array, self%reversed, room)), stat)
  end subroutine

  subroutine residuals_64(self, array, stat)
    class(talweg_optimizer), intent(in) :: self
    real(c_double), intent(in), pointer :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_set_residuals(self%handle, address_of_target(array, self%reversed, room)), stat)
  end subroutine

  subroutine row_weights_32(self, array, stat)
    class(talweg_optimizer), intent(in) :: self
    real(c_float), intent(in), pointer :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_set_row_weights(self%handle, address_of_target(array, self%reversed, room)), stat)
  end subroutine

  subroutine row_weights_64(self, array, stat)
    class(talweg_optimizer), intent(in) :: self
    real(c_double), intent(in), pointer :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_set_row_weights(self%handle, address_of_target(array, self%reversed, room)), stat)
  end subroutine

  !> The array is (rows, shape of the parameter), or with `reverse_axes` (shape of the parameter, rows).
  subroutine jacobian_32(self, name, array, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    real(c_float), intent(in), pointer :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_set_jacobian(self%handle, c_text(name), address_of_target(array, self%reversed, room)), stat)
  end subroutine

  subroutine jacobian_64(self, name, array, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), intent(in), pointer :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_set_jacobian(self%handle, c_text(name), address_of_target(array, self%reversed, room)), stat)
  end subroutine

  subroutine add_constraint(self, constraint, lower, upper, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: constraint
    real(c_double), intent(in), optional :: lower, upper
    integer, intent(out), optional :: stat
    real(c_double) :: ends(2)

    ends = interval(lower, upper)
    call finish(c_add_constraint(self%handle, c_text(constraint), ends(1), ends(2)), stat)
  end subroutine

  subroutine constraint_bounds(self, constraint, lower, upper, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: constraint
    real(c_double), intent(in), optional :: lower, upper
    integer, intent(out), optional :: stat
    real(c_double) :: ends(2)

    ends = interval(lower, upper)
    call finish(c_set_constraint_bounds(self%handle, c_text(constraint), ends(1), ends(2)), stat)
  end subroutine

  subroutine constraint_gradient_32(self, constraint, name, array, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: constraint, name
    real(c_float), intent(in), pointer :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_set_constraint_gradient(self%handle, c_text(constraint), c_text(name), &
                address_of_target(array, self%reversed, room)), stat)
  end subroutine

  subroutine constraint_gradient_64(self, constraint, name, array, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: constraint, name
    real(c_double), intent(in), pointer :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_set_constraint_gradient(self%handle, c_text(constraint), c_text(name), &
                address_of_target(array, self%reversed, room)), stat)
  end subroutine

  subroutine constraint_coefficients(self, constraint, name, array, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: constraint, name
    type(*), intent(in), target :: array(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_set_constraint_coefficients(self%handle, c_text(constraint), c_text(name), &
                address_of(array, self%reversed, room)), stat)
  end subroutine

  subroutine constraint_value(self, constraint, value, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: constraint
    real(c_double), intent(in) :: value
    integer, intent(out), optional :: stat

    call finish(c_set_constraint_value(self%handle, c_text(constraint), value), stat)
  end subroutine

  subroutine constraint_report(self, constraint, value, multiplier, violation, stat, is_met)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: constraint
    real(c_double), intent(out), optional :: value, multiplier, violation
    integer, intent(out), optional :: stat
    logical, intent(out), optional :: is_met
    integer(c_int) :: code, met

    met = 0
    code = c_constraint_report(self%handle, c_text(constraint), value, multiplier, violation)
    if (code == 0) code = c_constraint_is_met(self%handle, c_text(constraint), met)
    if (present(is_met)) is_met = met /= 0
    call finish(code, stat)
  end subroutine

  logical function wants_derivatives(self, stat)
    class(talweg_optimizer), intent(in) :: self
    integer, intent(out), optional :: stat
    integer(c_int) :: wants

    wants = 1
    call finish(c_wants_derivatives(self%handle, wants), stat)
    wants_derivatives = wants /= 0
  end function

  subroutine add_rows(self, stat)
    class(talweg_optimizer), intent(in) :: self
    integer, intent(out), optional :: stat

    call finish(c_add_rows(self%handle), stat)
  end subroutine

  !> `errors` has the parameter's shape.
  subroutine standard_errors(self, name, errors, stat)
    class(talweg_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), intent(inout), target :: errors(..)
    integer, intent(out), optional :: stat
    type(described), target :: room

    call finish(c_standard_errors(self%handle, c_text(name), address_of(errors, self%reversed, room)), stat)
  end subroutine

  !> `matrix` is square. Its entries come in the order of the parameters' names, and within a parameter
  !> with the last index varying fastest, or with `reverse_axes` the first.
  subroutine covariance(self, matrix, variance, stat)
    class(talweg_optimizer), intent(in) :: self
    real(c_double), intent(out), contiguous :: matrix(:, :)
    real(c_double), intent(out), optional :: variance
    integer, intent(out), optional :: stat

    call finish(c_covariance(self%handle, minval(shape(matrix, c_int64_t)), matrix, variance), stat)
  end subroutine

  function uncertainty_text(self, stat) result(text)
    class(talweg_optimizer), intent(in) :: self
    integer, intent(out), optional :: stat
    character(:), allocatable :: text
    type(c_ptr) :: address

    address = c_null_ptr
    call finish(c_uncertainty_text(self%handle, address), stat)
    text = from_c(address)
  end function

  !> `verdict` is one of the constants talweg_taylor_*, and `text` names the columns that have not passed.
  subroutine check_jacobian(self, fill, verdict, text, options, stat)
    class(talweg_optimizer), intent(in) :: self
    procedure(talweg_fill_residuals) :: fill
    integer(c_int), intent(out) :: verdict
    character(:), intent(out), allocatable, optional :: text
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: stat
    type(callback), target :: own
    integer(c_int) :: code
    type(c_ptr) :: address

    own%fill => fill
    verdict = talweg_taylor_inconclusive
    address = c_null_ptr
    code = c_check_jacobian(self%handle, c_funloc(call_fill), c_loc(own), c_text(options), verdict)
    if (code == 0) code = c_jacobian_text(self%handle, address)
    if (present(text)) text = from_c(address)
    call finish(code, stat)
  end subroutine
end module talweg_optimizers
