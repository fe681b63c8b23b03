find_package(GIF REQUIRED)
find_package(JPEG REQUIRED)
find_package(ZLIB REQUIRED)
# For its base64.
find_package(yaml-cpp REQUIRED)

voxwarp_add_layer(report)
include(pages/Assets.cmake)
target_sources(voxwarp_report PRIVATE "${report_assets_source}")
voxwarp_add_messages(voxwarp_report tensorboard)
voxwarp_optimise_lightly(voxwarp_report)
target_link_libraries(voxwarp_report
  PUBLIC voxwarp_engine
  PRIVATE GIF::GIF JPEG::JPEG ZLIB::ZLIB $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
