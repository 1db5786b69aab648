# `cpack`, in the build folder, makes a .deb of everything that Install.cmake installs.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The optest project")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Runs a kernel on generated or stored inputs, and holds every element of its
output to a limit that is derived from the operator, the types and the data.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "python3, python3-numpy, bash-completion")
# For plugins, and for find_package(optest).
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "libdlpack-dev, pkg-config, libprotobuf-dev, libgtest-dev, libgmock-dev, libhdf5-dev, \
libfmt-dev, libhwy-dev, libsleef-dev, nlohmann-json3-dev, libzip-dev, \
libpugixml-dev")
include(CPack)
