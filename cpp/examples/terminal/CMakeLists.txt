cmake_minimum_required(VERSION 3.18)
set(CMAKE_BUILD_TYPE Release CACHE STRING "The engine is many times slower without optimisation")
project(terminal LANGUAGES CXX)

find_package(pmlt CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_library(SODIUM sodium REQUIRED)

add_executable(terminal terminal.cpp)
target_link_libraries(terminal PRIVATE pmlt::pmlt Threads::Threads ${SODIUM})
if(NOT CMAKE_CROSSCOMPILING)
  target_link_libraries(terminal PRIVATE pmlt::native)
endif()
