find_package(fmt REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

voxwarp_add_layer(core EXCLUDE "^core/(cuda|parallel/mpi)/")
target_link_libraries(voxwarp_core PUBLIC fmt::fmt Threads::Threads
                      PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})

include(cpu/Libraries.cmake)
add_subdirectory(cuda)
add_subdirectory(parallel/mpi)
