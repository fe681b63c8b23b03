find_package(ITK 5.2 REQUIRED COMPONENTS ITKIOGDCM ITKIOMeta ITKIOMINC ITKIONRRD)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(PNG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
# Debian's package file for nifti_clib names libraries where they are not.
find_library(NIFTI_LIBRARY nifti2 REQUIRED)
find_path(NIFTI_INCLUDE_DIR nifti2_io.h PATH_SUFFIXES nifti REQUIRED)
find_path(NANOFLANN_INCLUDE_DIR nanoflann.hpp REQUIRED)

voxwarp_add_layer(data)
target_compile_options(voxwarp_data PRIVATE -fopenmp-simd)
# nifti_clib comes first, because ITK may bundle an older one under the same file names.
target_include_directories(voxwarp_data SYSTEM PRIVATE
  "${NIFTI_INCLUDE_DIR}" "${NANOFLANN_INCLUDE_DIR}" ${HDF5_C_INCLUDE_DIRS} ${ITK_INCLUDE_DIRS})
target_link_libraries(voxwarp_data
  PUBLIC voxwarp_core
  PRIVATE ${ITK_LIBRARIES} ${HDF5_C_LIBRARIES} "${NIFTI_LIBRARY}" PkgConfig::isal PNG::PNG)
# ITK lists many libraries that go unused, and each would be loaded when the program starts.
target_link_options(voxwarp_data INTERFACE LINKER:--as-needed)
