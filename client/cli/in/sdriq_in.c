/* SDRangel's .sdriq: a header of 32 bytes, then I and Q. */
#include <string.h>
#include <zlib.h>

#include "base/io.h"
#include "client/cli/common/utc.h"
#include "client/cli/in/readers.h"

#define FULL_SCALE_24 (1 << 23)
#define LEAST_STAMP_IN_MS 100000000000 /* older versions count seconds, which never get this far */

struct __attribute__((packed)) header {
    uint32_t rate_hz;
    uint64_t center_hz, stamp;
    uint32_t bits, filler, crc;
};

static bool is_at_start(const char *start, int64_t bytes)
{
    struct header header;
    if (bytes < (int64_t)sizeof header)
        return false;
    memcpy(&header, start, sizeof header);
    return header.bits <= 32 && header.crc == crc32(0, (const Bytef *)start, offsetof(struct header, crc));
}

/* Moves 24 bits to the top of their 32. */
static int64_t read_24_bits(struct input *input, char *to, int64_t bytes, int64_t offset, struct error *error)
{
    if (bytes_read_at(input, to, bytes, offset, error) < 0)
        return error->code;
    for (int64_t at = 0; at + 4 <= bytes; at += 4) {
        int32_t value;
        memcpy(&value, to + at, sizeof value);
        if (value < -FULL_SCALE_24 || value > FULL_SCALE_24)
            return error_set(error, -EINVAL, "its header says 24 bits, but its samples have more");
        value = value == FULL_SCALE_24 ? INT32_MAX : value * 256;
        memcpy(to + at, &value, sizeof value);
    }
    return bytes;
}

static int describe(struct input *input, const struct asked *asked, struct error *error)
{
    static const struct contents shifted = {read_24_bits};
    struct header header;
    (void)asked;
    if (io_read_all_at(input->fd, &header, sizeof header, 0) != sizeof header)
        return error_set(error, NO_HEADER, "it is shorter than the 32 bytes of SDRangel's header");
    if (!is_at_start((const char *)&header, sizeof header))
        return error_set(error, NO_HEADER, "it has no SDRangel header, or one that fails its checksum");
    if (header.bits != 16 && header.bits != 24)
        return error_set(error, -EINVAL, "its header says %u bits, where SDRangel writes 16 or 24",
                         header.bits);
    snprintf(input->format, sizeof input->format, "%s", header.bits == 16 ? "ci16" : "ci32");
    input->rate_hz = header.rate_hz;
    input->center_hz = (double)header.center_hz;
    input->utc_ns = utc_from_mjd(UTC_MJD_OF_1970,
                                 (long double)header.stamp / (header.stamp < LEAST_STAMP_IN_MS ? 1 : 1000));
    input->channels = 1;
    input->data_offset = sizeof header;
    input->record_bytes = input->file.st_size - input->data_offset;
    if (header.bits == 24) {
        input->contents = &shifted;
        input->granule = sizeof(int32_t);
        input->format_is_certain = true;
    }
    return 0;
}

const struct reader sdriq_reader = {"an SDRangel recording", is_at_start, describe};
