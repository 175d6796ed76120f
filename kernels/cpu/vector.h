/* Loops over eight floats at a time. Nothing is contracted into fused multiply-adds, so a value has the same
 * bits whichever instructions compute it, in the body of a loop or in its tail. */
#pragma once

/* A second copy of a function for AVX2, chosen when the program loads. */
#if defined(__x86_64__)
#define CPU_VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define CPU_VECTORIZED
#endif

/* For a part of such a function, which has to be compiled with each copy. */
#define INLINED static inline __attribute__((always_inline))

#define VECTOR_FLOATS 8

/* For the few loops that a compiler does not vectorise well by itself. Any float's address is good for one.
 */
typedef float float8 __attribute__((vector_size(VECTOR_FLOATS * sizeof(float)), aligned(sizeof(float))));
typedef int mask8 __attribute__((vector_size(VECTOR_FLOATS * sizeof(int))));

#define FLOATS_AT(address) (*(float8 *)(address))

/* Picks eight of the sixteen elements of `a` and `b`, by their indices. */
#ifdef __clang__
#define FLOATS_PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define FLOATS_PICK(a, b, ...) __builtin_shuffle(a, b, (mask8){__VA_ARGS__})
#endif

#define LOW_HALVES(a, b) FLOATS_PICK(a, b, 0, 1, 2, 3, 8, 9, 10, 11)
#define HIGH_HALVES(a, b) FLOATS_PICK(a, b, 4, 5, 6, 7, 12, 13, 14, 15)

/* For a vector of four complex values. The first two give each part twice. */
#define REAL_PARTS(a) FLOATS_PICK(a, a, 0, 0, 2, 2, 4, 4, 6, 6)
#define IMAGINARY_PARTS(a) FLOATS_PICK(a, a, 1, 1, 3, 3, 5, 5, 7, 7)
#define SWAP_PARTS(a) FLOATS_PICK(a, a, 1, 0, 3, 2, 5, 4, 7, 6)
