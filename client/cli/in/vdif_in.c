/* VDIF as input. A *tile* of sets starts as zeros, and each valid frame is copied to its place there, so that
 * items are [thread][channel]. Codes are widened on the way. */
#include <inttypes.h>
#include <string.h>

#include "client/cli/common/say.h"
#include "client/cli/in/readers.h"
#include "client/cli/in/telescope.h"
#include "client/cli/in/vdif_codes.h"
#include "client/cli/in/vdif_frames.h"

#define TILE_BYTES (4 * MIB)
#define BATCH_BYTES (256 * KIB) /* of frames that are read at once */
#define MOST_SET_BYTES (64 * MIB)

struct vdif {
    struct vdif_file file;
    struct vdif_codes codes;
    int64_t wide_bytes, set_bytes; /* of a frame's samples once widened, and of all threads' */

    char *batch, *wide; /* frames as they are stored; and one frame, widened */
    int64_t batch_slots;
    int64_t next_slot;  /* no frame of a later tile is before this */
    int64_t seen_slots; /* those before this have been looked at */

    char *tile;
    bool *is_filled;                         /* [set][thread] */
    int64_t tile_sets, tile_first, tile_end; /* the most that it holds, and which */
    int64_t counted_sets, lost, spare;       /* frames: read as zeros, and left out */
};

/* ---- Tiles ---- */

/* Returns false if its place is taken. */
static bool place(struct vdif *vdif, const char *stored, int64_t set, int thread)
{
    const struct vdif_file *file = &vdif->file;
    const uint8_t *samples = (const uint8_t *)stored + file->model.shape.header_bytes;
    int64_t row = set - vdif->tile_first, run_bytes = vdif->wide_bytes / file->frame_items;
    bool *is_filled = &vdif->is_filled[row * file->thread_count + file->places[thread]];
    char *to = vdif->tile + row * vdif->set_bytes;
    if (*is_filled)
        return false;
    *is_filled = true;
    vdif_widen(&vdif->codes, samples, vdif->wide_bytes / vdif->codes.growth,
               file->thread_count == 1 ? to : vdif->wide);
    if (file->thread_count > 1)
        telescope_copy_runs(to + file->places[thread] * run_bytes, file->thread_count * run_bytes, vdif->wide,
                            run_bytes, run_bytes, file->frame_items);
    return true;
}

/* A pass over the slots that may hold a tile's frames. */
struct scan {
    int64_t slot;
    int64_t wanted; /* frames that the tile still lacks */
    int64_t first_later,
        later;         /* the slot of the first frame of a later tile, or -1; and how many there are */
    int64_t overtaken; /* the frames after that one that belong before it */
    bool follows;      /* this tile follows the last, so that no earlier frame should turn up */
};

static int take_frame(struct vdif *vdif, const char *stored, struct scan *scan, struct error *error)
{
    const struct vdif_file *file = &vdif->file;
    struct vdif_frame frame = vdif_parse(stored);
    if (!frame.is_valid)
        return 0;
    int64_t set = vdif_set_of(file, &frame, scan->slot, error);
    if (set < 0)
        return error->code;
    if (set >= vdif->tile_end) {
        scan->first_later = scan->later++ ? scan->first_later : scan->slot;
        return 0;
    }
    if (scan->later && ++scan->overtaken > file->window)
        return error_set(error, -EINVAL,
                         "the frame at byte %" PRId64 " is more than %" PRId64 " frames ahead of its time",
                         scan->first_later * file->model.shape.frame_bytes, file->window);
    if (set < vdif->tile_first)
        vdif->spare += scan->follows && scan->slot >= vdif->seen_slots;
    else if (place(vdif, stored, set, frame.thread))
        scan->wanted--;
    else
        vdif->spare++;
    return 0;
}

/* The last tile goes on to the file's end, so that no frame is left out unseen. */
static bool goes_on(const struct vdif *vdif, const struct scan *scan)
{
    const struct vdif_file *file = &vdif->file;
    return scan->slot < file->slots && scan->later <= file->window &&
           (scan->wanted > 0 || vdif->tile_end == file->sets);
}

static int load_tile(struct input *input, int64_t set, struct error *error)
{
    struct vdif *vdif = input->state;
    const struct vdif_file *file = &vdif->file;
    int64_t frame_bytes = file->model.shape.frame_bytes;
    int64_t end_set = divide_up(input->first_pack * input->item_bytes + input->end, vdif->set_bytes);
    int64_t sets = min64(vdif->tile_sets, end_set - set);
    struct scan scan = {
        .wanted = sets * file->thread_count, .first_later = -1, .follows = set == vdif->tile_end};
    scan.slot = scan.follows ? vdif->next_slot : vdif_seek(input, file, set);
    vdif->tile_first = set;
    vdif->tile_end = set + sets;
    memset(vdif->tile, 0, (size_t)(sets * vdif->set_bytes));
    memset(vdif->is_filled, 0, (size_t)scan.wanted);
    while (goes_on(vdif, &scan)) {
        int64_t count = min64(vdif->batch_slots, file->slots - scan.slot);
        if (bytes_read_at(input, vdif->batch, count * frame_bytes, scan.slot * frame_bytes, error) < 0)
            return error->code;
        for (int64_t i = 0; i < count && goes_on(vdif, &scan); i++, scan.slot++)
            if (take_frame(vdif, vdif->batch + i * frame_bytes, &scan, error) < 0)
                return error->code;
    }
    vdif->next_slot = scan.later ? scan.first_later : scan.slot;
    vdif->seen_slots = max64(vdif->seen_slots, scan.slot);
    return 0;
}

/* Only frames that are read count as lost, and each of them once. */
static void count_lost(struct vdif *vdif, int64_t first_set, int64_t end_set)
{
    int64_t threads = vdif->file.thread_count;
    first_set = max64(first_set, vdif->counted_sets);
    for (int64_t i = (first_set - vdif->tile_first) * threads; i < (end_set - vdif->tile_first) * threads;
         i++)
        vdif->lost += !vdif->is_filled[i];
    vdif->counted_sets = end_set;
}

static int64_t read_items(struct input *input, char *to, int64_t bytes, int64_t offset, struct error *error)
{
    struct vdif *vdif = input->state;
    int64_t set = offset / vdif->set_bytes;
    if (set >= vdif->tile_end && load_tile(input, set, error) < 0)
        return error->code;
    bytes = min64(bytes, vdif->tile_end * vdif->set_bytes - offset);
    memcpy(to, vdif->tile + (offset - vdif->tile_first * vdif->set_bytes), (size_t)bytes);
    count_lost(vdif, set, divide_up(offset + bytes, vdif->set_bytes));
    return bytes;
}

static void warn_of_losses(const struct input *input)
{
    const struct vdif *vdif = input->state;
    if (vdif->lost)
        say_warning(
            "%s: %" PRId64 " invalid or missing %s read as zeros, of %" PRId64 " samples a channel each",
            input->name, vdif->lost, vdif->lost == 1 ? "frame was" : "frames were", vdif->file.frame_items);
    if (vdif->spare)
        say_warning("%s: left out %" PRId64 " of its frames, which came twice or far too late", input->name,
                    vdif->spare);
}

/* ---- Opening ---- */

static void close_vdif(struct input *input)
{
    struct vdif *vdif = input->state;
    free(vdif->batch);
    free(vdif->wide);
    free(vdif->tile);
    free(vdif->is_filled);
    free(vdif);
}

static int allocate(struct vdif *vdif, struct error *error)
{
    const struct vdif_file *file = &vdif->file;
    const struct vdif_shape *shape = &file->model.shape;
    vdif->wide_bytes = (int64_t)(shape->frame_bytes - shape->header_bytes) * vdif->codes.growth;
    vdif->set_bytes = vdif->wide_bytes * file->thread_count;
    if (vdif->set_bytes > MOST_SET_BYTES)
        return error_set(error, -E2BIG, "a frame of each of its threads takes more than the limit of 64 MiB");
    vdif->tile_sets = clamp64(TILE_BYTES / vdif->set_bytes, 1, file->sets);
    vdif->batch_slots = clamp64(BATCH_BYTES / shape->frame_bytes, 1, file->slots);
    /* A damaged legacy header at the batch's end may claim to be a long one. */
    vdif->batch = calloc(1, (size_t)(vdif->batch_slots * shape->frame_bytes + VDIF_HEADER_BYTES));
    vdif->wide = malloc((size_t)vdif->wide_bytes);
    vdif->tile = malloc((size_t)(vdif->tile_sets * vdif->set_bytes));
    vdif->is_filled = malloc((size_t)(vdif->tile_sets * file->thread_count));
    return vdif->batch && vdif->wide && vdif->tile && vdif->is_filled ? 0 : error_out_of_memory(error);
}

static int describe(struct input *input, const struct asked *asked, struct error *error)
{
    static const struct contents interleaved = {read_items, close_vdif, warn_of_losses};
    struct vdif_file file;
    if (vdif_survey(input, asked->rate_hz, &file, error) < 0)
        return error->code;
    struct vdif *vdif = input->state = calloc(1, sizeof *vdif);
    if (!vdif)
        return error_out_of_memory(error);
    vdif->file = file;
    input->contents = &interleaved;
    input->data_offset = 0;
    vdif_choose_codes(&vdif->codes, &file.model.shape, file.thread_count, input);
    const struct input_axis axes[] = {{"thread", file.thread_count},
                                      {"channel", (int64_t)1 << file.model.shape.log2_channels}};
    if (telescope_set_axes(input, axes, ARRAY_LENGTH(axes), error) < 0 || allocate(vdif, error) < 0)
        return error->code;
    input->record_bytes = multiply_saturating(file.sets, vdif->set_bytes);
    return 0;
}

const struct reader vdif_reader = {"a VDIF file", NULL, describe};
