cmake_minimum_required(VERSION 3.18)
set(CMAKE_BUILD_TYPE Release CACHE STRING "The engine is many times slower without optimisation")
project(compare LANGUAGES CXX)

set(PMLT_SOURCE "" CACHE PATH "A checkout of pmlt, to use in place of an installed one")
if(PMLT_SOURCE)
  add_subdirectory(${PMLT_SOURCE} pmlt)
else()
  find_package(pmlt CONFIG REQUIRED)
endif()

add_executable(compare compare.cpp)
# pmlt::native uses all that this machine has, such as AVX2. pmlt::pmlt leaves that choice to you.
target_link_libraries(compare PRIVATE pmlt::native)
