#include "client/cli/detect/detector.h"

#include <errno.h>
#include <float.h>
#include <stdlib.h>
#include <string.h>

#define ROWS_PER_SAMPLE 32 /* of the floor */
#define SAMPLES_PER_UPDATE 8
#define HYSTERESIS 2.5F /* a signal goes on while it is within 4 dB of the threshold */
/* A crew counts work in bytes, and cutting a row is like copying these. */
#define ROW_WEIGHT_BYTES (16 * KIB)
#define SPECTRA_PER_ROW (SLOTS_PER_ROW / 2 + 2) /* counted in floats */

bool detector_init(struct detector *detector, int bins, float threshold,
                   void (*give)(void *context, const struct piece *signal), void *context)
{
    *detector = (struct detector){
        .tracker = {.floor = &detector->floor, .threshold = threshold, .give = give, .context = context},
        .held_values = malloc((size_t)bins * HELD_ROWS * SPECTRA_PER_ROW * sizeof(float))};
    detector->crew = crew_create();
    return noise_floor_init(&detector->floor, bins, threshold) && detector->crew && detector->held_values;
}

void detector_release(struct detector *detector)
{
    noise_floor_release(&detector->floor);
    crew_destroy(detector->crew);
    for (int i = 0; i < MOST_ROWS_AT_ONCE; i++)
        free(detector->pieces[i].list);
    tracker_release(&detector->tracker);
    free(detector->held_values);
}

/* Digital silence and spoilt samples tell nothing of the noise. */
static bool has_power(const float *spectrum, int bins)
{
    int positive = 0, finite = 0;
    for (int i = 0; i < bins; i++) {
        positive += spectrum[i] > 0;
        finite += spectrum[i] <= FLT_MAX;
    }
    return positive > 0 && finite == bins;
}

static bool is_unbroken(const struct row *row, int bins)
{
    return row->slot_count == SLOTS_PER_ROW && has_power(row->lowest, bins) && has_power(row->mean, bins);
}

/* ---- Searching ---- */

struct batch {
    struct detector *detector;
    const struct row *rows;
};

static int cut_some(void *context, int64_t first_byte, int64_t bytes)
{
    const struct batch *batch = context;
    struct detector *detector = batch->detector;
    struct cutter cutter;
    bool has_memory = cutter_init(&cutter, &detector->floor, detector->tracker.threshold / HYSTERESIS);
    int64_t end = divide_up(first_byte + bytes, ROW_WEIGHT_BYTES);
    for (int64_t i = divide_up(first_byte, ROW_WEIGHT_BYTES); has_memory && i < end; i++)
        has_memory = cutter_cut(&cutter, &batch->rows[i], &detector->pieces[i]);
    cutter_release(&cutter);
    return has_memory ? 0 : ENOMEM;
}

/* Rows are cut in any order, and then joined in theirs. */
static bool search(struct detector *detector, const struct row *rows, int count)
{
    assert(count <= MOST_ROWS_AT_ONCE);
    if (crew_run(detector->crew, count * ROW_WEIGHT_BYTES, cut_some, &(struct batch){detector, rows}) != 0)
        return false;
    for (int i = 0; i < count; i++)
        if (!tracker_add_row(&detector->tracker, &rows[i], &detector->pieces[i]))
            return false;
    return true;
}

/* ---- The first rows ---- */

static void hold(struct detector *detector, const struct row *row)
{
    size_t bins = (size_t)detector->floor.bins;
    float *mean = detector->held_values + (size_t)detector->held_count * SPECTRA_PER_ROW * bins;
    float *lowest = mean + bins;
    slot_code *slots = (slot_code *)(lowest + bins);
    memcpy(mean, row->mean, bins * sizeof *mean);
    memcpy(lowest, row->lowest, bins * sizeof *lowest);
    memcpy(slots, row->slots, (size_t)row->slot_count * bins * sizeof *slots);
    detector->held[detector->held_count++] =
        (struct row){row->first_slot, row->slot_count, mean, lowest, slots};
}

/* Rows that are partly silent serve only if there are no others. */
static void find_first_floor(struct detector *detector)
{
    const float *means[HELD_ROWS];
    int count = 0;
    for (int i = 0; i < detector->held_count; i++)
        if (is_unbroken(&detector->held[i], detector->floor.bins))
            means[count++] = detector->held[i].mean;
    if (count == 0)
        for (; count < detector->held_count; count++)
            means[count] = detector->held[count].mean;
    for (int i = 0, taken = (int)min64(count, FLOOR_ROWS); i < taken; i++)
        noise_floor_add(&detector->floor, means[i * count / taken]);
    noise_floor_update(&detector->floor);
    detector->has_floor = true;
}

static bool search_held(struct detector *detector)
{
    find_first_floor(detector);
    return search(detector, detector->held, detector->held_count);
}

/* ---- Every row ---- */

/* Returns whether the floor is due to be worked out again. */
static bool sample_floor(struct detector *detector, const struct row *row)
{
    if (detector->rows_since_sample < ROWS_PER_SAMPLE)
        detector->rows_since_sample++;
    if (detector->rows_since_sample < ROWS_PER_SAMPLE || !is_unbroken(row, detector->floor.bins))
        return false;
    detector->rows_since_sample = 0;
    noise_floor_add(&detector->floor, row->mean);
    return detector->floor.added % SAMPLES_PER_UPDATE == 0;
}

/* The floor changes at fixed rows, so the result does not depend on how many come at once. */
bool detector_add_rows(struct detector *detector, const struct row *rows, int count)
{
    int first = 0;
    detector->slots = rows[count - 1].first_slot + rows[count - 1].slot_count;
    for (; !detector->has_floor && first < count; first++) {
        if (has_power(rows[first].mean, detector->floor.bins))
            hold(detector, &rows[first]);
        if (detector->held_count == HELD_ROWS && !search_held(detector))
            return false;
    }
    for (int i = first; i < count; i++) {
        if (!sample_floor(detector, &rows[i]))
            continue;
        if (!search(detector, rows + first, i - first))
            return false;
        noise_floor_update(&detector->floor);
        first = i;
    }
    return search(detector, rows + first, count - first);
}

bool detector_finish(struct detector *detector)
{
    if (!detector->has_floor && detector->held_count > 0 && !search_held(detector))
        return false;
    tracker_finish(&detector->tracker, detector->slots);
    return true;
}
