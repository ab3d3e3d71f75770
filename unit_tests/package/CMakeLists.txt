# A user's project, built against the installed package.
cmake_minimum_required(VERSION 3.20)
project(Simulation LANGUAGES CXX)

find_package(Talweg REQUIRED)
add_executable(simulation ../../examples/quick_start.cpp)
target_link_libraries(simulation PRIVATE Talweg::talweg)
