# The program that `flopwise doctor` launches to try things that may crash or hang.

flopwise_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
flopwise_add_binary(flopwise-probe ${sources})
target_link_libraries(flopwise-probe PRIVATE flopwise_bench MPI::MPI_CXX)
