!> The calls around an optimizer: gathers, the functional form, queries and random draws.
module fortran_utilities
  use, intrinsic :: iso_c_binding, only: c_associated, c_loc, c_null_ptr, c_ptr
  use fortran_cases
  implicit none

contains

  !> It goes through every call of the C API for a network.
  subroutine networks()
    type(talweg_network) :: net, other
    type(talweg_optimizer) :: opt
    real(real64) :: x(20, 2), y(20), found(20), terms(20, 3), by_inputs(20, 2), turned(3, 20), loss
    real(real64), target :: w0(8, 2), b0(8), w2(1, 8), b2(1)
    type(c_ptr) :: gradient
    logical :: is_done
    integer :: k, stat

    x = reshape([(300 + 10*sin(k + 40.0_real64*rank), k=1, 20), &
                 (1e-6_real64*cos(3.0_real64*k), k=1, 20)], [20, 2])
    y = 2*x(:, 1) + 5e6_real64*x(:, 2)
    call net%create([2, 8, 1], "precision=double")
    call opt%create("method=gauss_newton", comm)
    call opt%add_network("fit", net)
    call net%standardize(x, y, is_done)
    call expect(is_done, "a first standardization")
    do k = 1, 60
      call opt%step(net%backpropagate(x, y))
    end do
    call opt%restore_best()
    call net%predict(x, found)
    loss = net%loss(x, y)
    call expect(maxval(abs(found - y)) < 0.5 .and. loss < 1e-4, "a network's fit")
    call opt%destroy()
    call net%differentiate(x, "value d0 d1", terms)
    call net%backward(x, [(1.0_real64, k=1, 20)], by_inputs)
    call expect(maxval(abs(by_inputs/terms(:, 2:3) - 1)) < 1e-10, "the inputs' cotangents")
    loss = net%backpropagate_residuals(x, "d0", terms(:, 2) - 1, [(1.0_real64, k=1, 20)])
    call expect(abs(loss - sum((terms(:, 2) - 1)**2)/40) < 1e-12, "a loss of residuals")
    call net%network_array("0.bias", gradient=gradient)
    call expect(c_associated(gradient), "a gradient's address")

    call net%export_weights("0.weight", w0)
    call net%export_weights("0.bias", b0)
    call net%export_weights("2.weight", w2)
    call net%export_weights("2.bias", b2)
    call other%create([2, 8, 1], "precision=double", reverse_axes=.true.)
    call other%import_weights([talweg_array_of(w0, "0.weight"), talweg_array_of(b0, "0.bias"), &
                               talweg_array_of(w2, "2.weight"), talweg_array_of(b2, "2.bias")])
    call other%differentiate(transpose(x), "value", turned(2, :))
    call expect(maxval(abs(turned(2, :) - found)) < 1e-8, "imported weights, and reversed axes")
    call other%predict(x, found, stat)
    call expect(stat == talweg_invalid_argument, "inputs the other way round")
    call net%destroy()
    call other%destroy()
  end subroutine

  subroutine gathers()
    type(talweg_gatherer) :: gatherer
    type(talweg_accumulator) :: accumulator
    type(talweg_gathered) :: results
    real(real64), target :: own(2, rank + 1), means(2, 3)
    integer, target :: label(1)
    real(real64) :: joined(2, ranks*(ranks + 1)/2)
    integer :: labels(2*ranks), k, r, stat

    own(1, :) = rank
    own(2, :) = 7
    call gatherer%create(comm)
    call gatherer%concatenate([talweg_array_of(own, "own", reverse_axes=.true.)], results)
    call expect(all(results%extents("own", reverse_axes=.true.) == shape(joined)), "a gather's shape")
    call results%get(joined, "own", reverse_axes=.true.)
    call expect(all(nint(joined(1, :)) == [((r, k=0, r), r=0, ranks - 1)]), "rows in rank order")
    call expect(all(nint(joined(2, :)) == 7), "whole rows")
    call results%get(joined, "other", stat=stat)
    call expect(stat == talweg_invalid_argument, "an unknown result")
    call gatherer%mean(scales*(rank + 1), means)
    call expect(all(abs(means - scales*(ranks + 1)/2) < 1e-12), "means in Fortran's order")
    call gatherer%mean(scales, means(:, 1), stat=stat)
    call expect(stat == talweg_invalid_argument, "means of another shape")
    call expect(index(talweg_last_error(), "shape of the values") > 0, "the reason for that")
    call gatherer%destroy()

    call accumulator%create(talweg_order_indexed, comm)
    do k = 0, 1
      label = 10*(2*ranks - 1 - 2*rank - k)
      call accumulator%add([talweg_array_of(label)], label/10)
    end do
    call accumulator%finish(results)
    call results%get(labels)
    call expect(all(labels == [(10*k, k=0, 2*ranks - 1)]), "samples in the data set's order")
    call accumulator%destroy()
    call results%destroy()
  end subroutine

  subroutine functional_form()
    character(*), parameter :: options = "method=nadam lr=0.1"
    real(real64), target :: v(2, 3), m(2, 3), s(2, 3), u(2), mu(2), su(2)
    type(talweg_array) :: state(4), absent
    type(talweg_optimizer) :: opt
    integer(int64) :: steps(2)
    real(real64) :: scalars(2)

    x = 1
    v = 1
    u = 1
    slope = scales
    m = 0
    s = 0
    steps = 0
    scalars = 1
    call opt%create(options)
    call opt%add("x", x, slope)
    call opt%step()
    call opt%step()
    call opt%destroy()
    state = [talweg_array_of(m, talweg_state_name(options, 1)), talweg_array_of(s, "exp_avg_sq"), &
             talweg_array_of(mu, "exp_avg"), talweg_array_of(su, "exp_avg_sq")]
    call talweg_update(options, v, slope, state(:2), steps(1), scalars(1))
    call talweg_update_many(options, [talweg_array_of(v), talweg_array_of(u)], &
                            [talweg_array_of(slope), absent], state, steps, scalars)
    call expect(all(abs(v - x) < 1e-15) .and. all(v < 1), "the functional form")
    call expect(all(steps == [2, 0]) .and. all(nint(u) == 1), "an absent gradient")
  end subroutine

  real(real64) function squares()
    squares = sum(x**2)
  end function

  subroutine queries()
    type(talweg_optimizer) :: opt
    integer(int64) :: estimate
    integer(int64), allocatable :: extents(:), strides(:)
    real(real64), allocatable :: steps(:), remainders(:)
    character(:), allocatable :: fallback
    type(c_ptr) :: address
    integer :: writers
    logical :: passed

    call talweg_set_stream(c_null_ptr)
    call opt%create("method=adam lr=0.25", comm)
    call opt%add("x", x, slope)
    call opt%estimate_memory(estimate)
    call opt%step()
    call expect(opt%state_bytes() == 96 .and. estimate == 96, "the bytes of state")
    call expect(opt%parameter_name(1) == "x", "the first name")
    call expect(opt%parameter_name(2) == "", "no second name")
    call expect(index(opt%resolved_options(), "lr=0.25") > 0, "the resolved options")
    call opt%parameter_array("x", address, extents, strides)
    call expect(c_associated(address, c_loc(x)) .and. all([extents, strides] == [2, 3, 1, 2]), &
                "a parameter's array")
    call opt%last_save(writers, fallback)
    call expect(writers == 0 .and. fallback == "", "no save yet")
    slope = 2*x
    call opt%taylor_test(squares, passed)
    call opt%taylor_report(steps, remainders)
    call expect(passed .and. size(steps) > 2 .and. remainders(2) < remainders(1), "a Taylor report")
    call opt%destroy()
    call expect(index(talweg_option_reference(), talweg_method_name(1)) > 0, "the lists")
    call expect(talweg_method_name(1000) == "", "the end of the methods")
    call expect(talweg_ending_name(talweg_ending_target_misfit) == "target_misfit", "an ending")
    call expect(talweg_cause_name(talweg_cause_no_effect) == "no_effect", "a cause's name")
    call expect(talweg_cause_name(1) == "wrong_gradient", "a cause's name")
  end subroutine

  subroutine draws()
    integer(int64), parameter :: seed(2) = [1, 2]
    integer :: classes(2), copied(2)

    call talweg_draw_categorical(classes, reshape([0, 0, 99, 0, 0, 99]*1.0_real64, [2, 3]), "seed0=1")
    call talweg_copy(copied, classes(2:1:-1))
    call expect(all(copied == [2, 1]), "the likeliest classes")
    call expect(any(talweg_derive_seed(seed, "a") /= talweg_derive_seed(seed, "b")), "derived seeds")
  end subroutine
end module fortran_utilities
