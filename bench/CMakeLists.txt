# Every <kernel>.cpp here becomes flopwise-bench-<kernel>, linked with kernels/<kernel>.

flopwise_sources(sources ${CMAKE_CURRENT_SOURCE_DIR}/common)
add_library(flopwise_bench STATIC ${sources})
target_include_directories(flopwise_bench PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(flopwise_bench
  PUBLIC flopwise_comm
  PRIVATE benchmark::benchmark CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(flopwise_bench PRIVATE FLOPWISE_BENCHMARK_VERSION="${benchmark_VERSION}")
# Nothing here is timed, and the header-only libraries compile three times as fast this way.
target_compile_options(flopwise_bench PRIVATE -O1)

file(GLOB files CONFIGURE_DEPENDS *.cpp)
foreach(file IN LISTS files)
  cmake_path(GET file STEM kernel)
  flopwise_add_binary(flopwise-bench-${kernel} ${file})
  target_link_libraries(flopwise-bench-${kernel} PRIVATE flopwise_bench
    $<IF:$<TARGET_EXISTS:flopwise_${kernel}>,flopwise_${kernel},flopwise_${kernel}s>)
endforeach()

file(GLOB programs CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(program IN LISTS programs)
  cmake_path(GET program PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
