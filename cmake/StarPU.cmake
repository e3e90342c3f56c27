# Decides FLOPWISE_WITH_STARPU. PKG_CONFIG_PATH or CMAKE_PREFIX_PATH points to a StarPU of your own.

option(FLOPWISE_STARPU "Build the task graphs on StarPU if it is found" ON)

set(FLOPWISE_WITH_STARPU OFF)
if(NOT FLOPWISE_STARPU)
  return()
endif()

# Looks again each time, since the user may have installed or named another StarPU.
unset(starpu_FOUND CACHE)
pkg_search_module(starpu QUIET IMPORTED_TARGET starpu-1.4 starpu-1.3)
if(starpu_FOUND)
  set(FLOPWISE_WITH_STARPU ON)
  message(STATUS "flopwise: StarPU ${starpu_VERSION}")
else()
  message(STATUS "flopwise: StarPU not found; its cases will be skipped")
endif()
