#include "kernels/graph/format.h"

int64_t format_count_non_finite(struct format format, const void *data, int64_t samples)
{
    const char *at = data;
    int64_t count = 0;
    for (int64_t i = 0; i < samples; i++) {
        bool finite = true, lost = false;
        for (int part = 0; part < format_parts(format); part++, at += format.width) {
            uint64_t bits = 0;
            memcpy(&bits, at, format.width);
            finite &= isfinite(format_decode(format, bits, &lost)) != 0;
        }
        count += !finite;
    }
    return count;
}
