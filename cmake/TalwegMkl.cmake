# What to ask of oneMKL, unless the project says otherwise. Its 64-bit interface would take the place
# of the host's BLAS, which Talweg calls with 32-bit integers, and from threads of its own.
if(NOT DEFINED MKL_INTERFACE AND NOT DEFINED MKL_INTERFACE_FULL)
  set(MKL_INTERFACE lp64)
endif()
if(NOT DEFINED MKL_THREADING)
  set(MKL_THREADING sequential)
endif()
