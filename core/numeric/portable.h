#pragma once

// For the headers whose text NVRTC and exported files compile too. They include only each other, and use
// nothing of the standard library but memcpy and the functions of <math.h>, which NVRTC has built in.

#ifndef __CUDACC_RTC__
#include <math.h>    // NOLINT(*-deprecated-headers): NVRTC has no namespace std
#include <string.h>  // NOLINT(*-deprecated-headers)
#endif

#ifdef __CUDACC__
#define TW_PORTABLE __host__ __device__
#else
#define TW_PORTABLE
#endif
