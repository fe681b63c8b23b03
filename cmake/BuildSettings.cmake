# Language level, output folders, warnings and the compiler cache.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# The layers also make up a shared library.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
# An installed program still finds libraries outside the system's folders, as in a conda environment.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM)
  # With a base directory, clones in different folders share their cache entries.
  foreach(language C CXX CUDA)
    set(CMAKE_${language}_COMPILER_LAUNCHER
        env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" "${CCACHE_PROGRAM}")
  endforeach()
endif()

set(warnings -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
             -Wnon-virtual-dtor -Woverloaded-virtual -Wimplicit-fallthrough
             -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports an impossible overlap inside std::string's own concatenation.
  list(APPEND warnings -Wno-restrict)
endif()
if(VOXWARP_SANITIZERS)
  # Instrumented code draws false warnings from GCC, and the ordinary build has the true ones.
  set(warnings -w)
  add_compile_options(-O1 -g1 -fsanitize=${VOXWARP_SANITIZERS} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${VOXWARP_SANITIZERS})
elseif(VOXWARP_WARNINGS_AS_ERRORS)
  list(APPEND warnings -Werror)
endif()

add_library(voxwarp_settings INTERFACE)
# Neither floating-point flag changes a result; they let loops with sqrt or a select vectorise.
target_compile_options(voxwarp_settings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:${warnings};-fno-math-errno;-fno-trapping-math;-fno-semantic-interposition>")

# For targets with no inner loops of their own, where -O3 buys only compile time.
function(voxwarp_optimise_lightly target)
  target_compile_options(${target} PRIVATE
    "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:-O1>")
endfunction()
