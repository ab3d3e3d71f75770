!> Talweg for Fortran 2018. See docs/c-and-fortran.md.
!>
!> Each call takes an optional `stat`, which gets 0 or an error code of talweg.h; the message is
!> then in talweg_last_error(). Without `stat`, an error ends the program.
module talweg
  use talweg_arrays
  use talweg_c_api
  use talweg_callbacks
  use talweg_checkpointing
  use talweg_functional
  use talweg_gathers
  use talweg_networks
  use talweg_optimizers
  use talweg_parts
  use talweg_queries
  use talweg_support
  implicit none
  private
  public :: talweg_optimizer, talweg_checkpoints, talweg_product, talweg_loss, talweg_multiply
  public :: talweg_network, talweg_running, talweg_converged, talweg_stopped
  public :: talweg_request_none, talweg_request_evaluation, talweg_request_objective
  public :: talweg_request_product, talweg_request_preconditioner, talweg_request_residuals
  public :: talweg_request_values, talweg_request_differences, talweg_fill_residuals
  public :: talweg_ending_none, talweg_ending_gradient_tolerance
  public :: talweg_ending_objective_tolerance, talweg_ending_max_evaluations
  public :: talweg_ending_no_progress, talweg_ending_failed_start, talweg_ending_step_tolerance
  public :: talweg_ending_rounding, talweg_ending_gradient_share, talweg_ending_objective_share
  public :: talweg_ending_unbounded, talweg_ending_objective_changed, talweg_ending_infeasible
  public :: talweg_ending_optimality_tolerance, talweg_ending_target_misfit, talweg_cause_none
  public :: talweg_cause_wrong_gradient, talweg_cause_failed_evaluations
  public :: talweg_cause_rough_objective, talweg_cause_rounding
  public :: talweg_cause_tolerance_too_small, talweg_cause_no_effect
  public :: talweg_taylor_failed, talweg_taylor_passed, talweg_taylor_inconclusive
  public :: talweg_part, talweg_box, talweg_indexed, talweg_owned_by
  public :: talweg_initialize, talweg_finalize, talweg_last_error, talweg_version
  public :: talweg_build_options, talweg_fill_random, talweg_fill_cotangents
  public :: talweg_draw_categorical, talweg_derive_seed, talweg_copy, talweg_set_stream
  public :: talweg_array, talweg_array_of, talweg_update, talweg_update_many
  public :: talweg_gatherer, talweg_accumulator, talweg_gathered, talweg_order_blocked
  public :: talweg_order_round_robin, talweg_order_batched, talweg_order_indexed
  public :: talweg_method_name, talweg_state_name, talweg_option_reference
  public :: talweg_ending_name, talweg_cause_name
  public :: talweg_stop_none, talweg_stop_signal, talweg_stop_deadline

  !> The values of `stat`, which match talweg::ErrorCode.
  integer, parameter, public :: &
    talweg_invalid_argument = 1, talweg_invalid_option = 2, talweg_nonfinite_gradient = 3, &
    talweg_ranks_disagree = 4, talweg_io = 5, talweg_checkpoint_mismatch = 6, &
    talweg_checkpoint_damaged = 7, talweg_out_of_memory = 8, talweg_unavailable = 9, &
    talweg_communication = 10, talweg_internal = 11, talweg_factorization_failed = 12

contains

  !> Starts Kokkos, unless the program has already started it.
  subroutine talweg_initialize(stat)
    integer, intent(out), optional :: stat

    call finish(c_initialize(), stat)
  end subroutine

  !> Ends Kokkos if talweg_initialize started it.
  subroutine talweg_finalize(stat)
    integer, intent(out), optional :: stat

    call finish(c_finalize(), stat)
  end subroutine

  !> The text of this thread's last error.
  function talweg_last_error() result(text)
    character(:), allocatable :: text

    text = last_error()
  end function

  !> The version of the library that is running, as "major.minor.patch".
  function talweg_version() result(text)
    character(:), allocatable :: text

    text = from_c(c_version())
  end function

  !> The options that the library was built with, as key=value words.
  function talweg_build_options() result(text)
    character(:), allocatable :: text

    text = from_c(c_build_options())
  end function

  !> Fills an array, or a part of a global one, as docs/random.md says.
  subroutine talweg_fill_random(values, options, part, reverse_axes, stat)
    type(*), intent(inout), target :: values(..)
    character(*), intent(in) :: options
    type(talweg_part), intent(in), optional, target :: part
    logical, intent(in), optional :: reverse_axes
    integer, intent(out), optional :: stat
    type(described), target :: array
    type(part_room), target :: room
    type(c_ptr) :: array_at

    array_at = address_of(values, is_set(reverse_axes), array)
    call finish(c_fill_random_part(c_text(options), array_at, &
                                   address_of_part(part, array, is_set(reverse_axes), room)), stat)
  end subroutine

  !> Fills the cotangents that K-FAC records; see docs/kfac.md. `first_example` and the classes in
  !> `targets` count from 0.
  subroutine talweg_fill_cotangents(cotangents, predictions, options, seed, first_example, &
                                    targets, passes, reverse_axes, stat)
    type(*), intent(inout), target :: cotangents(..)
    type(*), intent(in), target :: predictions(..)
    character(*), intent(in) :: options
    integer, intent(in), optional :: seed(2), first_example
    type(*), intent(in), optional, target :: targets(..)
    integer, intent(out), optional :: passes, stat
    logical, intent(in), optional :: reverse_axes
    type(described), target :: rooms(3)
    integer(c_int64_t), target :: key(2), first
    integer(c_int) :: number

    key = 0
    first = 0
    number = 0
    if (present(seed)) key = seed
    if (present(first_example)) first = first_example
    call finish(c_fill_cotangents(c_text(options), &
                                  address_of(cotangents, is_set(reverse_axes), rooms(1)), &
                                  address_of(predictions, is_set(reverse_axes), rooms(2)), &
                                  c_loc(key), first, &
                                  address_of(targets, is_set(reverse_axes), rooms(3)), number), stat)
    if (present(passes)) passes = number
  end subroutine

  !> Draws integer classes, from 0, of shape (rows) or (rows, draws), from real logits of shape
  !> (rows, classes). The options give seed0 and seed1, and the part describes the classes.
  subroutine talweg_draw_categorical(classes, logits, options, part, reverse_axes, stat)
    type(*), intent(inout), target :: classes(..)
    type(*), intent(in), target :: logits(..)
    character(*), intent(in) :: options
    type(talweg_part), intent(in), optional, target :: part
    logical, intent(in), optional :: reverse_axes
    integer, intent(out), optional :: stat
    type(described), target :: rooms(2)
    type(part_room), target :: room
    type(c_ptr) :: classes_at

    classes_at = address_of(classes, is_set(reverse_axes), rooms(1))
    call finish(c_draw_categorical(c_text(options), classes_at, &
                                   address_of(logits, is_set(reverse_axes), rooms(2)), &
                                   address_of_part(part, rooms(1), is_set(reverse_axes), room)), stat)
  end subroutine

  !> An unrelated seed for each name.
  function talweg_derive_seed(seed, name, stat) result(derived)
    integer(c_int64_t), intent(in) :: seed(2)
    character(*), intent(in) :: name
    integer, intent(out), optional :: stat
    integer(c_int64_t) :: derived(2)

    derived = 0
    call finish(c_derive_seed(seed, c_text(name), derived), stat)
  end function

  !> Copies between arrays of one shape and type. The only option is `memory`.
  subroutine talweg_copy(to, from, options, stat)
    type(*), intent(inout), target :: to(..)
    type(*), intent(in), target :: from(..)
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: stat
    type(described), target :: rooms(2)

    call finish(c_copy(c_text(options), address_of(to, .false., rooms(1)), &
                       address_of(from, .false., rooms(2))), stat)
  end subroutine

  !> The stream or queue for the device work of handles created from now on; see docs/gpus.md.
  subroutine talweg_set_stream(stream, stat)
    type(c_ptr), intent(in) :: stream
    integer, intent(out), optional :: stat

    call finish(c_set_stream(stream), stat)
  end subroutine
end module talweg
