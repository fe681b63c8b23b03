find_package(fmt REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

voxwarp_add_layer(core EXCLUDE "^core/(cuda|parallel/mpi)/" PUBLISHES extent.h geometry.h runtime.h)
target_link_libraries(voxwarp_core PUBLIC fmt::fmt Threads::Threads
                      PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})

# From version 12.2, fmt/core.h declares fmt::format only on request.
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  target_compile_definitions(voxwarp_core PUBLIC FMT_DEPRECATED_HEAVY_CORE)
endif()

include(cpu/Libraries.cmake)
add_subdirectory(cuda)
add_subdirectory(parallel/mpi)
