cmake_minimum_required(VERSION 3.25)
# ITK's and HDF5's package files need the C language.
project(voxwarp VERSION 0.2.0 LANGUAGES C CXX)

set(VOXWARP_CUDA AUTO CACHE STRING "Build the GPU back end: AUTO, ON or OFF")
set(VOXWARP_MPI AUTO CACHE STRING "Build the transport between machines: AUTO, ON or OFF")
set(VOXWARP_SANITIZERS "" CACHE STRING "The value of -fsanitize=, such as address,undefined")
option(VOXWARP_UNITY "Compile the files of each folder together, which halves a whole build" ON)
option(VOXWARP_TESTS "Build the tests" ON)
option(VOXWARP_WARNINGS_AS_ERRORS "Fail on any compiler warning" ON)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(BuildSettings)
include(Cuda)
include(Layers)
include(Protobuf)

add_subdirectory(core)
add_subdirectory(models)
add_subdirectory(data)
add_subdirectory(engine)
add_subdirectory(report)
add_subdirectory(deepreg)
add_subdirectory(export)
add_subdirectory(workflow)
add_subdirectory(app)
include(Library)
include(Package)
# Set by pip, through pyproject.toml.
if(SKBUILD)
  add_subdirectory(python)
endif()

if(VOXWARP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

# All but the tests.
add_custom_target(voxwarp_programs)
add_dependencies(voxwarp_programs voxwarp voxwarp_library)
