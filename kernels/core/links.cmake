target_link_libraries(flopwise_core PRIVATE PkgConfig::hwloc)
if(FLOPWISE_WITH_CUDA)
  target_link_libraries(flopwise_core PUBLIC ${CMAKE_DL_LIBS})
endif()
