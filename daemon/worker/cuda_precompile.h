/* cuFFT compiles the kernels of some sizes as it plans them. That takes up to a second, during which the
 * driver lets no other thread of the process launch anything. So while live jobs are about, a child process
 * plans a new size first, and the worker then finds the kernels in the driver's cache on disk. */
#pragma once

#include <stdint.h>

#define PRECOMPILE_FLAG "--precompile"

/* Returns when the child has ended. If that failed, the worker compiles them itself. */
void precompile_fft(int ordinal, int64_t size);

/* The child's main(), for the two arguments after its flag. */
int precompile_main(const char *ordinal, const char *size);
