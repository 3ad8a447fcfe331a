cmake_minimum_required(VERSION 3.18)
set(CMAKE_BUILD_TYPE Release CACHE STRING "The engine is many times slower without optimisation")
project(door LANGUAGES C CXX) # The interface itself is C++.

find_package(pmlt CONFIG REQUIRED)

add_executable(door door.c)
target_link_libraries(door PRIVATE pmlt::c pmlt::native)
# Run "pmlt export -o model.h" in the build folder first.
target_include_directories(door PRIVATE ${PROJECT_BINARY_DIR})
