# Not find_package(ONNX): Debian's package file names libraries that the package does not have.
find_path(ONNX_INCLUDE_DIR onnx/checker.h REQUIRED)
find_library(ONNX_LIBRARY onnx REQUIRED)
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
find_package(nlohmann_json REQUIRED)

voxwarp_add_layer(export)
voxwarp_optimise_lightly(voxwarp_export)
target_include_directories(voxwarp_export SYSTEM PRIVATE "${ONNX_INCLUDE_DIR}")
target_compile_definitions(voxwarp_export PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_link_libraries(voxwarp_export
  PUBLIC voxwarp_engine
  PRIVATE "${ONNX_LIBRARY}" "${ONNX_PROTO_LIBRARY}" PkgConfig::protobuf nlohmann_json::nlohmann_json)
