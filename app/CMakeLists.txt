find_package(CLI11 REQUIRED)

voxwarp_add_layer(app EXCLUDE "^app/main\\.cpp$")
voxwarp_optimise_lightly(voxwarp_app)
target_link_libraries(voxwarp_app PUBLIC voxwarp_workflow voxwarp_export
                      PRIVATE CLI11::CLI11)

# main() alone: a program is this and a GPU back end.
include(Version.cmake)
add_library(voxwarp_version_text STATIC "${version_source}")
add_dependencies(voxwarp_version_text voxwarp_version)
add_library(voxwarp_main OBJECT main.cpp)
target_link_libraries(voxwarp_main PUBLIC voxwarp_app voxwarp_version_text)

add_executable(voxwarp)
target_link_libraries(voxwarp PRIVATE voxwarp_main voxwarp_gpu)
install(TARGETS voxwarp DESTINATION bin)

# The build tree is laid out like an install prefix, so one rule finds the shipped configs.
file(MAKE_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "${PROJECT_BINARY_DIR}/share/voxwarp")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/configs" "${PROJECT_BINARY_DIR}/share/voxwarp/configs"
     SYMBOLIC)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/configs" DESTINATION share/voxwarp)
foreach(command train predict)
  file(CREATE_LINK voxwarp "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${command}" SYMBOLIC)
  install(FILES "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${command}" DESTINATION bin)
endforeach()
