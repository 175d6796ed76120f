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
#define LINE_BINS 5
#define PEDESTAL_BINS 4 /* on each side of a line, which give its pedestal's level */
#define PEDESTAL_DEPTH 10.0F
#define PEDESTAL_SHARE 0.02F
#define PEDESTAL_INNER_SHARE 0.7F /* a skirt has more of its power in its inner half */
#define RISE 4.0F                 /* out of a skirt, for something to be a core of its own */
#define ON_DEPTH 8.0F             /* below a core's strongest slot */
#define FLASH_SLOTS 2
#define STEADY_SHARE 0.15F
#define SIDEBAND_DEPTH 8.0F
#define LOBE_REACH_BINS 16
#define MIRROR_TOLERANCE 3.0F
#define WINDOW_WIDTH_BINS 1.3F /* what the window and noise add to a tone's equivalent width */

typedef uint32_t slot_set; /* a bit for each slot of a row */

/* Bins; both are included. */
struct span {
    int low, high;
};

struct core {
    struct span span;
    int top;                        /* its strongest bin */
    float peak;                     /* the level there */
    float sum;                      /* of its excess */
    float centre, equivalent_width; /* bins */
    slot_set on;
    const struct core *stronger; /* on whose flank it lies, or NULL */
};

/* One look at a cluster, over some of the row's slots. */
struct search {
    struct cutter *cutter;
    const struct row *row;
    const float *excess; /* the mean of those slots */
    const float *level;  /* the same, as a power and not a ratio, within the cluster */
    slot_set slots;
    int slot_count;
    float gate;                 /* the excess that noise does not reach */
    int first_known, end_known; /* the pieces that an earlier look gave */
};

bool cutter_init(struct cutter *cutter, const struct noise_floor *floor, float least_snr)
{
    size_t bins = (size_t)floor->bins;
    *cutter = (struct cutter){.floor = floor,
                              .least_snr = least_snr,
                              .excess = malloc(bins * sizeof(float)),
                              .second_excess = malloc(bins * sizeof(float)),
                              .level = malloc(bins * sizeof(float)),
                              .is_above = malloc(bins)};
    return cutter->excess && cutter->second_excess && cutter->level && cutter->is_above;
}

void cutter_release(struct cutter *cutter)
{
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

/* Whether the bins, whose excess adds up to `sum`, have power in every slot of the row. */
static bool is_steady(const struct search *search, struct span span, float sum)
{
    return search->slot_count == search->row->slot_count &&
           power_over_floor(search, search->row->lowest, span) >= STEADY_SHARE * sum;
}

/* Fills `powers` for each slot. */
static slot_set find_on_slots(const struct search *search, const struct core *core, float *powers)
{
    const struct row *row = search->row;
    int width = width_of(core->span);
    if (is_steady(search, core->span, core->sum)) {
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
    const struct piece *known = search->cutter->pieces->list;
    for (int i = search->first_known; i < search->end_known; i++)
        if (known[i].low <= piece->high && known[i].high >= piece->low && known[i].start < piece->end &&
            known[i].end > piece->start)
            return true;
    return false;
}

static void append(struct cutter *cutter, struct piece piece)
{
    struct pieces *pieces = cutter->pieces;
    if (pieces->count == pieces->capacity) {
        int capacity = 2 * pieces->capacity + 16;
        struct piece *list = realloc(pieces->list, (size_t)capacity * sizeof *list);
        cutter->lacks_memory |= !list;
        if (!list)
            return;
        pieces->list = list;
        pieces->capacity = capacity;
    }
    pieces->list[pieces->count++] = piece;
}

/* Adds a piece for each run of slots in which the core is on, and returns those slots. A piece that lies
 * mostly within `as_sideband` is one. */
static slot_set add_pieces(const struct search *search, const struct core *core, slot_set as_sideband)
{
    struct cutter *cutter = search->cutter;
    float powers[SLOTS_PER_ROW];
    slot_set on = find_on_slots(search, core, powers);
    for (slot_set left = on; left;) {
        int first = __builtin_ctz(left), count = __builtin_ctz(~(left >> first));
        slot_set run = ((1U << count) - 1) << first;
        left &= ~run;
        cutter->flashes |= __builtin_popcount(on) <= FLASH_SLOTS ? run : 0;
        struct piece piece = {.start = search->row->first_slot + first,
                              .end = search->row->first_slot + first + count,
                              .low = core->span.low,
                              .high = core->span.high,
                              .power = power_while_on(powers + first, count),
                              .is_sideband = 2 * __builtin_popcount(run & as_sideband) > count};
        piece.snr = piece.power / core->equivalent_width;
        if (piece.snr >= cutter->least_snr && isfinite(piece.snr) && !is_known(search, &piece))
            append(cutter, piece);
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
    float sum = 0, total = 0, moment = 0;
    span.low = (int)clamp64(core->top - 1, within.low, span.low);
    span.high = (int)clamp64(core->top + 1, span.high, within.high);
    for (int i = span.low; i <= span.high; i++) {
        sum += excess[i];
        total += level[i];
        moment += level[i] * (float)(i - core->top);
    }
    core->span = span;
    core->sum = sum;
    core->centre = (float)core->top + moment / total;
    if (!(core->centre >= (float)span.low && core->centre <= (float)span.high))
        core->centre = (float)core->top;
    core->equivalent_width = fmaxf(1, sum * sum / dot(excess, excess, span) - WINDOW_WIDTH_BINS);
}

static float total_level(const struct search *search, struct span span)
{
    float total = 0;
    for (int i = span.low; i <= span.high; i++)
        total += search->level[i];
    return total;
}

/* The modulation of AM or on-off keying may be far below the carrier in any one bin, and yet have a fair
 * share of the power. It lies alike on both sides. */
static struct span with_pedestal(const struct search *search, struct span line, struct span within)
{
    struct span below = {line.low - PEDESTAL_BINS, line.low - 1},
                above = {line.high + 1, line.high + PEDESTAL_BINS};
    if (width_of(line) > LINE_BINS || below.low < within.low || above.high > within.high)
        return line;
    float least =
        fminf(total_level(search, below), total_level(search, above)) / PEDESTAL_BINS / PEDESTAL_DEPTH;
    struct span whole = {reach_out(search, line.low, within.low, -1, least),
                         reach_out(search, line.high, within.high, 1, least)};
    int down = line.low - whole.low, up = whole.high - line.high;
    if (down > 2 * up || up > 2 * down || width_of(whole) > search->cutter->floor->bins / 4)
        return line;
    float lower = total_level(search, (struct span){whole.low, below.high});
    float upper = total_level(search, (struct span){above.low, whole.high});
    float own = total_level(search, line), added = lower + upper;
    float inner = total_level(search, (struct span){line.low - down / 2, line.high + up / 2}) - own;
    const float *mean = search->row->mean;
    bool is_flash = is_steady(search, line, power_over_floor(search, mean, line)) &&
                    !is_steady(search, above, power_over_floor(search, mean, above) / 2);
    bool is_even = lower < MIRROR_TOLERANCE * upper && upper < MIRROR_TOLERANCE * lower;
    return is_even && !is_flash && added > PEDESTAL_SHARE * own && inner < PEDESTAL_INNER_SHARE * added
               ? whole
               : line;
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
    set_span(search, with_pedestal(search, span, within), within, core);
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

/* Keying and modulation spread a signal alike to both sides, and a neighbour is rarely so placed. Returns the
 * slots in which something is on that the core may be a sideband of. */
static slot_set find_sideband_slots(const struct search *search, const struct core *core)
{
    const struct noise_floor *floor = search->cutter->floor;
    const float *excess = search->excess;
    slot_set slots = 0;
    for (const struct core *main = core->stronger; main; main = main->stronger) {
        if (main->peak < SIDEBAND_DEPTH * core->peak || !has_inner_lobe(search, core, main))
            continue;
        int twice_centre = (int)lrintf(2 * main->centre);
        float own = 0, image = 0, image_peak = 0;
        for (int i = core->span.low; i <= core->span.high; i++) {
            int mirrored = twice_centre - i;
            mirrored += mirrored < 0 ? floor->bins : mirrored >= floor->bins ? -floor->bins : 0;
            float level = excess[mirrored] * floor->power[mirrored];
            own += search->level[i];
            image += level;
            image_peak = level > image_peak ? level : image_peak;
        }
        if (image * MIRROR_TOLERANCE > own && image < own * MIRROR_TOLERANCE &&
            image_peak * RISE > core->peak)
            slots |= main->on | main->on << 1 | main->on >> 1;
    }
    return slots;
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
    slot_set as_sideband =
        is_wrapped_skirt(search, &core) ? search->slots : find_sideband_slots(search, &core);
    if (as_sideband)
        keep_one_lobe(search, &core);
    int width = width_of(core.span);
    core.on = search->slots;
    if (core.sum / (float)width + 1 > noise_quantile(search->slot_count, width, CORE_SIGMAS))
        core.on = add_pieces(search, &core, as_sideband);
    int below = find_valley(search, core.span.low, span.low, -1);
    int above = find_valley(search, core.span.high, span.high, 1);
    if (below >= 0)
        search_span(search, (struct span){span.low, below}, &core);
    if (above >= 0)
        search_span(search, (struct span){above, span.high}, &core);
    return core.on;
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

/* A strong burst hides weaker ones in the row's mean, and so does a flash of splatter. The slots without them
 * get a look of their own. `on` is the strongest core's. */
static void search_again(struct search search, struct span cluster, slot_set on)
{
    struct cutter *cutter = search.cutter;
    const struct noise_floor *floor = cutter->floor;
    slot_set calm = search.slots & ~cutter->flashes, off = search.slots & ~(on | on << 1 | on >> 1);
    if (!off && !cutter->flashes)
        return;
    search.slots = off & calm ? off & calm : calm;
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
    search.end_known = cutter->pieces->count;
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

static int by_start(const void *a, const void *b)
{
    const struct piece *first = a, *second = b;
    return first->start != second->start ? (int)(first->start - second->start) : first->low - second->low;
}

bool cutter_cut(struct cutter *cutter, const struct row *row, struct pieces *pieces)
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
    cutter->pieces = pieces;
    pieces->count = 0;
    for (int next = find_bin(cutter, 0, true); next < bins;) {
        struct span cluster = {.low = next};
        do {
            cluster.high = find_bin(cutter, next, false) - 1;
            next = find_bin(cutter, cluster.high + 1, true);
        } while (next < bins && next - cluster.high - 1 <= CLUSTER_GAP_BINS);
        /* A weak tone may have only its middle bin above the gate. */
        cluster = (struct span){(int)max64(0, cluster.low - 1), (int)min64(bins - 1, cluster.high + 1)};
        search.first_known = pieces->count;
        cutter->flashes = 0;
        slot_set on = search_cluster(&search, cluster);
        search_again(search, cluster, on);
    }
    if (pieces->count > 1)
        qsort(pieces->list, (size_t)pieces->count, sizeof *pieces->list, by_start);
    return !cutter->lacks_memory;
}
