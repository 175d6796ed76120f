/* The row's mean gives *clusters* of bins that noise would not reach. A cluster's strongest bin, with those
 * around it that are nearly as strong, is a *core*. What falls away from a core is its skirt, and where that
 * rises again the search starts anew. The slots then tell when each core was on. */
#include "client/cli/detect/pieces.h"

#include <stdlib.h>
#include <string.h>

#define BIN_SIGMAS 5.0F  /* for a bin to count */
#define CORE_SIGMAS 7.0F /* for a core as a whole */
#define SLOT_SIGMAS 3.5F /* for a core to be on in a slot */

#define CLUSTER_GAP_BINS 12
#define CORE_GAP_BINS 2
#define END_BINS 3        /* from an end of the band, for a core to touch it */
#define CORE_DEPTH 100.0F /* 20 dB */
#define RISE 4.0F         /* out of a skirt, for something to be a core of its own */
#define ON_DEPTH 8.0F     /* below a core's strongest slot */
#define STEADY_SHARE 0.15F
#define SIDEBAND_DEPTH 8.0F
#define LOBE_REACH_BINS 16
#define MIRROR_TOLERANCE 3.0F
#define WINDOW_WIDTH_BINS 1.08F /* what the window adds to the equivalent width of a tone */

typedef uint32_t slot_set; /* a bit for each slot of a row */

/* Bins; both are included. */
struct span {
    int low, high;
};

struct core {
    struct span span;
    int top; /* its strongest bin */
    float peak;                     /* the level there */
    float sum;                      /* of its excess */
    float centre, equivalent_width; /* bins */
    const struct core *stronger;    /* on whose flank it lies, or NULL */
};

/* One look at a cluster, over some of the row's slots. */
struct search {
    struct cutter *cutter;
    const struct row *row;
    const float *excess; /* the mean of those slots */
    const float *level;  /* the same, as a power and not a ratio, within the cluster */
    slot_set slots;
    int slot_count;
    float gate;                   /* the excess that noise does not reach */
    int first_known, known_count; /* the pieces that an earlier look gave */
};

bool cutter_init(struct cutter *cutter, const struct noise_floor *floor, float least_snr)
{
    size_t bins = (size_t)floor->bins;
    *cutter = (struct cutter){.floor = floor,
                              .least_snr = least_snr,
                              .capacity = floor->bins * SLOTS_PER_ROW,
                              .pieces = malloc(bins * SLOTS_PER_ROW * sizeof(struct piece)),
                              .excess = calloc(bins, sizeof(float)),
                              .second_excess = calloc(bins, sizeof(float)),
                              .level = calloc(bins, sizeof(float)),
                              .is_above = calloc(bins, 1)};
    return cutter->pieces && cutter->excess && cutter->second_excess && cutter->level && cutter->is_above;
}

void cutter_release(struct cutter *cutter)
{
    free(cutter->pieces);
    free(cutter->excess);
    free(cutter->second_excess);
    free(cutter->level);
    free(cutter->is_above);
}

static int width_of(struct span span)
{
    return span.high - span.low + 1;
}

/* The sum of a[i] * b[i] over a span. Separate totals let the compiler use vectors. */
static float dot(const float *a, const float *b, struct span span)
{
    float totals[8] = {0}, total = 0;
    int i = span.low;
    for (; i + 7 <= span.high; i += 8)
        for (int k = 0; k < 8; k++)
            totals[k] += a[i + k] * b[i + k];
    for (; i <= span.high; i++)
        total += a[i] * b[i];
    return total + ((totals[0] + totals[4]) + (totals[1] + totals[5])) +
           ((totals[2] + totals[6]) + (totals[3] + totals[7]));
}

static float power_over_floor(const struct search *search, const float *spectrum, struct span span)
{
    return dot(spectrum, search->cutter->floor->inverse, span) - (float)width_of(span);
}

/* ---- When a core is on ---- */

/* Fills `powers` for each slot. */
static slot_set find_on_slots(const struct search *search, const struct core *core, float *powers)
{
    const struct row *row = search->row;
    int width = width_of(core->span);
    if (search->slot_count == row->slot_count &&
        power_over_floor(search, row->lowest, core->span) >= STEADY_SHARE * core->sum) {
        for (int k = 0; k < row->slot_count; k++)
            powers[k] = core->sum;
        return search->slots;
    }
    float strongest = 0;
    for (int k = 0; k < row->slot_count; k++) {
        const float *spectrum = row->slots + (ptrdiff_t)k * search->cutter->floor->bins;
        powers[k] = search->slots >> k & 1 ? power_over_floor(search, spectrum, core->span) : 0;
        strongest = powers[k] > strongest ? powers[k] : strongest;
    }
    float noise = (noise_quantile(1, width, SLOT_SIGMAS) - 1) * (float)width;
    float least = fminf(fmaxf(strongest / ON_DEPTH, noise), strongest / 2);
    slot_set on = 0;
    for (int k = 0; k < row->slot_count; k++)
        on |= (slot_set)(powers[k] > least) << k;
    return on;
}

/* The signal may fill only part of the first slot and of the last. */
static float power_while_on(const float *powers, int count)
{
    if (count <= 2)
        return fmaxf(powers[0], powers[count - 1]);
    float inner = 0;
    for (int k = 1; k < count - 1; k++)
        inner += powers[k];
    return fmaxf(inner / (float)(count - 2), (inner + powers[0] + powers[count - 1]) / (float)count);
}

static bool is_known(const struct search *search, const struct piece *piece)
{
    const struct piece *known = search->cutter->pieces + search->first_known;
    for (int i = 0; i < search->known_count; i++)
        if (known[i].low <= piece->high && known[i].high >= piece->low && known[i].start < piece->end &&
            known[i].end > piece->start)
            return true;
    return false;
}

/* Adds a piece for each run of slots in which the core is on, and returns those slots. */
static slot_set add_pieces(const struct search *search, const struct core *core, bool is_sideband)
{
    struct cutter *cutter = search->cutter;
    float powers[SLOTS_PER_ROW];
    slot_set on = find_on_slots(search, core, powers);
    for (slot_set left = on; left;) {
        int first = __builtin_ctz(left), count = __builtin_ctz(~(left >> first));
        left &= ~0U << (first + count);
        struct piece piece = {.start = search->row->first_slot + first,
                              .end = search->row->first_slot + first + count,
                              .low = core->span.low,
                              .high = core->span.high,
                              .power = power_while_on(powers + first, count),
                              .is_sideband = is_sideband};
        piece.snr = piece.power / core->equivalent_width;
        if (piece.snr >= cutter->least_snr && isfinite(piece.snr) && cutter->count < cutter->capacity &&
            !is_known(search, &piece))
            cutter->pieces[cutter->count++] = piece;
    }
    return on;
}

/* ---- Cores ---- */

/* The last bin of at least `least` on the way from `from` to `limit`, over short gaps. */
static int reach_out(const struct search *search, int from, int limit, int step, float least)
{
    int last = from;
    for (int i = from + step; i != limit + step && abs(i - last) <= CORE_GAP_BINS + 1; i += step)
        if (search->level[i] >= least && search->excess[i] > search->gate)
            last = i;
    return last;
}

/* The lowest bin before the skirt rises again, on the way from `edge` to `limit`; or -1 if it does not. */
static int find_valley(const struct search *search, int edge, int limit, int step)
{
    const float *level = search->level;
    int valley = edge + step;
    for (int i = valley; i != limit + step; i += step) {
        if (level[i] < level[valley])
            valley = i;
        else if (search->excess[i] > search->gate && level[i] > RISE * level[valley])
            return valley;
    }
    return -1;
}

/* Gives the core its bins, which are always enough to hold a tone. */
static void set_span(const struct search *search, struct span span, struct span within, struct core *core)
{
    const float *excess = search->excess, *level = search->level;
    float sum = 0, total_level = 0, moment = 0;
    span.low = (int)clamp64(core->top - 1, within.low, span.low);
    span.high = (int)clamp64(core->top + 1, span.high, within.high);
    for (int i = span.low; i <= span.high; i++) {
        sum += excess[i];
        total_level += level[i];
        moment += level[i] * (float)(i - core->top);
    }
    core->span = span;
    core->sum = sum;
    core->centre = (float)core->top + (total_level > 0 && isfinite(moment) ? moment / total_level : 0);
    core->equivalent_width = fmaxf(1, sum * sum / dot(excess, excess, span) - WINDOW_WIDTH_BINS);
}

/* Returns false if the span has only noise. */
static bool find_core(const struct search *search, struct span within, struct core *core)
{
    int top = -1;
    float peak = 0;
    for (int i = within.low; i <= within.high; i++) {
        if (search->level[i] > peak && search->excess[i] > search->gate) {
            peak = search->level[i];
            top = i;
        }
    }
    if (top < 0)
        return false;
    core->top = top;
    core->peak = peak;
    struct span span = {reach_out(search, top, within.low, -1, peak / CORE_DEPTH),
                        reach_out(search, top, within.high, 1, peak / CORE_DEPTH)};
    set_span(search, span, within, core);
    return true;
}

/* A side lobe ends at the next valley, so that it does not take in a weak signal beside it. */
static void keep_one_lobe(const struct search *search, struct core *core)
{
    int below = find_valley(search, core->top, core->span.low, -1);
    int above = find_valley(search, core->top, core->span.high, 1);
    struct span lobe = {below < 0 ? core->span.low : below, above < 0 ? core->span.high : above};
    set_span(search, lobe, lobe, core);
}

/* Side lobes weaken outwards, so each has one at least as strong just inside it. */
static bool has_inner_lobe(const struct search *search, const struct core *core, const struct core *main)
{
    int step = main->top > core->top ? 1 : -1, from = step > 0 ? core->span.high : core->span.low;
    int reach = (int)max64(LOBE_REACH_BINS, 2 * (int64_t)width_of(core->span));
    for (int i = from + step; abs(i - from) <= reach; i += step)
        if (i == main->top || search->level[i] > core->peak / 2)
            return true;
    return false;
}

/* Keying and modulation spread a signal alike to both sides, and a neighbour is rarely so placed. */
static bool is_sideband(const struct search *search, const struct core *core)
{
    const struct noise_floor *floor = search->cutter->floor;
    const float *excess = search->excess;
    for (const struct core *main = core->stronger; main; main = main->stronger) {
        if (main->peak < SIDEBAND_DEPTH * core->peak || !has_inner_lobe(search, core, main))
            continue;
        int twice_centre = (int)lrintf(2 * main->centre);
        float own = 0, image = 0;
        for (int i = core->span.low; i <= core->span.high; i++) {
            int64_t mirrored = modulo(twice_centre - i, floor->bins);
            own += excess[i] * floor->power[i];
            image += excess[mirrored] * floor->power[mirrored];
        }
        if (image * MIRROR_TOLERANCE > own && image < own * MIRROR_TOLERANCE)
            return true;
    }
    return false;
}

/* The two ends of a complex signal's band are neighbours, so a skirt that leaves by one comes in by the
 * other. Only a real signal has an odd count of bins. */
static bool is_wrapped_skirt(const struct search *search, const struct core *core)
{
    const struct noise_floor *floor = search->cutter->floor;
    const float *excess = search->cutter->excess;
    bool is_at_low_end = core->span.low <= END_BINS,
         is_at_high_end = core->span.high >= floor->bins - 1 - END_BINS;
    if (floor->bins % 2 || is_at_low_end == is_at_high_end)
        return false;
    int width = (int)min64(width_of(core->span), floor->bins / 4);
    struct span beyond = {is_at_low_end ? floor->bins - width : 0,
                          is_at_low_end ? floor->bins - 1 : width - 1};
    return dot(excess, floor->power, beyond) > dot(excess, floor->power, core->span);
}

/* Returns the slots in which the span's strongest core is on. */
static slot_set search_span(const struct search *search, struct span span, const struct core *stronger)
{
    struct core core = {.stronger = stronger};
    if (!find_core(search, span, &core))
        return search->slots;
    bool is_lobe = is_sideband(search, &core) || is_wrapped_skirt(search, &core);
    if (is_lobe)
        keep_one_lobe(search, &core);
    int width = width_of(core.span);
    slot_set on = search->slots;
    if (core.sum / (float)width + 1 > noise_quantile(search->slot_count, width, CORE_SIGMAS))
        on = add_pieces(search, &core, is_lobe);
    int below = find_valley(search, core.span.low, span.low, -1);
    int above = find_valley(search, core.span.high, span.high, 1);
    if (below >= 0)
        search_span(search, (struct span){span.low, below}, &core);
    if (above >= 0)
        search_span(search, (struct span){above, span.high}, &core);
    return on;
}

/* ---- Clusters ---- */

/* Skirts fall in power, though over a sloping floor they may rise in ratio. */
static slot_set search_cluster(const struct search *search, struct span cluster)
{
    float *restrict level = search->cutter->level;
    const float *noise = search->cutter->floor->power;
    for (int i = cluster.low; i <= cluster.high; i++)
        level[i] = search->excess[i] * noise[i];
    return search_span(search, cluster, NULL);
}

/* A strong burst hides weaker ones in the row's mean, so the slots without it get a look of their own. */
static void search_again(struct search search, struct span cluster, slot_set on)
{
    struct cutter *cutter = search.cutter;
    const struct noise_floor *floor = cutter->floor;
    search.slots &= ~(on | on << 1 | on >> 1);
    search.slot_count = __builtin_popcount(search.slots);
    if (search.slot_count == 0)
        return;
    float *restrict excess = cutter->second_excess;
    memset(excess, 0, (size_t)floor->bins * sizeof *excess);
    for (slot_set left = search.slots; left; left &= left - 1) {
        const float *spectrum = search.row->slots + (ptrdiff_t)__builtin_ctz(left) * floor->bins;
        for (int i = cluster.low; i <= cluster.high; i++)
            excess[i] += spectrum[i];
    }
    for (int i = cluster.low; i <= cluster.high; i++)
        excess[i] = excess[i] * floor->inverse[i] / (float)search.slot_count - 1;
    search.excess = excess;
    search.gate = noise_quantile(search.slot_count, 1, BIN_SIGMAS) - 1;
    search.known_count = cutter->count - search.first_known;
    search_cluster(&search, cluster);
}

/* The first bin from `from` on that is above the gate, or that is not; or else the count of bins. */
static int find_bin(const struct cutter *cutter, int from, bool is_above)
{
    const uint8_t *found = memchr(cutter->is_above + from, is_above, (size_t)(cutter->floor->bins - from));
    return found ? (int)(found - cutter->is_above) : cutter->floor->bins;
}

/* This is the only loop over every value that the devices give. */
static void compare_with_floor(struct cutter *cutter, const float *restrict mean, float gate)
{
    const float *restrict inverse = cutter->floor->inverse;
    float *restrict excess = cutter->excess;
    uint8_t *restrict is_above = cutter->is_above;
    for (int i = 0, bins = cutter->floor->bins; i < bins; i++) {
        excess[i] = mean[i] * inverse[i] - 1;
        is_above[i] = excess[i] > gate;
    }
}

void cutter_cut(struct cutter *cutter, const struct row *row)
{
    int bins = cutter->floor->bins;
    struct search search = {.cutter = cutter,
                            .row = row,
                            .excess = cutter->excess,
                            .level = cutter->level,
                            .slots = (1U << row->slot_count) - 1,
                            .slot_count = row->slot_count,
                            .gate = noise_quantile(row->slot_count, 1, BIN_SIGMAS) - 1};
    compare_with_floor(cutter, row->mean, search.gate);
    cutter->count = 0;
    for (int next = find_bin(cutter, 0, true); next < bins;) {
        struct span cluster = {.low = next};
        do {
            cluster.high = find_bin(cutter, next, false) - 1;
            next = find_bin(cutter, cluster.high + 1, true);
        } while (next < bins && next - cluster.high - 1 <= CLUSTER_GAP_BINS);
        /* A weak tone may have only its middle bin above the gate. */
        cluster = (struct span){(int)max64(0, cluster.low - 1), (int)min64(bins - 1, cluster.high + 1)};
        search.first_known = cutter->count;
        slot_set on = search_cluster(&search, cluster);
        if (on != search.slots)
            search_again(search, cluster, on);
    }
}
