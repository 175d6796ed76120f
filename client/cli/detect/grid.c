#include "client/cli/detect/grid.h"

#include <inttypes.h>

#include "client/cli/common/session.h"
#include "client/cli/detect/intake.h"

#define CODING "sqrt(sqrt(sqrt(x)))"
#define USUAL_SIZE 1024
#define LEAST_ROWS 4 /* for the floor to be told from what comes and goes */

int64_t grid_choose_size(int64_t sample_count)
{
    int64_t size = USUAL_SIZE;
    while (sample_count >= 0 && size > LEAST_GRID_SIZE &&
           sample_count < size / 2 * FRAMES_PER_SLOT * SLOTS_PER_ROW * LEAST_ROWS)
        size /= 2;
    return size;
}

int64_t grid_count_slots(int64_t size, int64_t sample_count)
{
    int64_t frames = sample_count < size ? 0 : (sample_count - size) / (size / 2) + 1;
    return frames / FRAMES_PER_SLOT;
}

int grid_plan(int64_t size, const struct ports *ports, gpudsp_client *client, const char *samples_format,
              bool is_coded, gpudsp_plan **plan, struct error *error)
{
    char text[1024];
    int used = sprintf(text, "samples = gain factor=1; slots = psd size=%" PRId64 " average=%d", size,
                       FRAMES_PER_SLOT);
    /* The powers of several channels are averaged. */
    for (int axis = 0; axis < gpudsp_plan_output(ports->plan, 0)->rank; axis++)
        used += sprintf(text + used, " | reduce axis=0");
    /* Only centred frames are padded at the end. The second half of one that is two rows long is a row, so
     * the last row is given even if it is short. */
    sprintf(text + used,
            "; mean = slots | integrate count=%d; mean_codes = mean | expr " CODING
            "; codes = slots | expr " CODING "; lowest_codes = codes | integrate count=%d op=min"
            "; slot_codes = codes | frame size=%d hop=%d center=true | select from=%d",
            SLOTS_PER_ROW, SLOTS_PER_ROW, 2 * SLOTS_PER_ROW, SLOTS_PER_ROW, SLOTS_PER_ROW);
    const char *format = is_coded ? "rf16" : NULL;
    const struct gpudsp_output outputs[] = {
        {sizeof *outputs, "samples", samples_format},
        [1 + PORT_SLOTS] = {sizeof *outputs, is_coded ? "slot_codes" : "slots", format},
        [1 + PORT_MEAN] = {sizeof *outputs, is_coded ? "mean_codes" : "mean", format},
        [1 + PORT_LOWEST] = {sizeof *outputs, "lowest_codes", format}};
    int skipped = samples_format ? 0 : 1;
    int status = ports_plan_again(ports, client, &(struct chain){.text = text}, outputs + skipped,
                                  (int)ARRAY_LENGTH(outputs) - skipped, plan);
    return status < 0 ? session_fail(status, error) : EXIT_SUCCESS;
}
