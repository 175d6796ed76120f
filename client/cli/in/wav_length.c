#include "client/cli/in/wav_length.h"

#include <ctype.h>
#include <string.h>

#include "base/io.h"

#define MOST_CHUNKS 1024
#define MOST_WRAPS 65536
#define FRAME_BYTES_AT 12 /* in the format, before the bits */
#define RF64_DATA_SIZE_AT 28

/* A chunk is an id, a size and then its bytes. */
struct dialect {
    int id_bytes, size_bytes;
    int counted_bytes; /* of those two, that the size includes */
    int alignment;
    bool big_endian;
};

#define RIFF ((struct dialect){4, 4, 0, 2, false})

struct wav {
    int fd;
    int64_t bytes;
    struct dialect dialect;
};

static int64_t read_size(const struct wav *wav, int64_t offset, int bytes)
{
    uint64_t size = 0;
    io_read_all_at(wav->fd, &size, (size_t)bytes, offset);
    size = wav->dialect.big_endian ? __builtin_bswap32((uint32_t)size) : size;
    return size > INT64_MAX / 4 ? INT64_MAX / 4 : (int64_t)size;
}

/* The bytes of the chunk whose header is at `offset`. */
static int64_t chunk_bytes(const struct wav *wav, int64_t offset)
{
    const struct dialect *dialect = &wav->dialect;
    return max64(0, read_size(wav, offset + dialect->id_bytes, dialect->size_bytes) - dialect->counted_bytes);
}

/* Reads the id of the chunk at `offset`, or just after it: not every writer pads, and padding is zeros. */
static bool read_id(const struct wav *wav, int64_t *offset, unsigned char id[4])
{
    if (io_read_all_at(wav->fd, id, 1, *offset) == 1 && !isalnum(*id))
        *offset = round_up(*offset, wav->dialect.alignment);
    return io_read_all_at(wav->fd, id, 4, *offset) == 4;
}

static int64_t chunk_end(const struct wav *wav, int64_t offset)
{
    return offset + wav->dialect.id_bytes + wav->dialect.size_bytes + chunk_bytes(wav, offset);
}

/* Whether all that follows `offset` is whole chunks, or a tag that a music player added. */
static bool only_chunks_follow(const struct wav *wav, int64_t offset)
{
    unsigned char id[4];
    for (int i = 0; i < MOST_CHUNKS; i++, offset = chunk_end(wav, offset)) {
        if (offset <= wav->bytes && round_up(offset, wav->dialect.alignment) >= wav->bytes)
            return true;
        if (!read_id(wav, &offset, id))
            return false;
        if ((memcmp(id, "ID3", 3) == 0 && id[3] <= 4) ||
            (memcmp(id, "TAG", 3) == 0 && offset + 128 == wav->bytes))
            return true;
        if (!isprint(id[0]) || !isprint(id[1]) || !isprint(id[2]) || !isprint(id[3]))
            return false;
    }
    return false;
}

/* The offset of the header of the first chunk of this id from `offset` on, or -1. */
static int64_t find_chunk(const struct wav *wav, const char *wanted, int64_t offset)
{
    unsigned char id[4];
    for (int i = 0; i < MOST_CHUNKS && read_id(wav, &offset, id); i++, offset = chunk_end(wav, offset))
        if (memcmp(id, wanted, 4) == 0)
            return offset;
    return -1;
}

bool wav_length_next(int fd, int64_t file_bytes, struct wav_length *length)
{
    struct wav wav = {fd, file_bytes, RIFF};
    int64_t header = find_chunk(&wav, "data", length->offset + length->bytes), offset = header + 8;
    if (header < 0 || offset > file_bytes)
        return false;
    length->offset = offset;
    length->bytes = min64(chunk_bytes(&wav, header), file_bytes - offset);
    return true;
}

bool wav_length_read_chunk(int fd, int64_t file_bytes, const char *id, void *to, size_t bytes)
{
    struct wav wav = {fd, file_bytes, RIFF};
    int64_t header = find_chunk(&wav, id, 12);
    return header >= 0 && chunk_bytes(&wav, header) >= (int64_t)bytes &&
           io_read_all_at(fd, to, bytes, header + 8) == (ssize_t)bytes;
}

static void read_format(const struct wav *wav, int64_t first, struct wav_length *length)
{
    uint16_t fields[2] = {0};
    int64_t header = wav->dialect.big_endian ? -1 : find_chunk(wav, "fmt ", first);
    if (header >= 0)
        io_read_all_at(wav->fd, fields, sizeof fields,
                       header + wav->dialect.id_bytes + wav->dialect.size_bytes + FRAME_BYTES_AT);
    length->frame_bytes = fields[0];
    length->bits = fields[1];
}

bool wav_length_find(int fd, int64_t file_bytes, struct wav_length *length)
{
    char magic[4] = {0};
    io_read_all_at(fd, magic, sizeof magic, 0);
    struct wav wav = {fd, file_bytes, RIFF};
    wav.dialect.big_endian = memcmp(magic, "RIFX", 4) == 0;
    if (memcmp(magic, "riff", 4) == 0)
        wav.dialect = (struct dialect){16, 8, 24, 8, false};
    int64_t first = 2 * wav.dialect.id_bytes + wav.dialect.size_bytes;
    int64_t header = find_chunk(&wav, "data", first),
            offset = header + wav.dialect.id_bytes + wav.dialect.size_bytes;
    if (header < 0 || offset > file_bytes)
        return false;

    int64_t declared = chunk_bytes(&wav, header), present = file_bytes - offset;
    if (memcmp(magic, "RF64", 4) == 0 && declared == UINT32_MAX)
        declared = read_size(&wav, RF64_DATA_SIZE_AT, 8);
    *length = (struct wav_length){offset, declared, declared};
    read_format(&wav, first, length);
    struct wav_length next = *length;
    length->has_more_chunks =
        memcmp(magic, "RIFF", 4) == 0 && declared > 0 && wav_length_next(fd, file_bytes, &next);
    if (length->has_more_chunks)
        return true;
    for (int wraps = 0; length->bytes <= present && wraps < MOST_WRAPS;
         wraps++, length->bytes += (int64_t)1 << 32)
        if (only_chunks_follow(&wav, offset + length->bytes))
            return true;
    /* A finished header whose later chunks are damaged counts them in the size of the whole. */
    bool is_finished = declared > 0 && declared <= present && file_bytes <= UINT32_MAX && *magic == 'R' &&
                       magic[1] == 'I' && read_size(&wav, 4, 4) > offset + declared &&
                       read_size(&wav, 4, 4) != UINT32_MAX;
    length->bytes = is_finished ? declared : present;
    length->unexplained_bytes = present - length->bytes;
    return true;
}
