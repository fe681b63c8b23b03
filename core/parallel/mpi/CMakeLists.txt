# The transport between processes: a module that the program loads only under mpirun or srun.
if(VOXWARP_MPI)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(NOT MPI_C_FOUND)
  if(VOXWARP_MPI AND NOT VOXWARP_MPI STREQUAL "AUTO")
    message(FATAL_ERROR "VOXWARP_MPI is ON, but MPI was not found (Debian: libopenmpi-dev)")
  endif()
  message(STATUS "MPI: not used, so a job is limited to one machine")
  return()
endif()

message(STATUS "MPI: found, version ${MPI_C_VERSION} of the standard")
add_library(voxwarp_mpi MODULE mpi_transport.cpp)
target_link_libraries(voxwarp_mpi PRIVATE voxwarp_settings MPI::MPI_C)
target_compile_definitions(voxwarp_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
voxwarp_expose_folder(voxwarp_mpi core)
# It must lie in ../lib from the program.
add_dependencies(voxwarp_core voxwarp_mpi)
