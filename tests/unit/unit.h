/* cmocka, with the headers that it expects before it, and what the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "kernels/plan/plan.h"

/* From `low` to `high` inclusive, the same in every run. */
static inline int64_t random_between(int64_t low, int64_t high)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)((state >> 16) % (uint64_t)(high - low + 1));
}

static inline struct plan *compile(const struct plan_request *request)
{
    struct plan *plan;
    struct plan_image *image;
    struct error error;
    if (plan_compile(request, &plan, &image, &error) < 0) {
        fail_msg("%s: %s", request->chain, error.text);
        abort();
    }
    free(image);
    return plan;
}

static inline struct plan *plan_of(const char *chain)
{
    struct plan_request request = plan_request_of(chain, "cf32", 1e6, 1);
    return compile(&request);
}
