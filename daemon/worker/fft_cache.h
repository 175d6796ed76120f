/* The device's transforms, which all plans share. Making one takes milliseconds, or seconds for a large prime
 * size. Call all of this but fft_cache_start() and fft_cache_stop() with the hub locked. */
#pragma once

#include "daemon/worker/helper.h"

struct fft_cache {
    struct helper helper;
    struct list ffts; /* the most recently used is last */
};

void fft_cache_start(struct fft_cache *cache, struct hub *hub);
void fft_cache_stop(struct fft_cache *cache);

/* Starts on a transform that will soon be wanted. */
void fft_cache_foresee(struct fft_cache *cache, int64_t size);

/* Keeps a transform until it is given back; it may yet have to be made. NULL when out of memory. */
struct load *fft_cache_take(struct fft_cache *cache, int64_t size, bool is_urgent);
void fft_cache_give_back(struct load *load);
