#include "client/cli/in/vdif_header.h"

#include <string.h>

#include "client/cli/common/utc.h"

#define LEGACY_HEADER_BYTES 16
#define FILL_PATTERN 0x11223344 /* recorders write it in place of a frame that never came */
#define SYNC_PATTERN 0xacabfeed
#define MARK_5B_EXTENSION 0xab
#define MOST_LOG2_CHANNELS 16

/* An epoch is a half-year since 2000. A leap second came just before each of these. */
static const int leap_epochs[] = {12, 18, 25, 31, 34};

static int64_t epoch_second(int epoch)
{
    static int64_t seconds[64];
    if (epoch && !seconds[epoch]) {
        int64_t ns = utc_from_date(2000 + epoch / 2, epoch % 2 ? 7 : 1, 1, 0, 0, 0);
        seconds[epoch] = (ns - utc_from_date(2000, 1, 1, 0, 0, 0)) / SECOND_NS;
        for (size_t i = 0; i < ARRAY_LENGTH(leap_epochs); i++)
            seconds[epoch] += leap_epochs[i] <= epoch;
    }
    return seconds[epoch];
}

int64_t vdif_utc_ns(int64_t second)
{
    int leaps = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(leap_epochs); i++)
        leaps += epoch_second(leap_epochs[i]) <= second;
    return utc_after(utc_from_date(2000, 1, 1, 0, 0, 0), second - leaps);
}

static int field(uint32_t word, int lowest_bit, int bits)
{
    return (int)(word >> lowest_bit & ((1U << bits) - 1));
}

struct vdif_frame vdif_parse(const char *header)
{
    uint32_t words[VDIF_HEADER_BYTES / 4] = {0};
    memcpy(words, header, LEGACY_HEADER_BYTES);
    bool is_legacy = field(words[0], 30, 1);
    if (!is_legacy)
        memcpy(words, header, VDIF_HEADER_BYTES);
    bool is_filling = (words[0] == 0 || words[0] == FILL_PATTERN) && words[2] == words[0];
    struct vdif_frame frame = {.shape = {.header_bytes = is_legacy ? LEGACY_HEADER_BYTES : VDIF_HEADER_BYTES,
                                         .frame_bytes = 8 * field(words[2], 0, 24),
                                         .log2_channels = field(words[2], 24, 5),
                                         .parts = 1 + field(words[3], 31, 1),
                                         .bits = 1 + field(words[3], 26, 5),
                                         .station = field(words[3], 0, 16)},
                               .is_valid = !field(words[0], 31, 1) && !is_filling,
                               .second = epoch_second(field(words[1], 24, 6)) + field(words[0], 0, 30),
                               .number = field(words[1], 0, 24),
                               .thread = field(words[3], 16, 10),
                               .extension = field(words[4], 24, 8)};
    /* These give a channel's width, which real samples have twice as many of. */
    if ((frame.extension == 1 || frame.extension == 3) && words[5] == SYNC_PATTERN)
        frame.rate_hz = field(words[4], 0, 23) * (field(words[4], 23, 1) ? 1e6 : 1e3) * 2 / frame.shape.parts;
    return frame;
}

bool vdif_same_shape(const struct vdif_frame *a, const struct vdif_frame *b)
{
    return memcmp(&a->shape, &b->shape, sizeof a->shape) == 0;
}

int64_t vdif_frame_items(const struct vdif_frame *frame, struct error *error)
{
    const struct vdif_shape *shape = &frame->shape;
    if (shape->bits > 8 || 8 % shape->bits)
        return error_set(error, -EINVAL,
                         "its header says that samples have %d bits, and only 1, 2, 4 or 8 can be read",
                         shape->bits);
    if (frame->extension == MARK_5B_EXTENSION)
        return error_set(error, -EINVAL, "its frames hold Mark 5B samples, which cannot be read");
    if (shape->log2_channels > MOST_LOG2_CHANNELS)
        return error_set(error, -EINVAL, "its header says 2^%d channels, and the limit is 2^%d",
                         shape->log2_channels, MOST_LOG2_CHANNELS);
    int64_t item_bits = (int64_t)shape->bits * shape->parts << shape->log2_channels;
    int64_t payload_bits = 8 * (int64_t)(shape->frame_bytes - shape->header_bytes);
    if (payload_bits % item_bits)
        return error_set(error, -EINVAL, "its frames of %d bytes do not hold whole samples of %d channels",
                         shape->frame_bytes, 1 << shape->log2_channels);
    return payload_bits / item_bits;
}
