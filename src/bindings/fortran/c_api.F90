!> The part of talweg.h that the Fortran module calls.
module talweg_c_api
  use, intrinsic :: iso_c_binding
  implicit none
  public

  interface
    integer(c_int) function c_initialize() bind(c, name="talweg_initialize")
      import
    end function

    integer(c_int) function c_finalize() bind(c, name="talweg_finalize")
      import
    end function

    integer(c_int) function c_create(options, out) bind(c, name="talweg_create")
      import
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(out) :: out
    end function

    integer(c_int) function c_create_mpi(options, comm, out) bind(c, name="talweg_create_mpi")
      import
      character(kind=c_char), intent(in) :: options(*)
      integer(c_int), value :: comm
      type(c_ptr), intent(out) :: out
    end function

    integer(c_int) function c_create_ensemble(options, comm, ensemble, out) &
        bind(c, name="talweg_create_ensemble")
      import
      character(kind=c_char), intent(in) :: options(*)
      integer(c_int), value :: comm, ensemble
      type(c_ptr), intent(out) :: out
    end function

    integer(c_int) function c_add_array(handle, name, values, gradient, part) &
        bind(c, name="talweg_add_array")
      import
      type(c_ptr), value :: handle, values, gradient, part
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_add_network(handle, name, network, options) &
        bind(c, name="talweg_add_network")
      import
      type(c_ptr), value :: handle, network
      character(kind=c_char), intent(in) :: name(*), options(*)
    end function

    integer(c_int) function c_rebind_array(handle, name, values, gradient) &
        bind(c, name="talweg_rebind_array")
      import
      type(c_ptr), value :: handle, values, gradient
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_set_scalar_bounds(handle, name, lower, upper) &
        bind(c, name="talweg_set_scalar_bounds")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: lower, upper
    end function

    integer(c_int) function c_set_bounds_array(handle, name, lower, upper) &
        bind(c, name="talweg_set_bounds_array")
      import
      type(c_ptr), value :: handle, lower, upper
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_set_logarithms_array(handle, name, flags) &
        bind(c, name="talweg_set_logarithms_array")
      import
      type(c_ptr), value :: handle, flags
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_set_prior_arrays(handle, name, mean, deviation) &
        bind(c, name="talweg_set_prior_arrays")
      import
      type(c_ptr), value :: handle, mean, deviation
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_set_scale_array(handle, name, scales) &
        bind(c, name="talweg_set_scale_array")
      import
      type(c_ptr), value :: handle, scales
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_set_weights_array(handle, name, weights) &
        bind(c, name="talweg_set_weights_array")
      import
      type(c_ptr), value :: handle, weights
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_set_options(handle, name, options) bind(c, name="talweg_set_options")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in), optional :: name(*)
      character(kind=c_char), intent(in) :: options(*)
    end function

    integer(c_int) function c_set(handle, name, key, number) bind(c, name="talweg_set")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in), optional :: name(*)
      character(kind=c_char), intent(in) :: key(*)
      real(c_double), value :: number
    end function

    integer(c_int) function c_get(handle, name, key, number) bind(c, name="talweg_get")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in), optional :: name(*)
      character(kind=c_char), intent(in) :: key(*)
      real(c_double), intent(out) :: number
    end function

    integer(c_int) function c_set_gradient_present(handle, name, flag) &
        bind(c, name="talweg_set_gradient_present")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: flag
    end function

    integer(c_int) function c_gradient_ready(handle, name) bind(c, name="talweg_gradient_ready")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_donate_gradient(handle, name, flag) &
        bind(c, name="talweg_donate_gradient")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: flag
    end function

    integer(c_int) function c_set_sample_weight(handle, weight) &
        bind(c, name="talweg_set_sample_weight")
      import
      type(c_ptr), value :: handle
      real(c_double), value :: weight
    end function

    integer(c_int) function c_step(handle, objective, status) bind(c, name="talweg_step")
      import
      type(c_ptr), value :: handle
      real(c_double), intent(in), optional :: objective
      integer(c_int), intent(out) :: status
    end function

    integer(c_int) function c_report(handle, field, number) bind(c, name="talweg_report")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: field(*)
      real(c_double), intent(out) :: number
    end function

    integer(c_int) function c_step_count(handle, name, steps) bind(c, name="talweg_step_count")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in), optional :: name(*)
      integer(c_int64_t), intent(out) :: steps
    end function

    integer(c_int) function c_restore_best(handle) bind(c, name="talweg_restore_best")
      import
      type(c_ptr), value :: handle
    end function

    integer(c_int) function c_restart(handle, options) bind(c, name="talweg_restart")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: options(*)
    end function

    integer(c_int) function c_save(handle, path) bind(c, name="talweg_save")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: path(*)
    end function

    integer(c_int) function c_load(handle, path) bind(c, name="talweg_load")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: path(*)
    end function

    integer(c_int) function c_save_group(handle, group) bind(c, name="talweg_save_group")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: group
    end function

    integer(c_int) function c_load_group(handle, group) bind(c, name="talweg_load_group")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: group
    end function

    integer(c_int) function c_load_parameters(handle, path, number, names) &
        bind(c, name="talweg_load_parameters")
      import
      type(c_ptr), value :: handle, names
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int), value :: number
    end function

    integer(c_int) function c_add_extra(handle, name, array) bind(c, name="talweg_add_extra")
      import
      type(c_ptr), value :: handle, array
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_add_extra_part(handle, name, array, part) &
        bind(c, name="talweg_add_extra_part")
      import
      type(c_ptr), value :: handle, array, part
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_add_layer(handle, name, weight, bias, options) &
        bind(c, name="talweg_add_layer")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*), weight(*), bias(*), options(*)
    end function

    integer(c_int) function c_wants_statistics(handle, wants) &
        bind(c, name="talweg_wants_statistics")
      import
      type(c_ptr), value :: handle
      integer(c_int), intent(out) :: wants
    end function

    integer(c_int) function c_record(handle, layer, inputs, cotangents, pass, term) &
        bind(c, name="talweg_record")
      import
      type(c_ptr), value :: handle, inputs, cotangents
      character(kind=c_char), intent(in) :: layer(*)
      integer(c_int), value :: pass, term
    end function

    integer(c_int) function c_set_loss_function(handle, callback, context) &
        bind(c, name="talweg_set_loss_function")
      import
      type(c_ptr), value :: handle, context
      type(c_funptr), value :: callback
    end function

    integer(c_int) function c_set_curvature_product(handle, callback, context) &
        bind(c, name="talweg_set_curvature_product")
      import
      type(c_ptr), value :: handle, context
      type(c_funptr), value :: callback
    end function

    integer(c_int) function c_set_preconditioner(handle, callback, context) &
        bind(c, name="talweg_set_preconditioner")
      import
      type(c_ptr), value :: handle, context
      type(c_funptr), value :: callback
    end function

    integer(c_int) function c_ending(handle, ending) bind(c, name="talweg_ending")
      import
      type(c_ptr), value :: handle
      integer(c_int), intent(out) :: ending
    end function

    integer(c_int) function c_cause(handle, cause) bind(c, name="talweg_cause")
      import
      type(c_ptr), value :: handle
      integer(c_int), intent(out) :: cause
    end function

    integer(c_int) function c_request(handle, request) bind(c, name="talweg_request")
      import
      type(c_ptr), value :: handle
      integer(c_int), intent(out) :: request
    end function

    integer(c_int) function c_request_arrays(handle, arrays) bind(c, name="talweg_request_arrays")
      import
      type(c_ptr), value :: handle
      type(c_ptr), intent(out) :: arrays
    end function

    integer(c_int) function c_describe_product(handle, name, direction, image) &
        bind(c, name="talweg_describe_product")
      import
      type(c_ptr), value :: handle, direction, image
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_taylor_test(handle, callback, context, options, passed, order) &
        bind(c, name="talweg_taylor_test")
      import
      type(c_ptr), value :: handle, context
      type(c_funptr), value :: callback
      character(kind=c_char), intent(in) :: options(*)
      integer(c_int), intent(out) :: passed
      real(c_double), intent(out) :: order
    end function

    integer(c_int) function c_taylor_verdict(handle, verdict, slope_ratio, uncertainty) &
        bind(c, name="talweg_taylor_verdict")
      import
      type(c_ptr), value :: handle
      integer(c_int), intent(out), optional :: verdict
      real(c_double), intent(out), optional :: slope_ratio, uncertainty
    end function

    integer(c_int) function c_report_text(handle, text) bind(c, name="talweg_report_text")
      import
      type(c_ptr), value :: handle
      type(c_ptr), intent(out) :: text
    end function

    integer(c_int) function c_taylor_text(handle, text) bind(c, name="talweg_taylor_text")
      import
      type(c_ptr), value :: handle
      type(c_ptr), intent(out) :: text
    end function

    integer(c_int) function c_checkpoints_create(folder, options, out) &
        bind(c, name="talweg_checkpoints_create")
      import
      character(kind=c_char), intent(in) :: folder(*), options(*)
      type(c_ptr), intent(out) :: out
    end function

    integer(c_int) function c_checkpoints_resume(folder, handle, resumed) &
        bind(c, name="talweg_checkpoints_resume")
      import
      type(c_ptr), value :: folder, handle
      integer(c_int), intent(out) :: resumed
    end function

    integer(c_int) function c_checkpoints_update(folder, handle, saved, reason) &
        bind(c, name="talweg_checkpoints_update")
      import
      type(c_ptr), value :: folder, handle
      integer(c_int), intent(out) :: saved, reason
    end function

    integer(c_int) function c_checkpoints_save(folder, handle) &
        bind(c, name="talweg_checkpoints_save")
      import
      type(c_ptr), value :: folder, handle
    end function

    integer(c_int) function c_fill_random_part(options, values, part) &
        bind(c, name="talweg_fill_random_part")
      import
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), value :: values, part
    end function

    integer(c_int) function c_fill_cotangents(options, cotangents, predictions, seed, first, targets, passes) &
        bind(c, name="talweg_fill_cotangents")
      import
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), value :: cotangents, predictions, seed, targets
      integer(c_int64_t), value :: first
      integer(c_int), intent(out) :: passes
    end function

    integer(c_int) function c_copy(options, to, from) bind(c, name="talweg_copy")
      import
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), value :: to, from
    end function

    integer(c_int) function c_set_residuals(handle, array) bind(c, name="talweg_set_residuals")
      import
      type(c_ptr), value :: handle, array
    end function

    integer(c_int) function c_set_row_weights(handle, array) bind(c, name="talweg_set_row_weights")
      import
      type(c_ptr), value :: handle, array
    end function

    integer(c_int) function c_set_jacobian(handle, name, array) bind(c, name="talweg_set_jacobian")
      import
      type(c_ptr), value :: handle, array
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_add_constraint(handle, constraint, lower, upper) &
        bind(c, name="talweg_add_constraint")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: constraint(*)
      real(c_double), value :: lower, upper
    end function

    integer(c_int) function c_set_constraint_bounds(handle, constraint, lower, upper) &
        bind(c, name="talweg_set_constraint_bounds")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: constraint(*)
      real(c_double), value :: lower, upper
    end function

    integer(c_int) function c_set_constraint_gradient(handle, constraint, name, array) &
        bind(c, name="talweg_set_constraint_gradient_array")
      import
      type(c_ptr), value :: handle, array
      character(kind=c_char), intent(in) :: constraint(*), name(*)
    end function

    integer(c_int) function c_set_constraint_coefficients(handle, constraint, name, array) &
        bind(c, name="talweg_set_constraint_coefficients_array")
      import
      type(c_ptr), value :: handle, array
      character(kind=c_char), intent(in) :: constraint(*), name(*)
    end function

    integer(c_int) function c_set_constraint_value(handle, constraint, value) &
        bind(c, name="talweg_set_constraint_value")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: constraint(*)
      real(c_double), value :: value
    end function

    integer(c_int) function c_constraint_report(handle, constraint, value, multiplier, violation) &
        bind(c, name="talweg_constraint_report")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: constraint(*)
      real(c_double), intent(out), optional :: value, multiplier, violation
    end function

    integer(c_int) function c_constraint_is_met(handle, constraint, is_met) &
        bind(c, name="talweg_constraint_is_met")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: constraint(*)
      integer(c_int), intent(inout) :: is_met
    end function

    integer(c_int) function c_wants_derivatives(handle, wants) bind(c, name="talweg_wants_derivatives")
      import
      type(c_ptr), value :: handle
      integer(c_int), intent(inout) :: wants
    end function

    integer(c_int) function c_add_rows(handle) bind(c, name="talweg_add_rows")
      import
      type(c_ptr), value :: handle
    end function

    integer(c_int) function c_standard_errors(handle, name, errors) &
        bind(c, name="talweg_standard_errors_array")
      import
      type(c_ptr), value :: handle, errors
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_covariance(handle, number, covariance, variance) &
        bind(c, name="talweg_covariance")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: number
      real(c_double), intent(out) :: covariance(*)
      real(c_double), intent(out), optional :: variance
    end function

    integer(c_int) function c_uncertainty_text(handle, text) bind(c, name="talweg_uncertainty_text")
      import
      type(c_ptr), value :: handle
      type(c_ptr), intent(inout) :: text
    end function

    integer(c_int) function c_check_jacobian(handle, fill, context, options, verdict) &
        bind(c, name="talweg_check_jacobian")
      import
      type(c_ptr), value :: handle, context
      type(c_funptr), value :: fill
      character(kind=c_char), intent(in) :: options(*)
      integer(c_int), intent(inout) :: verdict
    end function

    integer(c_int) function c_jacobian_text(handle, text) bind(c, name="talweg_jacobian_text")
      import
      type(c_ptr), value :: handle
      type(c_ptr), intent(inout) :: text
    end function

    integer(c_int) function c_draw_categorical(options, classes, logits, part) &
        bind(c, name="talweg_draw_categorical")
      import
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), value :: classes, logits, part
    end function

    integer(c_int) function c_derive_seed(seed, name, derived) bind(c, name="talweg_derive_seed")
      import
      integer(c_int64_t), intent(in) :: seed(2)
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), intent(inout) :: derived(2)
    end function

    integer(c_int) function c_set_stream(stream) bind(c, name="talweg_set_stream")
      import
      type(c_ptr), value :: stream
    end function

    integer(c_int) function c_set_io_hints(handle, info) bind(c, name="talweg_set_io_hints")
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: info
    end function

    integer(c_int) function c_parameter_array(handle, name, array) &
        bind(c, name="talweg_parameter_array")
      import
      type(c_ptr), value :: handle, array
      character(kind=c_char), intent(in) :: name(*)
    end function

    type(c_ptr) function c_resumed_path(folder) bind(c, name="talweg_checkpoints_resumed_path")
      import
      type(c_ptr), value :: folder
    end function

    type(c_ptr) function c_saved_path(folder) bind(c, name="talweg_checkpoints_saved_path")
      import
      type(c_ptr), value :: folder
    end function

    subroutine c_destroy(handle) bind(c, name="talweg_destroy")
      import
      type(c_ptr), value :: handle
    end subroutine

    subroutine c_checkpoints_destroy(handle) bind(c, name="talweg_checkpoints_destroy")
      import
      type(c_ptr), value :: handle
    end subroutine

    type(c_ptr) function c_last_error() bind(c, name="talweg_last_error")
      import
    end function

    type(c_ptr) function c_version() bind(c, name="talweg_version")
      import
    end function

    type(c_ptr) function c_build_options() bind(c, name="talweg_build_options")
      import
    end function

    type(c_ptr) function c_checkpoints_passed_over(folder, number) &
        bind(c, name="talweg_checkpoints_passed_over")
      import
      type(c_ptr), value :: folder
      integer(c_int), value :: number
    end function
  end interface
end module talweg_c_api
