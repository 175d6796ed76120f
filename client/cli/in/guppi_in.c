/* GUPPI raw: blocks, each after a header. Within a block each channel's samples lie together, so they are
 * gathered into items of [pol][channel] a *tile* at a time. Blocks are numbered by their time, so one that
 * was never written leaves its number out. */
#include <inttypes.h>
#include <string.h>

#include "client/cli/common/say.h"
#include "client/cli/in/guppi_header.h"
#include "client/cli/in/readers.h"
#include "client/cli/in/telescope.h"

#define TILE_BYTES (4 * MIB)
#define CACHED_BYTES (16 * KIB) /* of items that every channel is copied into, before the next ones */
#define MOST_MISSING_FOR_EACH 1000

struct block {
    int64_t number, offset; /* the second is its header's */
    struct guppi_header header;
};

struct guppi {
    struct guppi_shape shape;
    struct block block;      /* the first that is not before the tile */
    int64_t stride;          /* from each block to the next, if that is fixed and none is missing; or 0 */
    int64_t lost, last_lost; /* how many missing blocks have been read, and the number of the last */
    int64_t tile_first, tile_end; /* bytes of items */
    char stored[TILE_BYTES], tile[TILE_BYTES];
};

/* ---- Blocks ---- */

static int64_t end_of(const struct block *block)
{
    return block->offset + block->header.bytes + block->header.shape.block_bytes;
}

/* How many blocks further on `next` is. A recorder that does not count packets leaves PKTIDX at 0. */
static int64_t blocks_between(const struct guppi_header *header, const struct guppi_header *next)
{
    int64_t packets = next->packet - header->packet, each = header->shape.packets;
    if (each == 0 || (next->packet == 0 && header->packet == 0))
        return 1;
    return packets % each ? 0 : packets / each;
}

/* Returns -ENODATA, and leaves `block` alone, if the file does not have all of the next one. */
static int advance(const struct input *input, struct block *block, struct error *error)
{
    struct block next = {.offset = end_of(block)};
    const struct guppi_header *header = &block->header;
    int status = guppi_header_read(input, next.offset, &next.header, error);
    if (status == 0 && end_of(&next) > input->file.st_size)
        status = error_set(error, -ENODATA, "it is cut short");
    if (status == 0 && (memcmp(&next.header.shape, &header->shape, sizeof header->shape) != 0 ||
                        next.header.rate_hz != header->rate_hz))
        status = error_set(error, -EINVAL, "its size, channels or rate differ from those before it");
    if (status == 0 &&
        (next.header.middle_mhz != header->middle_mhz || next.header.width_mhz != header->width_mhz))
        status = error_set(error, -EINVAL, "its OBSFREQ or OBSBW differs from that before it");
    if (status == 0 && blocks_between(header, &next.header) < 1)
        status =
            error_set(error, -EINVAL,
                      "its PKTIDX is %" PRId64 ", which does not follow %" PRId64 " in steps of %" PRId64,
                      next.header.packet, header->packet, header->shape.packets);
    if (status < 0) {
        error_prefix(error, "the block at byte %" PRId64 ": ", next.offset);
        return status;
    }
    next.number = block->number + blocks_between(header, &next.header);
    *block = next;
    return 0;
}

static int move_to(const struct input *input, struct guppi *guppi, int64_t number, struct error *error)
{
    if (guppi->stride) {
        guppi->block.number = number;
        guppi->block.offset = number * guppi->stride;
    }
    while (guppi->block.number < number)
        if (advance(input, &guppi->block, error) < 0)
            return error->code;
    return 0;
}

/* Checks every header, and sets the length. */
static int survey(struct input *input, struct guppi *guppi, struct error *error)
{
    struct block block = guppi->block;
    int64_t count = 1;
    guppi->stride = end_of(&block);
    for (; end_of(&block) < input->file.st_size; count++) {
        int status = advance(input, &block, error);
        if (status == -ENODATA)
            break;
        if (status < 0)
            return status;
        if (block.number != count || block.header.bytes != guppi->block.header.bytes)
            guppi->stride = 0;
    }
    if (block.number / MOST_MISSING_FOR_EACH > count)
        return error_set(error, -EINVAL, "its PKTIDX spans %" PRId64 " blocks, but it has only %" PRId64,
                         block.number + 1, count);
    if (end_of(&block) < input->file.st_size)
        say_warning("%s is cut short: its last %" PRId64 " bytes make no whole block, and are left out",
                    input->name, (int64_t)input->file.st_size - end_of(&block));
    int64_t items = (block.number + 1) * guppi_new_items(&guppi->shape) + guppi->shape.overlap;
    input->record_bytes = items * guppi_item_bytes(&guppi->shape);
    return 0;
}

/* ---- Tiles ---- */

/* Reads `count` of the block's time steps from `first` on, and keeps the file's order. */
static int read_stored(struct input *input, struct guppi *guppi, int64_t first, int64_t count,
                       struct error *error)
{
    const struct guppi_shape *shape = &guppi->shape;
    int64_t rows = shape->is_time_first ? 1 : shape->channels, step_bytes = guppi_item_bytes(shape) / rows;
    int64_t offset = guppi->block.offset + guppi->block.header.bytes + first * step_bytes;
    for (int64_t row = 0; row < rows; row++)
        if (bytes_read_at(input, guppi->stored + row * count * step_bytes, count * step_bytes,
                          offset + row * (shape->block_bytes / rows), error) < 0)
            return error->code;
    return 0;
}

static void gather(struct guppi *guppi, int64_t count)
{
    const struct guppi_shape *shape = &guppi->shape;
    int64_t item_bytes = guppi_item_bytes(shape), pols_bytes = shape->pols * shape->parts;
    int64_t time_stride = shape->is_time_first ? item_bytes : pols_bytes;
    int64_t channel_stride = shape->is_time_first ? pols_bytes : count * pols_bytes;
    int64_t at_once = max64(16, CACHED_BYTES / item_bytes);
    for (int64_t time = 0; time < count; time += at_once)
        for (int64_t channel = 0; channel < shape->channels; channel++)
            for (int64_t pol = 0; pol < shape->pols; pol++)
                telescope_copy_runs(
                    guppi->tile + time * item_bytes + (pol * shape->channels + channel) * shape->parts,
                    item_bytes,
                    guppi->stored + time * time_stride + channel * channel_stride + pol * shape->parts,
                    time_stride, shape->parts, min64(at_once, count - time));
}

/* The first block is taken whole, and the others without their overlap. */
static int load_tile(struct input *input, int64_t item, struct error *error)
{
    struct guppi *guppi = input->state;
    const struct guppi_shape *shape = &guppi->shape;
    int64_t item_bytes = guppi_item_bytes(shape), new_items = guppi_new_items(shape);
    int64_t number = max64(0, item - shape->overlap) / new_items, first = item - number * new_items;
    int64_t count = min64(TILE_BYTES / item_bytes, new_items + shape->overlap - first);
    if (move_to(input, guppi, number, error) < 0)
        return error->code;
    if (guppi->block.number == number) {
        if (read_stored(input, guppi, first, count, error) < 0)
            return error->code;
        gather(guppi, count);
    } else {
        memset(guppi->tile, 0, (size_t)(count * item_bytes));
        guppi->lost += number != guppi->last_lost;
        guppi->last_lost = number;
    }
    guppi->tile_first = item * item_bytes;
    guppi->tile_end = (item + count) * item_bytes;
    return 0;
}

static int64_t read_items(struct input *input, char *to, int64_t bytes, int64_t offset, struct error *error)
{
    const struct guppi *guppi = input->state;
    if (offset >= guppi->tile_end && load_tile(input, offset / guppi_item_bytes(&guppi->shape), error) < 0)
        return error->code;
    bytes = min64(bytes, guppi->tile_end - offset);
    memcpy(to, guppi->tile + (offset - guppi->tile_first), (size_t)bytes);
    return bytes;
}

static void warn_of_losses(const struct input *input)
{
    const struct guppi *guppi = input->state;
    if (guppi->lost)
        say_warning("%s: %" PRId64 " missing %s read as zeros, of %" PRId64 " items each", input->name,
                    guppi->lost, guppi->lost == 1 ? "block was" : "blocks were",
                    guppi_new_items(&guppi->shape));
}

/* ---- Opening ---- */

static int describe_item(struct input *input, const struct guppi_header *header, struct error *error)
{
    const struct guppi_shape *shape = &header->shape;
    int64_t channels = shape->channels / shape->antennas;
    snprintf(input->format, sizeof input->format, "%s", shape->parts == 2 ? "ci8" : "ri8");
    input->format_is_certain = true;
    if (header->pols_are_doubtful)
        say_warning("%s: its header's NPOL is 2, which is taken as the two parts of one polarization",
                    input->name);
    double step_hz =
        telescope_set_band(input, header->middle_mhz, header->width_mhz, channels, shape->parts == 1);
    const struct input_axis axes[] = {
        {"pol", shape->pols}, {"antenna", shape->antennas}, {"freq", channels, step_hz}};
    return telescope_set_axes(input, axes, ARRAY_LENGTH(axes), error);
}

static int describe(struct input *input, const struct asked *asked, struct error *error)
{
    static const struct contents gathered = {read_items, bytes_free_state, warn_of_losses};
    struct block first = {0};
    (void)asked;
    if (guppi_header_read(input, 0, &first.header, error) < 0)
        return error->code;
    if (end_of(&first) > input->file.st_size)
        return error_set(error, -EINVAL,
                         "it is cut short: its header promises a block of %" PRId64 " bytes, but %" PRId64
                         " follow",
                         first.header.shape.block_bytes, max64(0, input->file.st_size - first.header.bytes));
    struct guppi *guppi = input->state = calloc(1, sizeof *guppi);
    if (!guppi)
        return error_out_of_memory(error);
    guppi->shape = first.header.shape;
    guppi->block = first;
    input->contents = &gathered;
    input->data_offset = 0;
    input->rate_hz = first.header.rate_hz;
    input->utc_ns = first.header.utc_ns;
    return describe_item(input, &first.header, error) < 0 ? error->code : survey(input, guppi, error);
}

const struct reader guppi_reader = {"a GUPPI file", guppi_is_at_start, describe};
