# The wheel: the package's native half, and the program with its configs laid out as in a prefix.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_core NB_DOMAIN voxwarp NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE voxwarp_workflow voxwarp_gpu voxwarp_version_text)
voxwarp_expose_folder(_core python)
target_compile_definitions(_core PRIVATE "VOXWARP_VERSION=\"${PROJECT_VERSION}\"")
# Nothing else is exported, so that no symbol meets its namesake in SimpleITK, ANTsPy or PyTorch.
target_link_options(_core PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map")

install(TARGETS _core LIBRARY DESTINATION voxwarp COMPONENT python)
install(TARGETS voxwarp RUNTIME DESTINATION voxwarp/bin COMPONENT python)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/configs" DESTINATION voxwarp/share/voxwarp COMPONENT python)
# From scripts/wheel, which goes on to bundle those libraries. The next build may be a plain one.
if(VOXWARP_BUNDLED_LICENCES)
  install(DIRECTORY "${VOXWARP_BUNDLED_LICENCES}/" DESTINATION "${SKBUILD_METADATA_DIR}/licenses/bundled"
          COMPONENT python)
  unset(VOXWARP_BUNDLED_LICENCES CACHE)
endif()
if(TARGET voxwarp_mpi)
  install(TARGETS voxwarp_mpi LIBRARY DESTINATION voxwarp/lib COMPONENT python)
endif()
