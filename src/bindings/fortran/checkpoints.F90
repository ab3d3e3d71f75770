!> The Fortran form of talweg::Checkpoints, whose C++ header says what each call does.
module talweg_checkpointing
  use talweg_c_api
  use talweg_optimizers
  use talweg_support
  implicit none
  private

  !> Why a run should end now.
  integer, parameter, public :: talweg_stop_none = 0, talweg_stop_signal = 1, talweg_stop_deadline = 2

  !> Keeps recent checkpoints in a folder, and says when a run should stop for a signal or a
  !> deadline.
  type, public :: talweg_checkpoints
    type(c_ptr) :: handle = c_null_ptr !< for calls of the C API
  contains
    procedure :: create !< opens a folder, with the options in docs/options.md
    procedure :: destroy !< puts the earlier signal handlers back
    procedure :: resume !< loads the newest sound checkpoint, if there is any; collective
    procedure :: passed_over !< says why `resume` skipped each damaged checkpoint
    procedure :: update !< call after each step; saves if a checkpoint is due; collective
    procedure :: save => save_now !< saves a checkpoint now; collective
    procedure :: resumed_path !< the file that the last `resume` loaded; empty if there is none
    procedure :: saved_path !< the file that the last `save` wrote; empty if there is none
  end type

contains

  subroutine create(self, folder, options, stat)
    class(talweg_checkpoints), intent(inout) :: self
    character(*), intent(in) :: folder
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: stat

    call self%destroy()
    call finish(c_checkpoints_create(c_text(folder), c_text(options), self%handle), stat)
  end subroutine

  subroutine destroy(self)
    class(talweg_checkpoints), intent(inout) :: self

    call c_checkpoints_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  !> Why the last `resume` skipped its damaged file with this number, counted from 1. The result is
  !> empty if there is no such file.
  function passed_over(self, number) result(reason)
    class(talweg_checkpoints), intent(in) :: self
    integer, intent(in) :: number
    character(:), allocatable :: reason

    reason = from_c(c_checkpoints_passed_over(self%handle, number - 1))
  end function

  subroutine resume(self, optimizer, resumed, stat)
    class(talweg_checkpoints), intent(in) :: self
    type(talweg_optimizer), intent(in) :: optimizer
    logical, intent(out), optional :: resumed
    integer, intent(out), optional :: stat
    integer(c_int) :: own

    own = 0
    call finish(c_checkpoints_resume(self%handle, optimizer%handle, own), stat)
    if (present(resumed)) resumed = own /= 0
  end subroutine

  !> `stop_reason` is one of the constants talweg_stop_*.
  subroutine update(self, optimizer, should_stop, saved, stat, stop_reason)
    class(talweg_checkpoints), intent(in) :: self
    type(talweg_optimizer), intent(in) :: optimizer
    logical, intent(out), optional :: should_stop, saved
    integer, intent(out), optional :: stat, stop_reason
    integer(c_int) :: has_saved, reason

    has_saved = 0
    reason = 0
    call finish(c_checkpoints_update(self%handle, optimizer%handle, has_saved, reason), stat)
    if (present(should_stop)) should_stop = reason /= 0
    if (present(stop_reason)) stop_reason = reason
    if (present(saved)) saved = has_saved /= 0
  end subroutine

  subroutine save_now(self, optimizer, stat)
    class(talweg_checkpoints), intent(in) :: self
    type(talweg_optimizer), intent(in) :: optimizer
    integer, intent(out), optional :: stat

    call finish(c_checkpoints_save(self%handle, optimizer%handle), stat)
  end subroutine

  function resumed_path(self) result(path)
    class(talweg_checkpoints), intent(in) :: self
    character(:), allocatable :: path

    path = from_c(c_resumed_path(self%handle))
  end function

  function saved_path(self) result(path)
    class(talweg_checkpoints), intent(in) :: self
    character(:), allocatable :: path

    path = from_c(c_saved_path(self%handle))
  end function
end module talweg_checkpointing
