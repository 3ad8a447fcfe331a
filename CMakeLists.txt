cmake_minimum_required(VERSION 3.18)
project(pmlt VERSION 0.1.0 LANGUAGES CXX)

add_library(pmlt INTERFACE)
add_library(pmlt::pmlt ALIAS pmlt)
target_compile_features(pmlt INTERFACE cxx_std_17)
target_include_directories(pmlt INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>
  $<INSTALL_INTERFACE:include>)

option(PMLT_PYTHON "Build the Python modules" ${SKBUILD})
option(PMLT_STRICT "Make warnings errors in pmlt's own programs" OFF)
if(PMLT_STRICT)
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
endif()

if(PMLT_PYTHON)
  add_subdirectory(bindings)
endif()

# A wheel carries the same headers and CMake package, below its own folder.
include(CMakePackageConfigHelpers)
write_basic_package_version_file(pmltConfigVersion.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(DIRECTORY cpp/include/ DESTINATION include)
install(TARGETS pmlt EXPORT pmlt)
install(EXPORT pmlt NAMESPACE pmlt:: FILE pmltConfig.cmake DESTINATION share/cmake/pmlt)
install(FILES ${PROJECT_BINARY_DIR}/pmltConfigVersion.cmake DESTINATION share/cmake/pmlt)
