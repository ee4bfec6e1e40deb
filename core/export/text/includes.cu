#include <cuda.h>  // For types only: there is no need to link the driver's library.
#include <cuda_runtime.h>
#include <stdint.h>

#include <cstdint>
