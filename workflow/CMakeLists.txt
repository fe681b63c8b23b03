voxwarp_add_layer(workflow)
voxwarp_optimise_lightly(voxwarp_workflow)
target_compile_definitions(voxwarp_workflow PRIVATE "VOXWARP_VERSION=\"${PROJECT_VERSION}\"")
target_link_libraries(voxwarp_workflow PUBLIC voxwarp_report voxwarp_deepreg)
