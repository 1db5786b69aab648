# For find_package(optest). The project must enable C as well as CXX, for HDF5's sake.
include(${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/optest-targets.cmake)
