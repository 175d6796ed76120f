#include "client/cli/in/vdif_frames.h"

#include <inttypes.h>
#include <math.h>

#include "base/io.h"
#include "client/cli/common/say.h"
#include "client/cli/common/utc.h"
#include "client/cli/in/readers.h"

#define WINDOW_BYTES (4 * MIB)
#define LEAST_WINDOW 64
#define MOST_WINDOW 4096
#define WINDOW_SETS 4
#define COUNTED_SECONDS 4
#define MOST_FRAMES_PER_SECOND (1 << 24)
#define MOST_MISSING_FOR_EACH 1000

/* A header that cannot be read is all zeros, and so not valid. */
static struct vdif_frame frame_at(const struct input *input, int64_t offset)
{
    char header[VDIF_HEADER_BYTES] = {0};
    io_read_all_at(input->fd, header, sizeof header, offset);
    return vdif_parse(header);
}

static struct vdif_frame frame_in(const struct input *input, const struct vdif_file *file, int64_t slot)
{
    return frame_at(input, slot * file->model.shape.frame_bytes);
}

static int check_shape(const struct vdif_file *file, const struct vdif_frame *frame, int64_t slot,
                       struct error *error)
{
    if (vdif_same_shape(frame, &file->model))
        return 0;
    return error_set(error, -EINVAL,
                     "the frame at byte %" PRId64
                     " is damaged, or differs from the first in its size, channels, bits or station",
                     slot * file->model.shape.frame_bytes);
}

static int64_t tick_of(const struct vdif_file *file, int64_t second, int64_t number)
{
    return (second - file->model.second) * file->frames_per_second + number;
}

int64_t vdif_set_of(const struct vdif_file *file, const struct vdif_frame *frame, int64_t slot,
                    struct error *error)
{
    int64_t set = tick_of(file, frame->second, frame->number) - file->first_tick;
    int64_t offset = slot * file->model.shape.frame_bytes;
    if (check_shape(file, frame, slot, error) < 0)
        return -EINVAL;
    if (file->places[frame->thread] < 0)
        return error_set(error, -EINVAL,
                         "the frame at byte %" PRId64 " is of thread %d, which is at neither end of the file",
                         offset, frame->thread);
    if (frame->number >= file->frames_per_second)
        return error_set(error, -EINVAL,
                         "the frame at byte %" PRId64 " has the number %" PRId64
                         ", but a second has only %" PRId64 " at this rate; give --rate",
                         offset, frame->number, file->frames_per_second);
    if (set < 0 || set >= file->sets)
        return error_set(error, -EINVAL,
                         "the frame at byte %" PRId64 " is from %s, outside the times of the file's two ends",
                         offset, utc_text(vdif_utc_ns(frame->second)).text);
    return set;
}

/* ---- Searching ---- */

/* A frame's second and number, as one value that orders frames with no need of the rate. */
static int64_t stamp(int64_t second, int64_t number)
{
    return second * MOST_FRAMES_PER_SECOND + number;
}

/* Whether the first valid frame from `slot` on is earlier than a stamp. If there is none nearby, it is not.
 */
static bool is_before(const struct input *input, const struct vdif_file *file, int64_t slot, int64_t wanted)
{
    for (int64_t end = min64(slot + file->window, file->slots); slot < end; slot++) {
        struct vdif_frame frame = frame_in(input, file, slot);
        if (frame.is_valid)
            return stamp(frame.second, frame.number) < wanted;
    }
    return false;
}

/* About the first slot from `low` on whose frame is not before a stamp. */
static int64_t find_slot(const struct input *input, const struct vdif_file *file, int64_t low, int64_t wanted)
{
    for (int64_t high = file->slots; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (is_before(input, file, middle, wanted))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The search starts where the set would be if no frame were missing, unless that is too late. */
int64_t vdif_seek(const struct input *input, const struct vdif_file *file, int64_t set)
{
    int64_t tick = file->first_tick + set, number = modulo(tick, file->frames_per_second);
    int64_t wanted = stamp(file->model.second + (tick - number) / file->frames_per_second, number);
    int64_t guess = max64(0, (set - 1) * file->thread_count);
    return max64(0, find_slot(input, file, is_before(input, file, guess, wanted) ? guess : 0, wanted) -
                        2 * file->window);
}

/* ---- The survey ---- */

/* What the frames near the file's ends show. */
struct ends {
    int64_t first_slot, last_slot; /* of valid frames */
    int64_t earliest, latest;      /* stamps */
    int64_t highest_number;
    bool has_thread[VDIF_MOST_THREADS];
    int thread_count;
};

/* VDIF has no signature. The sign of it is a second header, of the same size, where the first one says. */
static int find_model(const struct input *input, struct vdif_file *file, struct ends *ends,
                      struct error *error)
{
    struct vdif_shape first = frame_at(input, 0).shape;
    struct vdif_frame second = frame_at(input, first.frame_bytes);
    if (first.frame_bytes <= first.header_bytes || first.frame_bytes > input->file.st_size)
        return error_set(error, NO_HEADER,
                         "it does not start with a VDIF header, or ends within its first frame");
    file->slots = input->file.st_size / first.frame_bytes;
    if (file->slots > 1 && second.is_valid && second.shape.frame_bytes != first.frame_bytes)
        return error_set(error, NO_HEADER,
                         "it is not VDIF, or is damaged: no header follows its first frame");
    while (!(file->model = frame_at(input, ends->first_slot * first.frame_bytes)).is_valid)
        if (++ends->first_slot == file->slots)
            return error_set(error, NO_HEADER, "it has no valid VDIF frame");
    if (file->model.shape.frame_bytes != first.frame_bytes ||
        file->model.shape.header_bytes >= first.frame_bytes)
        return error_set(error, NO_HEADER, "it is not VDIF, or is damaged: its frames differ in size");
    for (ends->last_slot = file->slots - 1;
         ends->last_slot > ends->first_slot && !frame_in(input, file, ends->last_slot).is_valid;)
        ends->last_slot--;
    file->window = clamp64(WINDOW_BYTES / first.frame_bytes, LEAST_WINDOW, MOST_WINDOW);
    file->frame_items = vdif_frame_items(&file->model, error);
    return file->frame_items < 0 ? -EINVAL : 0;
}

/* Looks at a window of slots from `slot` on, in a direction of 1 or -1. A thread whose frames are all marked
 * as invalid still has its place. */
static int scan_end(const struct input *input, struct vdif_file *file, int64_t slot, int direction,
                    struct ends *ends, struct error *error)
{
    struct vdif_frame outermost = frame_in(input, file, slot);
    for (int64_t seen = 0; seen < file->window && slot >= 0 && slot < file->slots;
         seen++, slot += direction) {
        struct vdif_frame frame = frame_in(input, file, slot);
        bool is_near = llabs(frame.second - outermost.second) <= 1;
        if (frame.is_valid && check_shape(file, &frame, slot, error) < 0)
            return -EINVAL;
        if (!frame.is_valid && (!is_near || !vdif_same_shape(&frame, &file->model)))
            continue;
        if (!ends->has_thread[frame.thread] && !is_near && seen < 2 * ends->thread_count + 1)
            return error_set(error, -EINVAL,
                             "its threads disagree on the time: thread %d says %s, and %d says %s",
                             outermost.thread, utc_text(vdif_utc_ns(outermost.second)).text, frame.thread,
                             utc_text(vdif_utc_ns(frame.second)).text);
        ends->thread_count += !ends->has_thread[frame.thread];
        ends->has_thread[frame.thread] = true;
        file->window = max64(file->window, WINDOW_SETS * ends->thread_count);
        if (!frame.is_valid)
            continue;
        ends->highest_number = max64(ends->highest_number, frame.number);
        if (direction > 0)
            ends->earliest = min64(ends->earliest, stamp(frame.second, frame.number));
        ends->latest = max64(ends->latest, stamp(frame.second, frame.number));
    }
    return 0;
}

/* The frames of a second, going by the highest number around the ends of the first few; 0 if none ends. */
static int64_t count_frames(const struct input *input, const struct vdif_file *file, const struct ends *ends)
{
    int64_t first = ends->earliest / MOST_FRAMES_PER_SECOND, last = ends->latest / MOST_FRAMES_PER_SECOND;
    int64_t highest = ends->highest_number;
    for (int64_t second = first + 1; second <= min64(last, first + COUNTED_SECONDS); second++) {
        int64_t border = find_slot(input, file, ends->first_slot, stamp(second, 0));
        for (int64_t slot = max64(0, border - file->window); slot < min64(border + file->window, file->slots);
             slot++) {
            struct vdif_frame frame = frame_in(input, file, slot);
            if (vdif_same_shape(&frame, &file->model) && (frame.is_valid || frame.second == second - 1))
                highest = max64(highest, frame.number);
        }
    }
    return last > first ? highest + 1 : 0;
}

/* The frames of a second at this rate; 0 unless they are whole, and at least `least`. */
static int64_t frames_at(const struct vdif_file *file, double rate_hz, int64_t least)
{
    double frames = rate_hz / (double)file->frame_items;
    bool fits = frames >= (double)least && frames <= MOST_FRAMES_PER_SECOND && frames == floor(frames);
    return fits ? (int64_t)frames : 0;
}

/* Nothing in a file shows that frames are missing from the end of every second. So a count is trusted only if
 * it gives a standard rate of VLBI: 1 MHz times a power of two. */
static void warn_if_count_is_doubtful(const struct input *input, const struct vdif_file *file)
{
    int exponent;
    if (frexp(input->rate_hz / 1e6, &exponent) == 0.5 && exponent > 0)
        return;
    say_warning("%s has no sample rate in its headers, and its frame numbers give %" PRId64
                " frames a second, or %.12g Hz. That is too low if each second lacks its last frames; give "
                "--rate to confirm or correct it",
                input->name, file->frames_per_second, input->rate_hz);
}

/* A count of frames may be too low, if the last of each second are missing. So it comes last; but where it
 * bears the header out, --rate only relabels the samples. */
static int find_rate(struct input *input, double asked_hz, struct vdif_file *file, const struct ends *ends,
                     struct error *error)
{
    int64_t counted = count_frames(input, file, ends), least = max64(counted, ends->highest_number + 1);
    int64_t stated = frames_at(file, file->model.rate_hz, least), asked = frames_at(file, asked_hz, least);
    if (file->model.rate_hz > 0 && !stated && asked_hz == 0)
        return error_set(
            error, -EINVAL,
            "its header's rate of %.9g Hz does not fit its frames' size and numbers; give --rate",
            file->model.rate_hz);
    if (!stated && !counted && asked_hz == 0)
        return error_set(error, -EINVAL,
                         "its headers have no sample rate, and it ends before a second does; give --rate");
    if (asked && (!stated || (counted && stated != counted))) {
        file->frames_per_second = asked;
    } else if (stated || counted) {
        file->frames_per_second = stated ? stated : counted;
        input->rate_hz = (double)(file->frames_per_second * file->frame_items);
        if (!stated)
            warn_if_count_is_doubtful(input, file);
    } else {
        file->frames_per_second = MOST_FRAMES_PER_SECOND; /* it lies within one second, so any will do */
    }
    return 0;
}

/* Frames that are not valid may say any time. Those at the ends count by the slots that they fill. */
static int find_span(struct input *input, double asked_hz, struct vdif_file *file, const struct ends *ends,
                     struct error *error)
{
    const int64_t each = MOST_FRAMES_PER_SECOND;
    int64_t last_tick = tick_of(file, ends->latest / each, ends->latest % each) +
                        (file->slots - 1 - ends->last_slot) / file->thread_count;
    file->first_tick =
        tick_of(file, ends->earliest / each, ends->earliest % each) - ends->first_slot / file->thread_count;
    file->sets = last_tick - file->first_tick + 1;
    if (file->sets / MOST_MISSING_FOR_EACH > file->slots)
        return error_set(error, -EINVAL,
                         "its times run from %s to %s, far more than its %" PRId64 " frames fill",
                         utc_text(vdif_utc_ns(ends->earliest / each)).text,
                         utc_text(vdif_utc_ns(ends->latest / each)).text, file->slots);
    input->utc_ns =
        utc_after(vdif_utc_ns(file->model.second), (long double)file->first_tick * file->frame_items /
                                                       (input->rate_hz > 0 ? input->rate_hz : asked_hz));
    return 0;
}

int vdif_survey(struct input *input, double asked_rate_hz, struct vdif_file *file, struct error *error)
{
    struct ends ends = {.earliest = INT64_MAX};
    *file = (struct vdif_file){0};
    if (find_model(input, file, &ends, error) < 0 ||
        scan_end(input, file, ends.first_slot, 1, &ends, error) < 0 ||
        scan_end(input, file, ends.last_slot, -1, &ends, error) < 0)
        return error->code;
    for (int thread = 0; thread < VDIF_MOST_THREADS; thread++)
        file->places[thread] = ends.has_thread[thread] ? file->thread_count++ : -1;
    if (ends.earliest > ends.latest || file->thread_count == 0)
        return error_set(error, -EIO, "it changed while it was read");
    if (find_rate(input, asked_rate_hz, file, &ends, error) < 0 ||
        find_span(input, asked_rate_hz, file, &ends, error) < 0)
        return error->code;
    int64_t stray_bytes = input->file.st_size % file->model.shape.frame_bytes;
    if (stray_bytes)
        say_warning("%s is cut short: its last %" PRId64 " bytes make no whole frame, and are left out",
                    input->name, stray_bytes);
    return 0;
}
