# Decides FLOPWISE_WITH_CUDA, and the GPU architectures to build for.

set(FLOPWISE_WITH_CUDA OFF)
if(FLOPWISE_CUDA AND NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(CMAKE_CUDA_COMPILER nvcc
    PATHS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
endif()
if(NOT FLOPWISE_CUDA)
  message(STATUS "flopwise: FLOPWISE_CUDA is off; building for the CPU only")
  return()
elseif(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  message(STATUS "flopwise: no CUDA toolkit found; building for the CPU only")
  return()
endif()

# The detected value is not cached, so configuring again follows a change of card.
if(NOT CMAKE_CUDA_ARCHITECTURES AND "$ENV{CUDAARCHS}" STREQUAL "")
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE cards RESULT_VARIABLE query_failed ERROR_QUIET TIMEOUT 30)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" cards "${cards}")
  if(cards AND NOT query_failed)
    list(REMOVE_DUPLICATES cards)
    string(REPLACE "." "" CMAKE_CUDA_ARCHITECTURES "${cards}")
  else()
    # The oldest that CUDA 13 knows. Its PTX lets the driver compile for any later card.
    set(CMAKE_CUDA_ARCHITECTURES 75)
    message(STATUS "flopwise: no GPU found; set CMAKE_CUDA_ARCHITECTURES to build for a given card")
  endif()
endif()

enable_language(CUDA)
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  # Debian 12's CMake does not yet know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
find_package(CUDAToolkit 12 REQUIRED)
set(FLOPWISE_WITH_CUDA ON)
message(STATUS "flopwise: CUDA ${CUDAToolkit_VERSION}, architectures ${CMAKE_CUDA_ARCHITECTURES}")
