# In Debian's Trilinos 13, Kokkos::kokkos names an include folder that does not exist.
if(TARGET trilinos_kokkoscore AND Kokkos_INCLUDE_DIRS)
  set_target_properties(Kokkos::kokkos PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${Kokkos_INCLUDE_DIRS}")
endif()
