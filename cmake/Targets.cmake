# Compiler flags, and the functions that make the project's libraries and binaries.

include(CheckCXXCompilerFlag)

# No fast-math: it would let NaN pass a check. These two only drop errno and trap bookkeeping.
set(FLOPWISE_CXX_FLAGS -fno-math-errno -fno-trapping-math)
if(FLOPWISE_NATIVE)
  check_cxx_compiler_flag(-march=native FLOPWISE_HAS_MARCH_NATIVE)
  if(FLOPWISE_HAS_MARCH_NATIVE)
    list(APPEND FLOPWISE_CXX_FLAGS -march=native)
  endif()
endif()

add_library(flopwise_options INTERFACE)
target_include_directories(flopwise_options INTERFACE
  ${PROJECT_SOURCE_DIR}/kernels ${PROJECT_BINARY_DIR}/generated)
target_compile_options(flopwise_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:${FLOPWISE_CXX_FLAGS};-Wall;-Wextra;-Wshadow>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${FLOPWISE_WERROR}>>:-Werror>"
  # clang-tidy cannot read CUDA, so nvcc's warnings stand in for it.
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--extended-lambda;-lineinfo;-Xcompiler=-Wall>"
  "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${FLOPWISE_WERROR}>>:--Werror=all-warnings>")

target_link_options(flopwise_options INTERFACE $<HOST_LINK:LINKER:--as-needed>)

string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
list(JOIN FLOPWISE_CXX_FLAGS " " own_flags)
string(STRIP "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}} ${own_flags}" FLOPWISE_FLAGS_TEXT)
string(REPLACE ";" "," FLOPWISE_ARCHITECTURES_TEXT "${CMAKE_CUDA_ARCHITECTURES}")
configure_file(${PROJECT_SOURCE_DIR}/kernels/core/config.hpp.in generated/core/config.hpp)

# Sets `result` to the sources under `folder`. CUDA files count only in a build with CUDA.
function(flopwise_sources result folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.cu)
  if(NOT FLOPWISE_WITH_CUDA)
    list(FILTER sources EXCLUDE REGEX "\\.cu$")
  endif()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

add_custom_target(flopwise-binaries)

# A program that is installed with the product.
function(flopwise_add_binary name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_dependencies(flopwise-binaries ${name})
  set_property(GLOBAL APPEND PROPERTY FLOPWISE_BINARIES ${name})
endfunction()
