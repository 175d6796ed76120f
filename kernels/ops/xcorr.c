#include <inttypes.h>

#include "kernels/lowering/join.h"
#include "kernels/ops/composite.h"
#include "kernels/ops/statistics.h"
#include "kernels/stages/take.h"

/* Checks that the two can be joined, in the user's own names. `*differ` says whether their items are of
 * different kinds or shapes. */
static const struct named_signal *read_other(struct lowering *lowering, bool *differ)
{
    const char *name;
    struct named_signal piped = join_piped(lowering);
    struct join join = {0};
    const struct named_signal *other =
        arg_text(lowering, "with", &name) < 0 ? NULL : names_require(lowering->names, name, lowering->error);
    const struct joined *ours = other ? join_add(lowering, &join, &piped) : NULL;
    const struct joined *theirs = ours ? join_add(lowering, &join, other) : NULL;
    if (!theirs)
        return NULL;
    *differ = ours->is_complex != theirs->is_complex || join.result.rank != lowering->signal.rank;
    return other;
}

static int keep_lags(struct lowering *lowering, int64_t points, int64_t lags)
{
    int32_t *indices = take_append(&lowering->program, points, 1, 2 * lags + 1);
    if (!indices)
        return lowering->error->code;
    for (int64_t lag = -lags; lag <= lags; lag++)
        indices[lag + lags] = (int32_t)modulo(lag, points);
    lowering->signal.rank--;
    return lowering_add_axis(
        lowering, (struct axis){.label = {"lag", AXIS_INDEX, 1, .first = -lags}, .length = 2 * lags + 1});
}

static int xcorr_lower(struct lowering *lowering)
{
    int64_t size, lags, average;
    int is_phat;
    bool differ = false;
    const struct named_signal *other = read_other(lowering, &differ);
    if (!other || arg_span(lowering, "size", 1, 1, MOST_FFT_SIZE / 2, &size) < 0 ||
        arg_span(lowering, "lags", 1, 0, size, &lags) < 0 ||
        arg_choice(lowering, "weight", (const char *const[]){"none", "phat", NULL}, &is_phat) < 0 ||
        statistics_read_window(lowering, "average", size, &average) < 0)
        return lowering->error->code;

    char count[32] = "all";
    if (average != REDUCE_ALL)
        snprintf(count, sizeof count, "%" PRId64, average);
    /* where() gives both the same axes, and makes both complex if either is. */
    if (composite_lower_with(lowering, other,
                             "a = %s | fft size=%" PRId64 " nfft=%" PRId64 " name=_xcorr;"
                             "b = %s | fft size=%" PRId64 " nfft=%" PRId64 " name=_xcorr;"
                             "a | expr x * conj(b) | integrate count=%s %s | ifft",
                             differ ? "expr where(1, x, other)" : "in", size, 2 * size,
                             differ ? "expr where(0, x, other)" : "other", size, 2 * size, count,
                             is_phat ? "| expr sign(x)" : "") < 0)
        return lowering->error->code;
    signal_detect(&lowering->signal, UNIT_AMPLITUDE);
    return keep_lags(lowering, 2 * size, lags);
}

static const struct op_param xcorr_params[] = {
    {"with", "NAME", NULL, "the other signal. The peak is at +d where this one is d items behind it"},
    {"size", "N|SECONDS", NULL, "items in a frame, which is padded to twice that"},
    {"lags", "N|SECONDS", NULL, "the lags to keep on each side of 0, up to size"},
    {"weight", "none|phat", "none", "phat keeps only each frequency's phase, which sharpens the peak"},
    {"average", "N|SECONDS|all", "all", "frames that make one output"},
    NAME_PARAM("lag"),
    {0},
};

const struct op op_xcorr = {
    .name = "xcorr",
    .summary = "Cross-correlate with another signal, to find the delay between them",
    .definition = "ifft(mean(fft(x, 2*size) * conj(fft(with, 2*size))))[-lags..lags], over frames",
    .example = "delay samples=7 | xcorr with=in size=1024 lags=20",
    .params = xcorr_params,
    .lower = xcorr_lower,
};
