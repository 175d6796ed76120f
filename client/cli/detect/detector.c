#include "client/cli/detect/detector.h"

#include <stdlib.h>
#include <string.h>

#define ROWS_PER_SAMPLE 32 /* of the floor */
#define SAMPLES_PER_UPDATE 8
#define HYSTERESIS 2.5F /* a signal goes on while it is within 4 dB of the threshold */
#define SPECTRA_PER_ROW (SLOTS_PER_ROW + 2)

bool detector_init(struct detector *detector, int bins, float threshold,
                   void (*give)(void *context, const struct piece *signal), void *context)
{
    *detector = (struct detector){
        .tracker = {.floor = &detector->floor, .threshold = threshold, .give = give, .context = context},
        .held_values = malloc((size_t)bins * HELD_ROWS * SPECTRA_PER_ROW * sizeof(float))};
    return noise_floor_init(&detector->floor, bins, threshold) &&
           cutter_init(&detector->cutter, &detector->floor, threshold / HYSTERESIS) && detector->held_values;
}

void detector_release(struct detector *detector)
{
    noise_floor_release(&detector->floor);
    cutter_release(&detector->cutter);
    tracker_release(&detector->tracker);
    free(detector->held_values);
}

/* Digital silence and spoilt samples tell nothing of the noise. */
static bool has_power(const float *spectrum, int bins)
{
    float total = 0;
    for (int i = 0; i < bins; i++)
        total += spectrum[i];
    return total > 0 && isfinite(total);
}

static bool is_unbroken(const struct row *row, int bins)
{
    return row->slot_count == SLOTS_PER_ROW && has_power(row->lowest, bins) && has_power(row->mean, bins);
}

static bool search(struct detector *detector, const struct row *row)
{
    cutter_cut(&detector->cutter, row);
    return tracker_add_row(&detector->tracker, &detector->cutter, row);
}

/* ---- The first rows ---- */

static void hold(struct detector *detector, const struct row *row)
{
    size_t bins = (size_t)detector->floor.bins;
    float *mean = detector->held_values + (size_t)detector->held_count * SPECTRA_PER_ROW * bins;
    float *lowest = mean + bins, *slots = lowest + bins;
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
    for (int i = 0; i < detector->held_count; i++)
        if (!search(detector, &detector->held[i]))
            return false;
    return true;
}

/* ---- Every row ---- */

static void follow_floor(struct detector *detector, const struct row *row)
{
    if (detector->rows_since_sample < ROWS_PER_SAMPLE)
        detector->rows_since_sample++;
    if (detector->rows_since_sample < ROWS_PER_SAMPLE || !is_unbroken(row, detector->floor.bins))
        return;
    detector->rows_since_sample = 0;
    noise_floor_add(&detector->floor, row->mean);
    if (detector->floor.added % SAMPLES_PER_UPDATE == 0)
        noise_floor_update(&detector->floor);
}

bool detector_add_row(struct detector *detector, const struct row *row)
{
    detector->slots = row->first_slot + row->slot_count;
    if (detector->has_floor) {
        follow_floor(detector, row);
        return search(detector, row);
    }
    if (has_power(row->mean, detector->floor.bins))
        hold(detector, row);
    return detector->held_count < HELD_ROWS || search_held(detector);
}

bool detector_finish(struct detector *detector)
{
    if (!detector->has_floor && detector->held_count > 0 && !search_held(detector))
        return false;
    tracker_finish(&detector->tracker, detector->slots);
    return true;
}
