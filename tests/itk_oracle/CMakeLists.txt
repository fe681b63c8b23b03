# A program of its own, so that what it says rests on ITK alone.
find_package(ITK REQUIRED COMPONENTS ITKDisplacementField ITKImageGrid ITKIOMeta ITKIOMINC
                                     ITKIONIFTI ITKIONRRD)
add_executable(itk-oracle itk_oracle.cpp)
target_include_directories(itk-oracle SYSTEM PRIVATE ${ITK_INCLUDE_DIRS})
# An ITK outside the system's folders names FFTW without saying where it is.
target_link_directories(itk-oracle PRIVATE "${ITK_INSTALL_PREFIX}/lib")
target_link_libraries(itk-oracle PRIVATE ${ITK_LIBRARIES})
target_link_options(itk-oracle PRIVATE LINKER:--as-needed)
# It handles a few thousand voxels, and ITK's templates are slow to optimise or instrument.
target_compile_options(itk-oracle PRIVATE -O0 -g0 -fno-sanitize=all)
