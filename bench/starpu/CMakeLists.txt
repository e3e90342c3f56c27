# A binary apart, so that the kernels' own never load StarPU.

flopwise_add_binary(flopwise-bench-starpu main.cpp)
target_link_libraries(flopwise-bench-starpu PRIVATE flopwise_bench flopwise_tasks)
