/* VDIF, with a frame in each datagram, perhaps after a count that is not needed. As in a file, a *set* is the
 * frames of all threads for one time. Positions count frames, set by set. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "client/cli/common/utc.h"
#include "client/cli/in/telescope.h"
#include "client/cli/in/vdif_codes.h"
#include "client/cli/net/parser.h"

#define COUNT_BYTES 8
#define SURVEYED_SHAPES 8
#define SURVEYED_SETS 4 /* at the least; and as many after the end of a second, if frames are counted */
#define LONGEST_SURVEY_NS SECOND_NS /* for threads, or the window if that is shorter */
#define NEAR_FRAMES 64              /* of a thread. A number is believed if the one before it was this near */
#define MOST_FRAMES_PER_SECOND (1 << 24)
#define MOST_SET_BYTES (64 * MIB)

struct survey {
    struct vdif_frame firsts[SURVEYED_SHAPES]; /* the first shape to come twice is the stream's */
    int64_t first_count, began_ns;
    int64_t frames[VDIF_MOST_THREADS], most_frames; /* of each thread, and of any */
    struct vdif_frame previous;
    int64_t highest_number, new_second;
    int64_t frames_at_new_second; /* most_frames when a second was first seen to end; or 0 */
};

struct vdif {
    struct survey survey;
    struct vdif_frame model;       /* not valid until there is one */
    int places[VDIF_MOST_THREADS]; /* of each thread in an item, by its id; or -1 */
    int thread_count;
    int64_t frame_items, frames_per_second;
    int64_t overfull_second; /* the last that had one frame more than that, or 0 */

    struct vdif_codes codes;
    int64_t wide_bytes; /* of a frame's samples once widened */
    char *wide, *set;
    int next_place;
    bool set_has_loss;
};

/* Returns the samples, or NULL if no header at that offset gives the datagram's size. */
static const char *frame_at(const struct datagram *datagram, int offset, struct vdif_frame *frame)
{
    char header[VDIF_HEADER_BYTES] = {0};
    if (datagram->bytes <= offset)
        return NULL;
    memcpy(header, datagram->data + offset, (size_t)min64(datagram->bytes - offset, sizeof header));
    *frame = vdif_parse(header);
    if (frame->shape.frame_bytes != datagram->bytes - offset ||
        frame->shape.frame_bytes <= frame->shape.header_bytes)
        return NULL;
    return datagram->data + offset + frame->shape.header_bytes;
}

/* A datagram may by chance be read in both ways, so the model's size decides once there is one. */
static const char *find_frame(const struct vdif_frame *model, const struct datagram *datagram,
                              struct vdif_frame *frame)
{
    bool is_counted = model->is_valid && datagram->bytes == model->shape.frame_bytes + COUNT_BYTES;
    const char *samples = is_counted ? NULL : frame_at(datagram, 0, frame);
    return samples ? samples : frame_at(datagram, COUNT_BYTES, frame);
}

/* ---- The survey ---- */

static void note_frame(struct survey *survey, const struct vdif_frame *frame)
{
    const struct vdif_frame *previous = &survey->previous;
    survey->most_frames = max64(survey->most_frames, ++survey->frames[frame->thread]);
    if (!frame->is_valid)
        return;
    bool is_near =
        frame->second == previous->second && llabs(frame->number - previous->number) <= NEAR_FRAMES;
    bool is_new_second = frame->second == previous->second + 1 && frame->number <= NEAR_FRAMES;
    if (is_near || is_new_second)
        survey->highest_number = max64(survey->highest_number, max64(frame->number, previous->number));
    if (is_new_second && !survey->frames_at_new_second) {
        survey->frames_at_new_second = survey->most_frames;
        survey->new_second = frame->second;
    }
    /* If the old second goes on, the frame of the new one was a stray. */
    if (frame->second < survey->new_second &&
        survey->most_frames >= survey->frames_at_new_second + SURVEYED_SETS)
        survey->frames_at_new_second = 0;
    /* A frame of the last second may come after the first of this one. */
    if (frame->second == previous->second - 1 && frame->number <= survey->highest_number + NEAR_FRAMES)
        survey->highest_number = max64(survey->highest_number, frame->number);
    survey->previous = *frame;
}

static void take_model(struct vdif *vdif, const struct vdif_frame *frame)
{
    vdif->model = *frame;
    note_frame(&vdif->survey, frame);
}

static void survey_frame(struct parser *parser, const struct datagram *datagram)
{
    struct vdif *vdif = parser->state;
    struct survey *survey = &vdif->survey;
    struct vdif_frame frame;
    if (!find_frame(&vdif->model, datagram, &frame))
        return;
    for (int i = 0; i < SURVEYED_SHAPES && !vdif->model.is_valid; i++)
        if (vdif_same_shape(&frame, &survey->firsts[i]))
            take_model(vdif, &survey->firsts[i]);
    if (vdif->model.is_valid && vdif_same_shape(&frame, &vdif->model)) {
        note_frame(survey, &frame);
        parser->is_heard = true;
    } else if (!vdif->model.is_valid && frame.is_valid) {
        survey->firsts[survey->first_count++ % SURVEYED_SHAPES] = frame;
        survey->began_ns = datagram->arrival_ns;
    }
}

/* ---- Describing ---- */

/* Returns 1 if it has set the frames of a second, 0 if they have yet to be counted, or an error. */
static int find_rate(struct parser *parser, bool is_urgent, struct error *error)
{
    struct vdif *vdif = parser->state;
    const struct survey *survey = &vdif->survey;
    bool is_asked = parser->asked_rate_hz > 0 && (parser->insists_on_rate || vdif->model.rate_hz == 0);
    double rate_hz = is_asked ? parser->asked_rate_hz : vdif->model.rate_hz;
    if (rate_hz == 0) {
        parser->lack =
            "its headers have no sample rate, and no second has ended to count frames by; give --rate";
        vdif->frames_per_second = survey->highest_number + 1;
        return survey->frames_at_new_second &&
               (is_urgent || survey->most_frames >= survey->frames_at_new_second + SURVEYED_SETS);
    }
    double frames = rate_hz / (double)vdif->frame_items;
    if (frames != floor(frames) || frames <= (double)survey->highest_number ||
        frames > MOST_FRAMES_PER_SECOND)
        return error_set(error, -EINVAL, "%s of %.12g Hz does not fit its frames' size and numbers%s",
                         is_asked ? "a --rate" : "its header's rate", rate_hz,
                         is_asked ? "" : "; give --rate");
    vdif->frames_per_second = (int64_t)frames;
    return 1;
}

/* A thread that was seen only once, while others came often, is taken for a damaged header. */
static void place_threads(struct vdif *vdif)
{
    const struct survey *survey = &vdif->survey;
    int64_t least_frames = survey->most_frames > 2 * SURVEYED_SETS ? 2 : 1;
    for (int thread = 0; thread < VDIF_MOST_THREADS; thread++)
        vdif->places[thread] = survey->frames[thread] >= least_frames ? vdif->thread_count++ : -1;
}

static int allocate(struct vdif *vdif, struct error *error)
{
    const struct vdif_shape *shape = &vdif->model.shape;
    vdif->wide_bytes = (int64_t)(shape->frame_bytes - shape->header_bytes) * vdif->codes.growth;
    if (vdif->wide_bytes * vdif->thread_count > MOST_SET_BYTES)
        return error_set(error, -E2BIG, "a frame of each of its threads takes more than the limit of 64 MiB");
    vdif->wide = malloc((size_t)vdif->wide_bytes);
    vdif->set = malloc((size_t)(vdif->wide_bytes * vdif->thread_count));
    return vdif->wide && vdif->set ? 0 : error_out_of_memory(error);
}

static bool has_seen_all_threads(const struct parser *parser, int64_t now_ns)
{
    const struct survey *survey = &((const struct vdif *)parser->state)->survey;
    return survey->most_frames >= SURVEYED_SETS &&
           now_ns >= survey->began_ns + min64(parser->rules.window_ns, LONGEST_SURVEY_NS);
}

static int describe(struct parser *parser, struct input *input, int64_t now_ns, bool is_urgent,
                    struct error *error)
{
    struct vdif *vdif = parser->state;
    if (is_urgent && !vdif->model.is_valid && vdif->survey.first_count)
        take_model(vdif, vdif->survey.firsts);
    if (!vdif->model.is_valid || (!is_urgent && !has_seen_all_threads(parser, now_ns)))
        return 0;
    vdif->frame_items = vdif_frame_items(&vdif->model, error);
    int status = vdif->frame_items < 0 ? -EINVAL : find_rate(parser, is_urgent, error);
    if (status <= 0)
        return status;
    place_threads(vdif);
    vdif_choose_codes(&vdif->codes, &vdif->model.shape, vdif->thread_count, input);
    input->rate_hz = (double)(vdif->frames_per_second * vdif->frame_items);
    parser->rules.set_packets = vdif->thread_count;
    parser->rules.units_per_second = (double)(vdif->frames_per_second * vdif->thread_count);
    const struct input_axis axes[] = {{"thread", vdif->thread_count},
                                      {"channel", (int64_t)1 << vdif->model.shape.log2_channels}};
    if (telescope_set_axes(input, axes, ARRAY_LENGTH(axes), error) < 0 || allocate(vdif, error) < 0)
        return error->code;
    return 1;
}

static int64_t utc_ns(const struct parser *parser, int64_t position)
{
    const struct vdif *vdif = parser->state;
    return utc_after(vdif_utc_ns(vdif->model.second), (long double)position / parser->rules.units_per_second);
}

/* ---- Parsing ---- */

/* One such frame may be damaged. If the next second has one too, the rate is wrong. */
static bool refuse_number(struct parser *parser, const struct vdif_frame *frame)
{
    struct vdif *vdif = parser->state;
    if (frame->number == vdif->frames_per_second) {
        if (frame->second == vdif->overfull_second + 1)
            error_format(&parser->failure, -EPROTO,
                         "a second has more than the %" PRId64 " frames of its rate; give the right --rate",
                         vdif->frames_per_second);
        vdif->overfull_second = frame->second;
    }
    return parser_refuse(parser, "its number is too high for the rate");
}

static bool parse(struct parser *parser, const struct datagram *datagram, struct packet *packet)
{
    struct vdif *vdif = parser->state;
    struct vdif_frame frame;
    const char *samples = find_frame(&vdif->model, datagram, &frame);
    if (!samples)
        return parser_refuse(parser, "it has no VDIF header that gives its size");
    if (!vdif_same_shape(&frame, &vdif->model) || vdif->places[frame.thread] < 0)
        return parser_pass_over_foreign(parser);
    if (!frame.is_valid)
        return parser_refuse(parser, "it is marked as invalid");
    if (frame.number >= vdif->frames_per_second)
        return refuse_number(parser, &frame);
    int64_t set = (frame.second - vdif->model.second) * vdif->frames_per_second + frame.number;
    if (llabs(set) >= MOST_POSITION / vdif->thread_count)
        return parser_refuse(parser, "its time is absurd");
    *packet = (struct packet){samples, frame.shape.frame_bytes - frame.shape.header_bytes,
                              .position = set * vdif->thread_count + vdif->places[frame.thread], .length = 1};
    return true;
}

static void recode(struct parser *parser, struct stretch *stretch)
{
    struct vdif *vdif = parser->state;
    int64_t run_bytes = vdif->wide_bytes / vdif->frame_items;
    char *wide = vdif->thread_count == 1 ? vdif->set : vdif->wide;
    if (stretch->data)
        vdif_widen(&vdif->codes, (const uint8_t *)stretch->data, stretch->bytes, wide);
    else
        memset(wide, 0, (size_t)vdif->wide_bytes);
    if (vdif->thread_count > 1)
        telescope_copy_runs(vdif->set + vdif->next_place * run_bytes, vdif->thread_count * run_bytes, wide,
                            run_bytes, run_bytes, vdif->frame_items);
    vdif->set_has_loss = stretch->has_loss || (vdif->next_place > 0 && vdif->set_has_loss);
    vdif->next_place = (vdif->next_place + 1) % vdif->thread_count;
    *stretch = (struct stretch){vdif->set, vdif->next_place ? 0 : vdif->wide_bytes * vdif->thread_count,
                                vdif->set_has_loss};
}

static bool recognizes(const struct datagram *first, const struct datagram *second)
{
    struct vdif_frame none = {0}, a, b;
    return find_frame(&none, first, &a) && find_frame(&a, second, &b) && vdif_same_shape(&a, &b);
}

static void release(struct parser *parser)
{
    struct vdif *vdif = parser->state;
    free(vdif->wide);
    free(vdif->set);
}

const struct packet_kind vdif_packets = {.name = "vdif",
                                         .state_bytes = sizeof(struct vdif),
                                         .parse = parse,
                                         .recognizes = recognizes,
                                         .survey = survey_frame,
                                         .describe = describe,
                                         .utc_ns = utc_ns,
                                         .recode = recode,
                                         .release = release};
