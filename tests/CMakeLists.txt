# Every folder in kernels/ here becomes the program test_<folder>.
#
# Suites with "Ranks" in their name also run under the launcher, with 2, 3 and 4 ranks.
# Tests with "Gpu" in their name need a GPU, and skip without one.

find_package(GTest REQUIRED)

add_library(flopwise_test_main STATIC support/main.cpp)
target_include_directories(flopwise_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(flopwise_test_main PUBLIC flopwise_comm GTest::gtest)

# Open MPI 4 and 5 refuse root, and more ranks than cores, unless told otherwise.
set(launcher_environment
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none
  OMPI_MCA_mpi_yield_when_idle=1 OMP_WAIT_POLICY=passive)

function(flopwise_add_tests name folder library)
  flopwise_sources(sources ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
  if(NOT sources OR NOT TARGET ${library})
    return()
  endif()
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE ${library} flopwise_test_main)
  target_compile_options(test_${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT OMP_WAIT_POLICY=passive)

  set(has_rank_tests OFF)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} suites REGEX "TEST[_A-Z]*\\([A-Za-z]*Ranks")
    if(suites)
      set(has_rank_tests ON)
    endif()
  endforeach()
  if(has_rank_tests)
    foreach(ranks 2 3 4)
      add_test(NAME ${name}_${ranks}_ranks COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
        $<TARGET_FILE:test_${name}> --gtest_filter=*Ranks*)
      set_tests_properties(${name}_${ranks}_ranks PROPERTIES
        TIMEOUT 600 PROCESSORS ${ranks} ENVIRONMENT "${launcher_environment}")
    endforeach()
  endif()
endfunction()

file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true
  RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/kernels kernels/*)
foreach(folder IN LISTS folders)
  flopwise_add_tests(${folder} kernels/${folder} flopwise_${folder})
endforeach()
flopwise_add_tests(bench bench flopwise_bench)
