find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
if(TALWEG_ENABLE_EXAMPLES)
  find_package(ZLIB REQUIRED)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.c)
list(FILTER sources EXCLUDE REGEX "/unit_tests/(package|programs)/")
if(NOT TALWEG_ENABLE_EXAMPLES)
  list(FILTER sources EXCLUDE REGEX "/unit_tests/examples/")
endif()
if(NOT TALWEG_ENABLE_MPI)
  list(FILTER sources EXCLUDE REGEX "/mpi_[a-z_]*.cpp$")
endif()
if(NOT TALWEG_ENABLE_HDF5)
  list(FILTER sources EXCLUDE REGEX "/unit_tests/checkpoint/")
endif()

add_executable(unit_tests ${sources})
target_include_directories(unit_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
set(TALWEG_TEST_FILES ${PROJECT_SOURCE_DIR} CACHE STRING "Where the tests find docs/ and unit_tests/")
target_compile_definitions(unit_tests PRIVATE TALWEG_SOURCE_DIR="${TALWEG_TEST_FILES}")
target_link_libraries(unit_tests PRIVATE talweg_objects GTest::gmock nlohmann_json::nlohmann_json
                      ${CMAKE_DL_LIBS})
# The tests spend their time in the library, and compile twice as fast like this.
target_compile_options(unit_tests PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang>:-O0>)
talweg_set_warnings(unit_tests)
talweg_unite_by_folder(unit_tests)
if(TALWEG_ENABLE_EXAMPLES)
  target_link_libraries(unit_tests PRIVATE example_support ZLIB::ZLIB)
endif()

# Each public header compiles alone.
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
     ${PROJECT_SOURCE_DIR}/include/talweg/*.hpp)
add_library(headers_alone OBJECT)
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT ${header}.cpp CONTENT "#include <${header}>\n")
  target_sources(headers_alone PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${header}.cpp)
endforeach()
target_link_libraries(headers_alone PRIVATE Talweg::talweg)
talweg_set_warnings(headers_alone)
set_target_properties(headers_alone PROPERTIES UNITY_BUILD OFF)

if(TALWEG_ENABLE_MPI)
  include(docs/Snippets.cmake)
endif()

# talweg_add_test(NAME RANKS n [ENVIRONMENT ...] COMMAND ...). The time limit turns a hang into a
# failure. Open MPI needs leave to run as root, and to put more ranks than cores on a machine.
# Tests run side by side, perhaps among other work, so a rank or a thread that waits must not spin.
function(talweg_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "RANKS" "ENVIRONMENT;COMMAND")
  set(environment KOKKOS_DISABLE_WARNINGS=1 OMPI_ALLOW_RUN_AS_ROOT=1
      OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
      PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_mpi_yield_when_idle=1
      OMP_WAIT_POLICY=passive ${test_ENVIRONMENT})
  if(test_RANKS GREATER 1)
    list(PREPEND test_COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${test_RANKS}
         ${MPIEXEC_PREFLAGS})
    list(PREPEND environment OMP_NUM_THREADS=1)
  endif()
  add_test(NAME ${name} COMMAND ${test_COMMAND} COMMAND_EXPAND_LISTS)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 PROCESSORS ${test_RANKS}
                       ENVIRONMENT "${environment}")
endfunction()

# Suites whose names start with "Ranks" work on any number of ranks; the others on one.
set(program $<TARGET_FILE:unit_tests>)
talweg_add_test(one_rank RANKS 1 ENVIRONMENT OMP_NUM_THREADS=2 COMMAND ${program})
# Each further run leaves out what its setting cannot affect. The first run has tried the large
# factorisations with the vendor's routines and the portable ones.
set(settled Sides/*:*SlurmsEndTime*)
set(of_files *Resume*:RanksSharedFiles*:RanksCheckpoint*:RanksPieces*:RanksWrites*:RanksRunLog*)
set(without_matrices *Lbfgs*:Newton*:RanksNewton*:*SolverContract*:Mma*:Sqp*)
talweg_add_test(one_rank_device_path RANKS 1 ENVIRONMENT OMP_NUM_THREADS=2 TALWEG_TEST_DEVICE=1
                COMMAND ${program} --gtest_filter=-${settled})
talweg_add_test(one_rank_baseline_vectors RANKS 1
                ENVIRONMENT OMP_NUM_THREADS=1 TALWEG_VECTOR_WIDTH=baseline
                COMMAND ${program} --gtest_filter=-${settled}:${of_files})
talweg_add_test(one_rank_portable_algebra RANKS 1 ENVIRONMENT OMP_NUM_THREADS=2 TALWEG_DENSE=portable
                COMMAND ${program} --gtest_filter=-${settled}:${without_matrices})
set(device_path_on_ranks Ranks*)
if(TALWEG_GPU_ALGEBRA STREQUAL "none")
  # The mock device takes the same paths more strictly. It cannot run the tests that read results as
  # host arrays, or count Kokkos's own allocations, and it is slow with thousands of arrays.
  set(not_on_mock Ranks*FromC Ranks*EstimateTheirMemory* Ranks*BuffersFollowTheFormulas
      RanksSharedFiles.ManySmallParameters*)
  list(JOIN not_on_mock : device_path_on_ranks)
  set(left_out *FromC:${device_path_on_ranks}:${settled})
  talweg_add_test(one_rank_mock_device RANKS 1 ENVIRONMENT OMP_NUM_THREADS=1 TALWEG_TEST_DEVICE=strict
                  COMMAND ${program} --gtest_filter=Ranks*:Fit*:GaussNewton*:Lbfgs*:Mma*:Sqp*:Network*:Cotangents*:Random*:Functional*:Sweep*:Roots*:MatrixMethods*-${left_out})
  if(TALWEG_ENABLE_MPI)
    talweg_add_test(ranks_2_mock_device RANKS 2 ENVIRONMENT TALWEG_TEST_DEVICE=strict
                    COMMAND ${program} --gtest_filter=Ranks*-${left_out})
  endif()
  add_executable(planted_mistake programs/planted_mistake.cpp)
  target_link_libraries(planted_mistake PRIVATE talweg_objects)
  talweg_set_warnings(planted_mistake)
  talweg_add_test(planted_mistakes RANKS 1
                  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/core/planted.sh $<TARGET_FILE:planted_mistake>)
endif()
talweg_add_test(kernel_names RANKS 1
                COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/core/kernel_names.sh $<TARGET_OBJECTS:talweg_objects>)
talweg_add_test(same_bits RANKS 1 COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/comm/same_bits.sh ${program})
if(TALWEG_ENABLE_MPI)
  foreach(ranks 2 3 4)
    talweg_add_test(ranks_${ranks} RANKS ${ranks} COMMAND ${program} --gtest_filter=Ranks*)
  endforeach()
  if(TALWEG_ENABLE_HDF5)
    # Open MPI has two implementations of MPI-IO, and the runs above take the other one.
    talweg_add_test(ranks_3_romio RANKS 3 ENVIRONMENT OMPI_MCA_io=^ompio
                    COMMAND ${program} --gtest_filter=RanksCheckpoint*:RanksPieces*)
  endif()
  talweg_add_test(ranks_7 RANKS 7 COMMAND ${program} --gtest_filter=RanksReproducible*)
  talweg_add_test(ranks_2_device_path RANKS 2 ENVIRONMENT TALWEG_TEST_DEVICE=1
                  COMMAND ${program} --gtest_filter=${device_path_on_ranks})
  talweg_add_test(ranks_2_two_threads RANKS 2 ENVIRONMENT OMP_NUM_THREADS=2
                  COMMAND ${program} --gtest_filter=RanksReproducible*)
endif()

if(TALWEG_ENABLE_EXAMPLES AND TALWEG_ENABLE_HDF5)
  foreach(check pinn_accuracy pinn_soap pinn_kfac pinn_gauss_newton pinn_resume pinn_methods classify_accuracy classify_kfac
          classify_steps classify_resume torsion torsion_newton conductivity conductivity_newton
          burgers burgers_gauss_newton closure topology topology_loads vmc surrogate c fortran bad_input)
    talweg_add_test(example_${check} RANKS 1
      COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/examples/end_to_end.sh ${check}
              ${PROJECT_BINARY_DIR}/examples ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG})
    set_tests_properties(example_${check} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
  talweg_add_test(slurm_requeue RANKS 1 COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/examples/slurm.sh
                  ${PROJECT_SOURCE_DIR}/examples/slurm/pinn_poisson.sbatch ${PROJECT_BINARY_DIR})
  set_tests_properties(slurm_requeue PROPERTIES SKIP_RETURN_CODE 77)
endif()

if(TALWEG_ENABLE_HDF5)
  talweg_add_test(command RANKS 1 COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/command/check.sh
                  $<TARGET_FILE:talweg_command> ${CMAKE_CURRENT_SOURCE_DIR}/reference/checkpoints)
endif()

if(TALWEG_ENABLE_MPI AND TALWEG_ENABLE_HDF5)
  talweg_add_test(manual_programs RANKS 1 ENVIRONMENT OMP_NUM_THREADS=1
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/docs/programs.sh ${PROJECT_SOURCE_DIR}/docs/getting-started.md
            ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${manual_programs})
  add_executable(doomed_run programs/doomed_run.cpp)
  target_link_libraries(doomed_run PRIVATE Talweg::talweg)
  talweg_set_warnings(doomed_run)
  foreach(check at_every_call at_random)
    talweg_add_test(killed_${check} RANKS 1
      COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/checkpoint/kill.sh ${check} $<TARGET_FILE:doomed_run>
              ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG})
  endforeach()
  if(TALWEG_ENABLE_EXAMPLES)
    talweg_add_test(four_hosts RANKS 1
                    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/examples/four_hosts.sh ${PROJECT_BINARY_DIR})
    set_tests_properties(four_hosts PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endif()

if(TALWEG_ENABLE_MPI AND TALWEG_ENABLE_HDF5)
  # Each of these replaces MPI's functions in a way of its own.
  foreach(name failing_rank many_ranks)
    add_executable(${name} programs/${name}.cpp)
    target_link_libraries(${name} PRIVATE Talweg::talweg GTest::gmock)
    talweg_set_warnings(${name})
  endforeach()
  talweg_add_test(failing_rank RANKS 2 COMMAND $<TARGET_FILE:failing_rank>)
  talweg_add_test(many_ranks RANKS 1 COMMAND $<TARGET_FILE:many_ranks>)
endif()

if(TALWEG_ENABLE_FORTRAN)
  add_executable(fortran_test programs/fortran_test.F90 programs/fortran_cases.F90
                 programs/fortran_utilities.F90)
  target_link_libraries(fortran_test PRIVATE Talweg::fortran)
  talweg_set_warnings(fortran_test)
  talweg_add_test(fortran RANKS 1 COMMAND $<TARGET_FILE:fortran_test>)
  if(TALWEG_ENABLE_MPI)
    talweg_add_test(fortran_ranks_3 RANKS 3 COMMAND $<TARGET_FILE:fortran_test>)
    set_tests_properties(fortran fortran_ranks_3 PROPERTIES RESOURCE_LOCK fortran_test.h5)
  endif()
endif()

set(check bash ${CMAKE_CURRENT_SOURCE_DIR}/package/check.sh)
talweg_add_test(installed_package RANKS 1
                COMMAND ${check} installed ${PROJECT_BINARY_DIR} "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}")
talweg_add_test(fetched_package RANKS 1
  COMMAND ${check} fetched ${PROJECT_BINARY_DIR} "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}"
          -DKokkos_DIR=${Kokkos_DIR} -DTALWEG_ENABLE_MPI=${TALWEG_ENABLE_MPI}
          -DTALWEG_ENABLE_HDF5=${TALWEG_ENABLE_HDF5} -DTALWEG_ENABLE_LAPACK=${TALWEG_ENABLE_LAPACK})
set_tests_properties(fetched_package PROPERTIES RUN_SERIAL ON)
