# LevelDB's own package file would link Snappy too, and need its development package.
find_library(LEVELDB_LIBRARY leveldb REQUIRED)
find_path(LEVELDB_INCLUDE_DIR leveldb/table.h REQUIRED)

voxwarp_add_layer(deepreg)
voxwarp_add_messages(voxwarp_deepreg tensor_bundle)
voxwarp_optimise_lightly(voxwarp_deepreg)
target_include_directories(voxwarp_deepreg SYSTEM PRIVATE "${LEVELDB_INCLUDE_DIR}")
target_link_libraries(voxwarp_deepreg PUBLIC voxwarp_engine PRIVATE "${LEVELDB_LIBRARY}")
