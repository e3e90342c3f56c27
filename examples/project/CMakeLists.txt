# A small project to try `flopwise gate --build --bench` on. See docs/gate.md.
cmake_minimum_required(VERSION 3.20)
project(example CXX)
find_package(benchmark REQUIRED)
add_executable(benchmarks benchmarks.cpp)
target_link_libraries(benchmarks benchmark::benchmark_main)
