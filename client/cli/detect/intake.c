#include "client/cli/detect/intake.h"

#include <string.h>

#include "client/cli/common/session.h"

int intake_start(struct intake *intake, struct error *error)
{
    for (int i = 0; i < INTAKE_PORTS; i++)
        intake->ports[i].bytes =
            intake->bins * (int64_t)sizeof(power_code) * (i == PORT_SLOTS ? SLOTS_PER_ROW : 1);
    intake->kept = malloc((size_t)intake->bins * sizeof *intake->kept);
    intake->last_spectra = malloc((size_t)intake->bins * 2 * sizeof(power_code));
    return intake->kept && intake->last_spectra ? 0 : error_out_of_memory(error);
}

void intake_release(struct intake *intake)
{
    free(intake->kept);
    free(intake->last_spectra);
}

/* ---- The rings ---- */

static const void *item_at(const struct items *port, int64_t number)
{
    return port->held + (number - port->released) * port->bytes;
}

/* Releases a port's items before `end`, and sees which are ready. Returns whether it released any, or an
 * error. */
static int move_on(struct intake *intake, enum intake_port index, int64_t end, struct error *error)
{
    struct items *port = &intake->ports[index];
    int number = intake->first_port + (int)index;
    bool releases = end > port->released;
    if (releases) {
        /* If the job has failed, the pump says so. */
        gpudsp_stream_release_at(intake->stream, number, end - port->released);
        port->released = end;
    }
    const void *held = NULL;
    int64_t count = gpudsp_stream_peek_at(intake->stream, number, &held);
    if (count < 0) {
        session_fail(count, error);
        return (int)count;
    }
    port->held = held;
    port->ready = port->released + count;
    return releases;
}

static bool has_kept_slots(const struct intake *intake)
{
    return intake->ports[PORT_SLOTS].released > intake->rows;
}

/* The last row gets no mean, and the stream ends only once its slots are released. So they are copied. No row
 * may be under way. Returns as move_on() does. */
static int keep_slots(struct intake *intake, struct error *error)
{
    const struct items *slots = &intake->ports[PORT_SLOTS];
    if (has_kept_slots(intake) || slots->ready == slots->released)
        return false;
    memcpy(intake->kept, slots->held, (size_t)slots->bytes);
    return move_on(intake, PORT_SLOTS, slots->released + 1, error);
}

/* ---- Rows ---- */

/* Queues some of those before `end` that are ready, and returns how many. */
static int queue_rows(struct intake *intake, int64_t end)
{
    const struct items *ports = intake->ports;
    for (int i = 0; i < INTAKE_PORTS; i++)
        end = min64(end, ports[i].ready);
    struct row rows[ROWS_PER_FLOOR];
    int count = 0;
    for (; intake->rows < end && count < ROWS_PER_FLOOR; intake->rows++)
        rows[count++] =
            (struct row){.first_slot = intake->rows * SLOTS_PER_ROW,
                         .slot_count = SLOTS_PER_ROW,
                         .mean = item_at(&ports[PORT_MEAN], intake->rows),
                         .lowest = item_at(&ports[PORT_LOWEST], intake->rows),
                         .slots = has_kept_slots(intake) ? (const void *)intake->kept
                                                         : item_at(&ports[PORT_SLOTS], intake->rows)};
    if (count > 0)
        searchers_add(intake->searchers, rows, count);
    return count;
}

int intake_step(struct intake *intake, struct error *error)
{
    int64_t done = searchers_collect(intake->searchers, error);
    if (done < 0)
        return (int)done;
    bool has_moved = false;
    for (int i = 0; i < INTAKE_PORTS; i++) {
        int status = move_on(intake, i, done, error);
        if (status < 0)
            return status;
        has_moved |= status;
    }
    while (queue_rows(intake, done + MOST_QUEUED_ROWS) > 0)
        has_moved = true;
    int status = done == intake->rows ? keep_slots(intake, error) : false;
    return status ? status : has_moved;
}

int64_t intake_finish(struct intake *intake, int64_t slots)
{
    int64_t first_slot = intake->rows * SLOTS_PER_ROW;
    int count = (int)min64(slots - first_slot, SLOTS_PER_ROW);
    if (!has_kept_slots(intake) || count <= 0)
        return first_slot;
    power_code *mean = intake->last_spectra, *lowest = mean + intake->bins;
    for (int i = 0; i < intake->bins; i++) {
        float power = 0;
        lowest[i] = intake->kept[i][0];
        for (int k = 0; k < count; k++) {
            power += power_of(intake->kept[i][k]) / (float)count;
            lowest[i] = (power_code)min64(lowest[i], intake->kept[i][k]);
        }
        mean[i] = code_of(power);
    }
    searchers_add(intake->searchers,
                  &(struct row){first_slot, count, mean, lowest, (const void *)intake->kept}, 1);
    return first_slot + count;
}
