include(${PROJECT_SOURCE_DIR}/cmake/StarPU.cmake)

target_link_libraries(flopwise_tasks PUBLIC flopwise_avalanche flopwise_halo)
if(FLOPWISE_WITH_STARPU)
  set(left_out no_starpu.cpp)
  target_link_libraries(flopwise_tasks PRIVATE PkgConfig::starpu)
  if(FLOPWISE_WITH_CUDA AND "cudart" IN_LIST starpu_STATIC_LIBRARIES)
    # StarPU resets the GPUs after timing their links. The kernels must share its CUDA runtime to
    # learn of that.
    target_link_libraries(flopwise_tasks PRIVATE CUDA::cudart)
  endif()
else()
  set(left_out starpu.cpp)
endif()
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/${left_out} PROPERTIES HEADER_FILE_ONLY ON)
