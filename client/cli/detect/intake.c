#include "client/cli/detect/intake.h"

#include <string.h>

#include "client/cli/session.h"

static int pass_on(struct intake *intake, struct row *rows, int count, struct error *error)
{
    for (int i = 0; i < count; i++) {
        rows[i].first_slot = intake->slots;
        intake->slots += rows[i].slot_count;
    }
    return count ? intake->take(intake->context, rows, count, error) : 0;
}

static const void *use(struct ready *ready, int64_t count)
{
    const char *spectra = ready->spectra + ready->used * ready->bytes;
    ready->used += count;
    return spectra;
}

/* Copies slots of a row that has not all come, or that lies across the ring's end. */
static void gather(struct intake *intake, struct ready *slots)
{
    int64_t count = min64(slots->count - slots->used, SLOTS_PER_ROW - intake->gathered_count);
    if (count > 0)
        memcpy(intake->gathered + (ptrdiff_t)intake->gathered_count * intake->bins, use(slots, count),
               (size_t)(count * slots->bytes));
    intake->gathered_count += (int)count;
}

static int take_rows(struct intake *intake, struct ready *ready, struct error *error)
{
    struct row rows[MOST_ROWS_AT_ONCE];
    struct ready *slots = &ready[PORT_SLOTS];
    int most = (int)min64(min64(ready[PORT_MEAN].count, ready[PORT_LOWEST].count), MOST_ROWS_AT_ONCE),
        count = 0;
    if (intake->gathered_count > 0)
        gather(intake, slots);
    for (; count < most; count++) {
        bool is_gathered = intake->gathered_count == SLOTS_PER_ROW;
        if (!is_gathered && slots->count - slots->used < SLOTS_PER_ROW)
            break;
        intake->gathered_count = 0;
        rows[count] = (struct row){.slot_count = SLOTS_PER_ROW,
                                   .mean = use(&ready[PORT_MEAN], 1),
                                   .lowest = use(&ready[PORT_LOWEST], 1),
                                   .slots = is_gathered ? intake->gathered : use(slots, SLOTS_PER_ROW)};
    }
    if (pass_on(intake, rows, count, error) < 0)
        return error->code;
    /* The last slots of all get no mean, and the stream ends only once they are taken. */
    if (slots->count - slots->used < SLOTS_PER_ROW)
        gather(intake, slots);
    return 0;
}

static void take_in_background(void *context)
{
    struct intake *intake = context;
    struct error error;
    if (take_rows(intake, intake->ready, &error) < 0)
        intake->failure = error;
}

int intake_start(struct intake *intake, struct error *error)
{
    intake->gathered = malloc((size_t)intake->bins * SLOTS_PER_ROW * sizeof(slot_code));
    intake->spare = malloc((size_t)intake->bins * 3 * sizeof(float));
    return intake->gathered && intake->spare &&
                   background_start(&intake->background, take_in_background, intake)
               ? 0
               : error_out_of_memory(error);
}

int intake_step(struct intake *intake, struct error *error)
{
    if (!background_collect(&intake->background))
        return false;
    if (intake->failure.code)
        return (*error = intake->failure).code;
    bool has_changed = false;
    for (int i = 0; i < INTAKE_PORTS; i++) {
        struct ready *ready = &intake->ready[i];
        const void *data = NULL;
        /* If the job has failed, the pump says so. */
        if (ready->used)
            gpudsp_stream_release_at(intake->stream, intake->first_port + i, ready->used);
        int64_t count = gpudsp_stream_peek_at(intake->stream, intake->first_port + i, &data);
        if (count < 0) {
            session_fail(count, error);
            return (int)count;
        }
        has_changed |= ready->used || count != ready->count;
        *ready = (struct ready){
            data, intake->bins * (int64_t)(i == PORT_SLOTS ? sizeof(slot_code) : sizeof(float)), count};
    }
    if (has_changed)
        background_ask(&intake->background);
    return has_changed;
}

void intake_stop(struct intake *intake)
{
    background_stop(&intake->background);
}

void intake_release(struct intake *intake)
{
    free(intake->gathered);
    free(intake->spare);
}

int intake_finish(struct intake *intake, struct error *error)
{
    int count = intake->gathered_count, bins = intake->bins;
    if (count == 0)
        return 0;
    float *mean = intake->spare, *lowest = mean + bins, *slot = lowest + bins;
    struct row row = {.slot_count = count, .mean = mean, .lowest = lowest, .slots = intake->gathered};
    for (int k = 0; k < count; k++) {
        row_read_slot(&row, k, bins, 0, bins - 1, slot);
        for (int i = 0; i < bins; i++) {
            mean[i] = (k ? mean[i] : 0) + slot[i] / (float)count;
            lowest[i] = k ? fminf(lowest[i], slot[i]) : slot[i];
        }
    }
    intake->gathered_count = 0;
    return pass_on(intake, &row, 1, error);
}
