// machine.h: what the machine, and the cgroup around this process, let us use.
#pragma once

#include "base/base.h"

int machine_cores(void);
size_t machine_memory_bytes(void);
void machine_allow_descriptors(void); // Raises the soft limit on open files to the hard one.

// Which family of vector code to run. The environment variable CALVE_SIMD lowers it to `sse2`, or
// to plain C with `portable`.
typedef enum SimdLevel { SIMD_PORTABLE, SIMD_SSE2, SIMD_AVX2 } SimdLevel;

SimdLevel machine_simd_level(void); // Not for inner loops: ask once, when an object is created.
