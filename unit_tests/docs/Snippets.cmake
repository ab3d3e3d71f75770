# Compiles each C++ block of the README and the manual as the body of a function. The names that a
# block takes for granted are in surroundings.hpp.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

set(functions "")
set(count 0)
foreach(page IN LISTS pages)
  file(READ ${page} rest)
  while(rest MATCHES "```cpp\n([^`]*)```(.*)")
    set(rest "${CMAKE_MATCH_2}")
    string(REGEX REPLACE "#include[^\n]*" "" block "${CMAKE_MATCH_1}")
    math(EXPR count "${count} + 1")
    string(APPEND functions "// ${page}\nvoid snippet_${count}() {\n${block}}\n\n")
  endwhile()
endforeach()
if(count EQUAL 0)
  message(FATAL_ERROR "The manual has no C++ block, or its fences have changed.")
endif()

file(CONFIGURE OUTPUT snippets.cpp @ONLY
     CONTENT "#include \"surroundings.hpp\"\n\nnamespace manual {\n\n@functions@}\n")
add_library(manual_snippets OBJECT ${CMAKE_CURRENT_BINARY_DIR}/snippets.cpp)
target_include_directories(manual_snippets PRIVATE ${CMAKE_CURRENT_LIST_DIR})
target_link_libraries(manual_snippets PRIVATE Talweg::talweg)
target_compile_options(manual_snippets PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang>:-O0>)
