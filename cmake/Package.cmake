# What is installed besides the programs and configs, and the Debian package: `cpack` in build/.

install(DIRECTORY docs DESTINATION share/doc/voxwarp)
install(FILES README.md LICENSE DESTINATION share/doc/voxwarp)
install(FILES scripts/train.sbatch DESTINATION share/doc/voxwarp/scripts)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_SOURCE_DIR}/dist")
set(CPACK_PACKAGE_CONTACT "The voxwarp maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "deep networks for 3D medical image registration")
set(CPACK_PACKAGE_DESCRIPTION "Trains and runs registration networks on CPUs and NVIDIA GPUs.
GPUs also need NVIDIA's driver, cuDNN 9 and NCCL, which are loaded at first use.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
