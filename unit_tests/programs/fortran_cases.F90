#include <talweg/config.h>

module fortran_cases
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use talweg
  implicit none

  integer, allocatable :: comm
  integer :: rank = 0, ranks = 1
  real(real64), target :: x(2, 3), slope(2, 3), w(1, 1), dw(1, 1), misfits(12)
  real(real64), parameter :: scales(2, 3) = reshape([1, 10, 100, 3, 30, 300], [2, 3])

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what

    if (holds) return
    print "(4a)", "failed: ", what, "; the last error was: ", talweg_last_error()
    error stop 1
  end subroutine

  subroutine sections_of_any_rank()
    real(real64), target :: point, point_slope, deep(3, 2, 2, 2, 2, 2, 4), g(2, 2, 2, 2, 2, 2, 2)
    real(real32), target :: line(9), line_slope(3), empty(0, 2)
    real(real64) :: expected(3, 2, 2, 2, 2, 2, 4)
    type :: node
      real(real64) :: mass, speed, force
    end type
    type(node), target :: nodes(3)
    integer :: stat
    type(talweg_optimizer) :: opt

    call random_number(deep)
    call random_number(g)
    expected = deep
    expected(3:1:-2, :, :, :, :, :, 2:3) = deep(3:1:-2, :, :, :, :, :, 2:3) - g/2
    point = 1
    point_slope = 4
    line = 0
    line_slope = [2, 4, 6]
    nodes = node(7, 1, 2)
    call opt%create("method=sgd lr=0.5")
    call opt%add("point", point, point_slope)
    call opt%add("deep", deep(3:1:-2, :, :, :, :, :, 2:3), g)
    call opt%add("line", line(2::3), line_slope)
    call opt%add("empty", empty, empty)
    call opt%add("crossed", line(ranks + 3:ranks + 1), line_slope(ranks + 2:ranks - 1))
    call opt%add("speed", nodes%speed, nodes%force, stat=stat)
    if (stat /= 0) nodes%speed = 0 ! gfortran gives these a wrong address, so they must be refused
    call opt%bounds("point", lower=-0.5_real64)
    call opt%bound_arrays("line", lower=[-5.0, -1.5, -5.0])
    call opt%step()
    call expect(abs(point + 0.5) < 1e-15, "a scalar within bounds")
    call expect(all(abs(deep - expected) < 1e-15), "a section of rank 7")
    call expect(all(abs(line - [0., -1., 0., 0., -1.5, 0., 0., -3., 0.]) < 1e-7), "a stride")
    call expect(all(abs(nodes%speed) + abs(nodes%mass - 7) < 1e-15), "a component")

    call opt%rebind("line", line(1:3), line_slope)
    call opt%gradient_present("deep", .false.)
    call opt%set("lr", 1.0_real64, "line")
    call opt%step()
    call expect(abs(line(1) + 2) < 1e-7, "a rebound array with a rate of its own")
    call expect(opt%step_count("deep") == 1, "an absent gradient")
    call expect(opt%step_count() == 2, "the step count")
    call expect(abs(opt%get("lr") - 0.5) < 1e-15, "the optimizer's rate")
    call opt%destroy()
  end subroutine

  subroutine errors_go_to_stat()
    type(talweg_optimizer) :: opt
    integer :: stat

    call opt%step(stat=stat)
    call expect(stat == talweg_invalid_argument, "a step before create")
    call opt%create("method=adam betta1=0.5   ", stat=stat)
    call expect(stat == talweg_invalid_option, "an unknown option")
    call expect(index(talweg_last_error(), '"beta1"') > 0, "its suggestion")
    call opt%create("method=adam", ensemble=comm, stat=stat)
    call expect(stat == merge(0, talweg_invalid_argument, ranks == 1), "an ensemble without comm")
    call opt%create("method=adam", stat=stat)
    call expect(stat == 0, "success")
    call opt%add("x", x, slope, talweg_box([2], [0]), stat)
    call expect(stat == talweg_invalid_argument, "a box of another rank")
    call opt%add("x", x, slope, talweg_indexed([1, 2, 3]), stat)
    call expect(stat == talweg_invalid_argument, "too many ids")
    call opt%add("x", x, slope)
    call opt%bound_arrays("x", upper=scales > 1, stat=stat)
    call expect(stat == talweg_invalid_argument, "bounds of another type")
    call opt%destroy()
  end subroutine

  subroutine indices_are_logical()
    real(real64) :: whole(4, 3), flipped(3, 4), piece(2, 2)

    call talweg_fill_random(whole, "distribution=normal")
    call talweg_fill_random(flipped, "distribution=normal", reverse_axes=.true.)
    call talweg_fill_random(piece, "distribution=normal", talweg_box([4, 3], [2, 1]))
    call expect(all(abs(transpose(flipped) - whole) < 1e-15), "reversed axes")
    call expect(all(abs(piece - whole(3:4, 2:3)) < 1e-15), "a box")
    call talweg_fill_random(piece, "distribution=normal", talweg_box([3, 4], [1, 2]), .true.)
    call expect(all(abs(piece - flipped(2:3, 3:4)) < 1e-15), "a reversed box")
  end subroutine

  real(real64) function bowl()
    slope = scales*(x - 2)
    bowl = sum(slope*(x - 2))/2
  end function

  subroutine divide(arrays)
    type(talweg_product), intent(in) :: arrays
    real(real64) :: direction(2, 3)

    call arrays%get("x", direction)
    call arrays%put("x", direction/scales)
  end subroutine

  subroutine lbfgs_with_callbacks()
    type(talweg_optimizer) :: opt
    character(:), allocatable :: text
    integer :: status
    logical :: passed
    real(real64) :: ratio

    x = 0
    call opt%create("method=lbfgs", comm)
    call opt%add("x", x, slope)
    call opt%preconditioner(divide)
    call expect(bowl() > 0, "the start")
    call opt%scale("x", scales)
    call opt%taylor_test(bowl, passed, text, verdict=status, slope_ratio=ratio)
    call expect(status == talweg_taylor_passed .and. abs(ratio - 1) < 1e-6, "the verdict")
    call expect(passed .and. index(text, "agrees") > 0, "the Taylor test")
    status = talweg_running
    do while (status == talweg_running)
      call opt%step(bowl(), status)
    end do
    call expect(status == talweg_converged .and. all(abs(x - 2) < 1e-10), "the minimum")
    call expect(opt%report("iterations") < 4, "the preconditioner")
    call expect(index(opt%report_text(), "Converged") == 1, "the ending in words")
    call expect(opt%ending() /= talweg_ending_none, "an ending")
    call expect(opt%ending() == nint(opt%report("ending")), "the ending as a constant")
    call expect(opt%cause() == talweg_cause_none, "no cause")
    call opt%destroy()
  end subroutine

  !> The loss (2w - 6)^2/2 has the curvature 4.
  subroutine kfac_takes_newtons_step()
    type(talweg_optimizer) :: opt
    real(real64) :: inputs(1, 1), cotangents(1, 1)

    w = 0
    dw = -12
    inputs = 2
    call opt%create("method=kfac burn_in_steps=0 lr=1 damping=1e-20 norm_constraint=0", comm)
    call opt%add("w", w, dw)
    call opt%add_layer("only", "w")
    call expect(opt%wants_statistics(), "the wish for statistics")
    call talweg_fill_cotangents(cotangents, w, "estimator=probe", [1, 2], rank)
    call opt%record("only", inputs, cotangents)
    call opt%step()
    call expect(abs(w(1, 1) - 3) < 1e-8, "Newton's step")
    call opt%destroy()
  end subroutine

  subroutine double_the_direction(arrays)
    type(talweg_product), intent(in) :: arrays
    real(real64) :: direction(size(x, 1), size(x, 2))

    call arrays%get("x", direction)
    call arrays%put("x", 2*direction)
  end subroutine

  subroutine newton_by_requests_or_by_a_function(by_function)
    logical, intent(in) :: by_function
    type(talweg_optimizer) :: opt

    x = 1
    call opt%create("method=newton step_tolerance=1e-13", comm)
    call opt%add("x", x, slope)
    if (by_function) call opt%curvature_product(double_the_direction)
    do while (opt%request() /= talweg_request_none)
      if (opt%request() == talweg_request_product) then
        call expect(.not. by_function, "no request that a function answers")
        call double_the_direction(opt%request_arrays())
        call opt%step()
      else
        slope = 2*(x - 4)
        call opt%step(sum((x - 4)**2))
      end if
    end do
    call expect(all(abs(x - 4) < 1e-12), "Newton's minimum")
    call expect(opt%report("products") > 0, "a count of products")
    call opt%destroy()
  end subroutine

  !> Each entry of x is measured twice on each rank, with the errors 1 and -1, in its own scale.
  subroutine fill_misfits()
    misfits(1:6) = reshape(x/scales - 3, [6])
    misfits(7:12) = reshape(x/scales - 1, [6])
  end subroutine

  subroutine rounds()
    type(talweg_optimizer) :: opt
    integer, allocatable :: points(:)
    integer :: k, status

    x = scales
    call opt%create("method=gauss_newton derivatives=central_differences batch=8", comm)
    call opt%add("x", x)
    call opt%logarithms("x", scales)
    call opt%prior("x", 2*scales, 0*scales + 1)
    call opt%residuals(misfits)
    status = talweg_running
    do while (status == talweg_running)
      call opt%points(points)
      do k = 1 + rank, size(points), ranks
        call opt%show_point(points(k))
        call fill_misfits()
        call opt%answer(points(k))
      end do
      call opt%step(status=status)
    end do
    call expect(status == talweg_converged, "a fit in rounds")
    call expect(all(abs(x/scales - 2) < 1e-6), "its answer")
    call opt%destroy()
  end subroutine

  subroutine least_squares()
    type(talweg_optimizer) :: opt
    real(real64), target :: derivatives(12, 2, 3)
    real(real64) :: errors(2, 3), matrix(6, 6), variance
    integer :: i, j, verdict

    x = scales
    derivatives = 0
    do concurrent(i=1:2, j=1:3)
      derivatives(i + 2*j - 2::6, i, j) = 1/scales(i, j)
    end do
    call opt%create("method=gauss_newton", comm)
    call opt%add("x", x)
    call opt%residuals(misfits)
    call opt%jacobian("x", derivatives)
    call fill_misfits()
    call opt%check_jacobian(fill_misfits, verdict)
    call expect(verdict == talweg_taylor_passed, "a right Jacobian")
    do while (opt%request() /= talweg_request_none)
      call expect(opt%wants_derivatives() .neqv. opt%request() == talweg_request_residuals, "the request")
      call fill_misfits()
      call opt%step()
    end do
    call expect(all(abs(x/scales - 2) < 1e-7), "the fit")
    call opt%standard_errors("x", errors)
    call opt%covariance(matrix, variance)
    call expect(abs(variance - 12.0_real64*ranks/(12*ranks - 6)) < 1e-9, "the variance")
    call expect(all(abs(errors/scales - sqrt(variance/(2*ranks))) < 1e-9), "the standard errors")
    call expect(abs(sqrt(matrix(2, 2)) - errors(1, 2)) < 1e-9, "the order in the covariance")
    call expect(index(opt%uncertainty_text(), "degrees of freedom") > 0, "the uncertainty in words")
    call opt%destroy()
  end subroutine

  !> The least sum of squares with a prescribed sum, and a product of two entries that is large enough.
  subroutine constraints()
    logical :: is_met
    real(real64), target :: point(3), by_point(3), of_product(6)
    real(real64) :: found, multiplier
    integer :: status
    type(talweg_optimizer) :: opt

    point = [3, 1, 1]
    of_product = 0
    call opt%create("method=sqp", comm)
    call opt%add("point", point, by_point)
    call opt%add_constraint("sum", 3.0_real64, 3.0_real64)
    call opt%constraint_coefficients("sum", "point", [1, 1, 1]*1.0_real64)
    call opt%add_constraint("product", upper=0.0_real64)
    call opt%constraint_bounds("product", lower=4.0_real64)
    call opt%constraint_gradient("product", "point", of_product(::2))
    status = talweg_running
    do while (status == talweg_running)
      by_point = 2*point
      of_product(1:3:2) = point(2:1:-1)
      call opt%constraint_value("product", point(1)*point(2))
      call opt%step(sum(point**2), status)
    end do
    call opt%constraint_report("product", value=found, multiplier=multiplier, is_met=is_met)
    call expect(is_met, "a constraint that is met")
    call expect(status == talweg_converged .and. all(abs(point - [2, 2, -1]) < 1e-6), "a constrained minimum")
    call expect(abs(found - 4) < 1e-9 .and. abs(multiplier + 3) < 1e-5, "a constraint's report")
    call opt%destroy()
  end subroutine

  subroutine ranks_and_checkpoints()
    type(talweg_optimizer) :: opt
    real(real64), target :: nodes(3, 2), forces(3, 2)
    integer(int64), target :: cursor(2)
    integer, target :: field(0:3, 1)
    type :: cell
      integer :: kind_of, id
    end type
    type(cell), target :: cells(3)
    integer :: stat

    nodes = 0
    forces = rank + 1
    x = 0
    slope = rank + 1
    call opt%create("method=sgd lr=1", comm, reverse_axes=.true.)
    call opt%add("nodes", nodes, forces, talweg_indexed([rank, ranks + rank]))
    call opt%add("x", x, slope)
    call opt%add_extra("cursor", cursor)
    field = rank
    call opt%add_extra("field", field(1:2, :), talweg_box([2, ranks], [0, rank]))
    call opt%step()
    call expect(all(abs(nodes + rank + 1) < 1e-15), "rows with ids")
    call expect(all(abs(x + (ranks + 1)/2.0_real64) < 1e-15), "the mean over ranks")
    cursor = [5, 6]
    call opt%save("fortran_test.h5  ", stat)
    call expect((stat == 0) .eqv. (index(talweg_build_options(), "hdf5=on") > 0), "a save")
    if (stat == 0) then
      cursor = 0
      field = -1
      x = 7
      nodes = 7
      call opt%load_parameters("fortran_test.h5", ["x    ", "x    "])
      call expect(all(x < 0) .and. all(nodes > 0), "a warm start")
      call opt%load("fortran_test.h5")
      call expect(all(cursor == [5, 6]) .and. all(nodes < 0), "a load")
      call expect(all(field(:, 1) == [-1, rank, rank, -1]), "an extra with a box and a halo")
    end if
    call opt%destroy()

    call opt%create("method=sgd")
    call opt%add_extra("ids", cells%id, stat)
    call expect(stat == talweg_invalid_argument, "an extra that is not contiguous is refused")
    call opt%destroy()
  end subroutine
end module fortran_cases
