#ifdef __CUDACC_RDC__
#error "Compile this file without -rdc=true or -dc (in CMake, CUDA_SEPARABLE_COMPILATION OFF): under it ptxas ignores setmaxnreg, and the kernel is many times slower. The object still links with code that has -rdc."
#endif

