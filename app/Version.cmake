# Generates `version_source`, which defines the text of --version. Each build runs this file as a
# script to ask git for the commit, and a new commit recompiles that one source.

if(CMAKE_SCRIPT_MODE_FILE)
  if(EXISTS "${root}/.git")
    execute_process(COMMAND git -C "${root}" describe --always --dirty --abbrev=12 --exclude=*
                    OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  if(NOT commit)
    set(commit unknown)
  endif()
  file(CONFIGURE OUTPUT "${output}" CONTENT [[
namespace voxwarp {
const char* version_text() { return "voxwarp ${version}, commit ${commit}\nbuilt with ${tools}"; }
}
]])
  return()
endif()

set(tools "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
# Adds a library if the CMake code in `folder` found it.
function(voxwarp_name_library name folder variable)
  get_directory_property(version DIRECTORY "${PROJECT_SOURCE_DIR}/${folder}" DEFINITION ${variable})
  if(version)
    set(tools "${tools}, ${name} ${version}" PARENT_SCOPE)
  endif()
endfunction()
voxwarp_name_library(CUDA core/cuda CUDAToolkit_VERSION)
file(STRINGS "${DNNL_INCLUDE_DIR}/oneapi/dnnl/dnnl_version.h" dnnl_version
     REGEX "^#define DNNL_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM dnnl_version REPLACE "[^0-9]" "")
list(JOIN dnnl_version "." dnnl_version)
string(APPEND tools ", oneDNN ${dnnl_version}")
voxwarp_name_library(Highway core hwy_VERSION)
voxwarp_name_library(ITK data ITK_VERSION)
voxwarp_name_library(HDF5 data HDF5_VERSION)
voxwarp_name_library(fmt core fmt_VERSION)
voxwarp_name_library(yaml-cpp engine yaml-cpp_VERSION)
voxwarp_name_library(CLI11 app CLI11_VERSION)

set(version_source "${PROJECT_BINARY_DIR}/generated/version.cpp")
add_custom_target(voxwarp_version
  COMMAND "${CMAKE_COMMAND}" "-Droot=${PROJECT_SOURCE_DIR}" "-Doutput=${version_source}"
          "-Dversion=${PROJECT_VERSION}" "-Dtools=${tools}" -P "${CMAKE_CURRENT_LIST_FILE}"
  BYPRODUCTS "${version_source}" COMMENT "Reading the commit" VERBATIM)
