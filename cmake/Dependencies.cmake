# What optest's libraries link, here and in a project that uses them once they are installed.
# tools/setup/packages.sh lists the Debian package behind each.
find_package(OpenMP REQUIRED COMPONENTS CXX)
# Only Protobuf's own package file knows the Abseil libraries of version 22 and later. Debian ships
# none, and one that is merely near the PATH belongs to some Python environment.
find_package(Protobuf CONFIG QUIET NO_SYSTEM_ENVIRONMENT_PATH)
if(NOT Protobuf_FOUND)
  find_package(Protobuf 3.21 REQUIRED)
endif()
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(fmt 9 REQUIRED)
find_package(hwy REQUIRED)
# Part of glibc, but a conda environment brings its own header, which needs its own library.
find_package(Iconv REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
find_package(GTest REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(sleef REQUIRED IMPORTED_TARGET sleef)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
