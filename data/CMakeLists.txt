find_package(ITK 5.2 REQUIRED COMPONENTS ITKIOGDCM ITKIOMeta ITKIOMINC ITKIONRRD ITKNIFTI
                                         ITKIOJPEG ITKIOPNG ITKIOTIFF ITKGIFTI
                                         ITKStatistics ITKTransformFactory)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(ICU 69 REQUIRED COMPONENTS uc)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
find_path(NANOFLANN_INCLUDE_DIR nanoflann.hpp REQUIRED)

voxwarp_add_layer(data PUBLISHES image.h transform.h)
target_compile_options(voxwarp_data PRIVATE -fopenmp-simd)
target_include_directories(voxwarp_data SYSTEM PRIVATE
  "${NANOFLANN_INCLUDE_DIR}" ${HDF5_C_INCLUDE_DIRS} ${ITK_INCLUDE_DIRS})
target_link_libraries(voxwarp_data
  PUBLIC voxwarp_core
  PRIVATE ${ITK_LIBRARIES} ${HDF5_C_LIBRARIES} ICU::uc nlohmann_json::nlohmann_json
          PkgConfig::isal PkgConfig::xxhash PNG::PNG)
# ITK lists many libraries that go unused, and each would be loaded when the program starts.
target_link_options(voxwarp_data INTERFACE LINKER:--as-needed)
# An ITK outside the system's folders names FFTW without saying where it is.
target_link_directories(voxwarp_data INTERFACE "${ITK_INSTALL_PREFIX}/lib")
