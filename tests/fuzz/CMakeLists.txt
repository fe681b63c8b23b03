# Only compiled here, so that the targets keep up with the code. scripts/fuzz builds and runs them.
if(VOXWARP_SANITIZERS)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(voxwarp_fuzz OBJECT ${sources})
target_link_libraries(voxwarp_fuzz PRIVATE voxwarp_app voxwarp_test_support)
voxwarp_optimise_lightly(voxwarp_fuzz)
