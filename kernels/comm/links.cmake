target_link_libraries(flopwise_comm PRIVATE MPI::MPI_CXX ${CMAKE_DL_LIBS})
if(FLOPWISE_WITH_NCCL)
  target_include_directories(flopwise_comm SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_link_libraries(flopwise_comm PRIVATE ${NCCL_LIBRARY})
else()
  set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/transports/nccl.cu
    PROPERTIES HEADER_FILE_ONLY ON)
endif()
