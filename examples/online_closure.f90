!> A solver that learns a subgrid closure from its own fine grid as it runs. Then its coarse grid runs
!> with that closure. It can be killed, and carries on from its checkpoint on any number of ranks.
program online_closure
  use burgers_flow
  use closure_flags
  use mpi_f08
  use talweg
  implicit none

  integer, parameter :: stride = 40 ! the fine steps from one batch to the next
  real(dp), allocatable, target :: fine(:)
  real(dp), allocatable :: features(:, :), missing(:)
  real(dp), target :: time = 0
  real(dp) :: loss, started, seconds = 0
  integer :: provided, rank, ranks, step
  logical :: resumed = .false., should_stop = .false.
  character(32) :: words
  type(talweg_network) :: net
  type(talweg_optimizer) :: opt
  type(talweg_checkpoints) :: checkpoints

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call read_flags(rank)
  if (ranks*halo > all_cells) error stop "there are too many ranks for this grid"
  call decompose(rank, ranks)
  allocate (fine(1 - halo:ratio*cells + halo), features(0:cells, 6), missing(0:cells), source=0.0_dp)
  write (words, "(a, i0)") "seed=", seed

  call talweg_initialize()
  call net%create([6, 32, 32, 1], words)
  call opt%create("method="//trim(method)//" "//options, MPI_COMM_WORLD)
  call opt%add_network("closure", net)
  call opt%add_extra("time", time)
  call opt%add_extra("velocity", fine(1:ratio*cells), talweg_box([ratio*all_cells], [ratio*first]))
  if (folder /= "") call checkpoints%create(folder, "every=100 signals=both")
  if (folder /= "") call checkpoints%resume(opt, resumed)
  step = int(opt%step_count())
  if (resumed .and. rank == 0) print "(a, i0)", "resumed at step ", step

  call sample(merge(0, 100*stride, resumed)) ! until shocks have formed
  call net%standardize(features(1:, :), missing(1:))
  do while (step < steps .and. .not. should_stop)
    if (opt%wants_derivatives()) call sample(stride)
    started = MPI_Wtime()
    loss = net%backpropagate(features(1:, :), missing(1:))
    call opt%step(loss)
    seconds = seconds + MPI_Wtime() - started
    if (folder /= "") call checkpoints%update(opt, should_stop)
    step = int(opt%step_count())
    if (rank == 0 .and. mod(step, 200) == 0) &
      print "(a, i6, a, es10.3)", "step", step, "   loss", opt%report("objective")
  end do
  if (folder /= "" .and. .not. should_stop) call checkpoints%save(opt)
  call opt%restore_best()
  call run_with_closure()

  call checkpoints%destroy()
  call talweg_finalize()
  call MPI_Finalize()

contains

  !> Advances the fine grid, and finds the flux that the coarse one misses at each of its faces.
  subroutine sample(fine_steps)
    integer, intent(in) :: fine_steps
    real(dp) :: coarse(1 - halo:cells + halo), fine_flux(0:ratio*cells)

    call advance(fine, time, fine_step, fine_steps, resolved_flux)
    time = time + fine_steps*fine_step
    coarse = coarsened(fine)
    fine_flux = resolved_flux(fine)
    features(:, :) = stencils(coarse)
    missing(:) = fine_flux(::ratio) - resolved_flux(coarse)
  end subroutine

  function closed_flux(u) result(flux)
    real(dp), intent(in) :: u(1 - halo:)
    real(dp) :: flux(0:size(u) - 2*halo)

    call net%predict(stencils(u), flux)
    flux = flux + resolved_flux(u)
  end function

  !> Goes on beyond the training data, with the coarse grid beside the fine one.
  subroutine run_with_closure()
    real(dp), dimension(1 - halo:cells + halo) :: closed, bare, truth
    real(dp) :: predicted(0:cells), squares(2), errors(2)
    integer :: k

    closed = coarsened(fine)
    bare = closed
    squares = 0
    do k = 1, 100
      call advance(closed, time, 4*fine_step, stride/4, closed_flux)
      call advance(bare, time, 4*fine_step, stride/4, resolved_flux)
      call sample(stride)
      call net%predict(features, predicted)
      squares = squares + [total((predicted(1:) - missing(1:))**2), total(missing(1:)**2)]
    end do
    truth = coarsened(fine)
    errors = [total((closed(1:cells) - truth(1:cells))**2), total((bare(1:cells) - truth(1:cells))**2)]
    errors = sqrt(errors/total(truth(1:cells)**2))
    if (rank == 0) print "(4a, 2(a, i0), 4(a, es9.3))", "method=", trim(method), " status=", &
      trim(merge("interrupted", "finished   ", should_stop)), " ranks=", ranks, " steps=", &
      step, " training_seconds=", seconds, " flow_with_closure=", errors(1), &
      " flow_without=", errors(2), " error=", sqrt(squares(1)/squares(2))
  end subroutine
end program online_closure
