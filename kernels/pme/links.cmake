pkg_check_modules(fftw REQUIRED IMPORTED_TARGET fftw3 fftw3f)
target_link_libraries(flopwise_pme PRIVATE PkgConfig::fftw)
if(FLOPWISE_WITH_CUDA)
  target_link_libraries(flopwise_pme PRIVATE CUDA::cufft)
endif()
# Without AVX, four doubles are wider than a register. They pass only between inlined functions.
target_compile_options(flopwise_pme PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-psabi>)
