# Python loads the tasks too, so that the peers get the same ones.
add_library(survey_task SHARED task.cpp)

add_executable(through_cpp through_cpp.cpp)
add_executable(through_c through_c.c)
target_link_libraries(through_cpp PRIVATE Talweg::talweg survey_task)
target_link_libraries(through_c PRIVATE Talweg::talweg survey_task)
foreach(name survey_task through_cpp through_c)
  talweg_set_warnings(${name})
endforeach()

if(TALWEG_ENABLE_FORTRAN)
  add_executable(through_fortran through_fortran.f90)
  target_link_libraries(through_fortran PRIVATE Talweg::fortran survey_task)
  talweg_set_warnings(through_fortran)
endif()
