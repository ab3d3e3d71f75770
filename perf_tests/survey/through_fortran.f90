!> The tasks of task.h through the Fortran API.
module survey_tasks
  use, intrinsic :: iso_c_binding
  use talweg
  implicit none
  private
  public :: time_task

  integer(c_int), parameter :: period = 10, features = 6
  character(:), allocatable :: options, task_kind
  integer :: rows, side
  type(talweg_optimizer) :: opt
  type(talweg_network) :: net
  real(c_float), pointer :: inputs(:, :), targets(:)
  real(c_double), allocatable, target :: direction(:), image(:)

  interface
    subroutine task_open(name, count, extent) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), value :: count, extent
    end subroutine
    type(c_ptr) function task_array(name) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
    end function
    subroutine task_restart() bind(c)
    end subroutine
    real(c_double) function task_objective() bind(c)
      import
    end function
    real(c_double) function task_limit() bind(c)
      import
    end function
    subroutine task_multiply(from, to) bind(c)
      import
      real(c_double), intent(in) :: from(*)
      real(c_double), intent(out) :: to(*)
    end subroutine
    subroutine task_residuals() bind(c)
    end subroutine
    subroutine task_jacobian() bind(c)
    end subroutine
    real(c_double) function task_seconds(work, calls) bind(c)
      import
      type(c_funptr), value :: work
      integer(c_int), value :: calls
    end function
  end interface

contains

  function vector(name, length)
    character(*), intent(in) :: name
    integer, intent(in) :: length
    real(c_double), pointer :: vector(:)
    call c_f_pointer(task_array(name // c_null_char), vector, [length])
  end function

  subroutine add_rows()
    real(c_double), pointer :: jacobian(:, :)
    call c_f_pointer(task_array("jacobian" // c_null_char), jacobian, [side, rows])
    call opt%add("x", vector("x", side))
    call opt%residuals(vector("residuals", rows))
    call opt%jacobian("x", jacobian)
  end subroutine

  subroutine fit() bind(c, name="survey_fit")
    integer :: status
    call task_restart()
    call opt%create(options, reverse_axes=.true.)
    call add_rows()
    status = talweg_running
    do while (status == talweg_running)
      call task_residuals()
      if (opt%wants_derivatives()) call task_jacobian()
      call opt%step(status=status)
    end do
    call opt%destroy()
  end subroutine

  subroutine multiply(arrays)
    type(talweg_product), intent(in) :: arrays
    call arrays%get("x", direction)
    call task_multiply(direction, image)
    call arrays%put("x", image)
  end subroutine

  subroutine minimize() bind(c, name="survey_minimize")
    integer :: status
    call task_restart()
    call opt%create(options)
    call opt%add("x", vector("x", side), vector("gradient", side))
    call opt%bounds("x", 0d0, 1d0)
    if (task_kind == "curved") call opt%curvature_product(multiply)
    if (task_kind == "limited") then
      call opt%add_constraint("limit", upper=0d0)
      call opt%constraint_gradient("limit", "x", vector("limit_gradient", side))
    end if
    status = talweg_running
    do while (status == talweg_running)
      if (task_kind == "limited") call opt%constraint_value("limit", task_limit())
      call opt%step(task_objective(), status)
    end do
    call opt%destroy()
  end subroutine

  subroutine step() bind(c, name="survey_step")
    if (task_kind == "network") then
      call opt%step(net%backpropagate(inputs, targets))
    else
      call opt%step()
    end if
  end subroutine

  subroutine prepare_steps()
    real(c_float), pointer :: values(:, :, :), slopes(:, :, :)
    integer :: k
    call opt%create(options, reverse_axes=.true.)
    select case (task_kind)
    case ("network")
      call c_f_pointer(task_array("inputs" // c_null_char), inputs, [features, rows])
      call c_f_pointer(task_array("targets" // c_null_char), targets, [rows])
      call net%create([features, side, side, 1], reverse_axes=.true.)
      call opt%add_network("net", net)
    case ("samples")
      call add_rows()
    case default
      call c_f_pointer(task_array("values" // c_null_char), values, [side, side, rows])
      call c_f_pointer(task_array("slopes" // c_null_char), slopes, [side, side, rows])
      do k = 1, rows
        call opt%add(achar(iachar("a") + k), values(:, :, k), slopes(:, :, k))
      end do
    end select
  end subroutine

  !> Takes the program's four arguments.
  real(c_double) function time_task(words) result(seconds)
    character(*), intent(in) :: words(4)
    options = trim(words(1))
    task_kind = trim(words(2))
    read (words(3), *) rows
    read (words(4), *) side
    allocate (direction(side), image(side))
    call task_open(task_kind // c_null_char, int(rows, c_int64_t), int(side, c_int64_t))
    select case (task_kind)
    case ("tensors", "network", "samples")
      call prepare_steps()
      seconds = task_seconds(c_funloc(step), period)
    case ("fit")
      seconds = task_seconds(c_funloc(fit), 1)
    case default
      seconds = task_seconds(c_funloc(minimize), 1)
    end select
  end function
end module

!> Prints the seconds of a task: OPTIONS KIND COUNT SIZE
program through_fortran
  use survey_tasks
  use talweg
  implicit none
  character(200) :: words(4)
  integer :: k

  do k = 1, 4
    call get_command_argument(k, words(k))
  end do
  call talweg_initialize()
  print "(es12.5)", time_task(words)
  call talweg_finalize()
end program
