program simulation
  use talweg
  implicit none
  real, target :: field(3) = 0, gradient(3) = 1
  type(talweg_optimizer) :: optimizer

  call talweg_initialize()
  call optimizer%create("method=adam")
  call optimizer%add("field", field, gradient)
  call optimizer%step()
  call optimizer%destroy()
  call talweg_finalize()
  if (any(field >= 0)) error stop "the field has not moved"
end program simulation
