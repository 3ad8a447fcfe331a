cmake_minimum_required(VERSION 3.18)
project(pmlt VERSION 0.1.0 LANGUAGES CXX)

add_library(pmlt INTERFACE)
add_library(pmlt::pmlt ALIAS pmlt)
target_compile_features(pmlt INTERFACE cxx_std_17)
target_include_directories(pmlt INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>
  $<INSTALL_INTERFACE:include>)

# The same, with every instruction of the building machine, such as AVX2 or NEON's dot products.
add_library(pmlt_native INTERFACE)
add_library(pmlt::native ALIAS pmlt_native)
set_target_properties(pmlt_native PROPERTIES EXPORT_NAME native)
target_link_libraries(pmlt_native INTERFACE pmlt)
target_compile_options(pmlt_native INTERFACE -march=native)

# The C interface is one source file, so that it is built with the flags of whatever links it.
add_library(pmlt_c INTERFACE)
add_library(pmlt::c ALIAS pmlt_c)
set_target_properties(pmlt_c PROPERTIES EXPORT_NAME c)
target_link_libraries(pmlt_c INTERFACE pmlt)
target_sources(pmlt_c INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/capi/pmlt.cpp>
  $<INSTALL_INTERFACE:share/pmlt/capi/pmlt.cpp>)
target_include_directories(pmlt_c INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/capi>
  $<INSTALL_INTERFACE:share/pmlt/capi>)

option(PMLT_PYTHON "Build the Python modules" OFF)
option(PMLT_STRICT "Make warnings errors in pmlt's own programs" OFF)
if(PMLT_STRICT)
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
endif()

if(PMLT_PYTHON)
  add_subdirectory(bindings)
endif()

if(NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  return() # A project that adds this folder installs only its own files.
endif()

# A wheel carries the same headers and CMake package, below its own folder.
include(CMakePackageConfigHelpers)
write_basic_package_version_file(pmltConfigVersion.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(DIRECTORY cpp/include/ DESTINATION include)
install(DIRECTORY cpp/capi cpp/emulator cpp/examples DESTINATION share/pmlt)
install(TARGETS pmlt pmlt_native pmlt_c EXPORT pmlt)
install(EXPORT pmlt NAMESPACE pmlt:: FILE pmltConfig.cmake DESTINATION share/cmake/pmlt)
install(FILES ${PROJECT_BINARY_DIR}/pmltConfigVersion.cmake DESTINATION share/cmake/pmlt)
