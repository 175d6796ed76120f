/* WAV, RF64, W64 and FLAC as input. libsndfile reads the header. Samples that lie in the file in one of our
 * formats are then read like any raw ones, and libsndfile decodes the rest. */
#include <inttypes.h>
#include <sndfile.h>
#include <string.h>

#include "base/io.h"
#include "client/cli/common/say.h"
#include "client/cli/common/utc.h"
#include "client/cli/in/readers.h"
#include "client/cli/in/wav_samples.h"

static const struct encoding {
    int subtype;
    int stored_bytes;   /* 0 if samples have no fixed size */
    const char *format; /* that they are read as */
} encodings[] = {
    {SF_FORMAT_PCM_U8, 1, "ru8"},  {SF_FORMAT_PCM_16, 2, "ri16"}, {SF_FORMAT_PCM_24, 3, "ri32"},
    {SF_FORMAT_PCM_32, 4, "ri32"}, {SF_FORMAT_FLOAT, 4, "rf32"},  {SF_FORMAT_DOUBLE, 8, "rf64"},
    {SF_FORMAT_ULAW, 1, "ri16"},   {SF_FORMAT_ALAW, 1, "ri16"},   {0, 0, "ri16"},
};

struct decoder {
    SNDFILE *file;
    SF_INFO info;
    int64_t frame; /* the next */
    /* The file as libsndfile is shown it. */
    int fd;
    sf_count_t position, shown_bytes;
};

static sf_count_t io_length(void *decoder)
{
    return ((struct decoder *)decoder)->shown_bytes;
}

static sf_count_t io_tell(void *decoder)
{
    return ((struct decoder *)decoder)->position;
}

static sf_count_t io_seek(sf_count_t offset, int whence, void *user)
{
    struct decoder *decoder = user;
    sf_count_t origin = whence == SEEK_SET   ? 0
                        : whence == SEEK_CUR ? decoder->position
                                             : decoder->shown_bytes;
    if (offset < -origin || offset > INT64_MAX / 2 - origin)
        return -1;
    return decoder->position = origin + offset;
}

static sf_count_t io_read(void *to, sf_count_t bytes, void *user)
{
    struct decoder *decoder = user;
    bytes = clamp64(decoder->shown_bytes - decoder->position, 0, bytes);
    bytes = max64(0, io_read_all_at(decoder->fd, to, (size_t)bytes, decoder->position));
    decoder->position += bytes;
    return bytes;
}

static int64_t decode(struct input *input, char *to, int64_t bytes, int64_t offset, struct error *error)
{
    struct decoder *decoder = input->state;
    int64_t frame = offset / input->granule, frames = bytes / input->granule;
    if (frame != decoder->frame && sf_seek(decoder->file, frame, SEEK_SET) != frame)
        return error_set(error, -EIO, "%s", sf_strerror(decoder->file));
    bool is_wide = input->granule == (int64_t)sizeof(int) * decoder->info.channels;
    frames = is_wide ? sf_readf_int(decoder->file, (int *)to, frames)
                     : sf_readf_short(decoder->file, (short *)to, frames);
    decoder->frame = frame + frames;
    if (sf_error(decoder->file))
        return error_set(error, -EIO, "it is damaged near sample %" PRId64 ": %s", decoder->frame,
                         sf_strerror(decoder->file));
    return frames * input->granule;
}

static void close_decoder(struct input *input)
{
    struct decoder *decoder = input->state;
    if (decoder->file)
        sf_close(decoder->file);
    free(decoder);
}

static int open_decoder(const struct input *input, struct decoder *decoder, struct error *error)
{
    static SF_VIRTUAL_IO io = {.get_filelen = io_length, .seek = io_seek, .read = io_read, .tell = io_tell};
    decoder->fd = input->fd;
    decoder->position = 0;
    decoder->file = sf_open_virtual(&io, SFM_READ, &decoder->info, decoder);
    if (decoder->file)
        return 0;
    return error_set(error, -EINVAL,
                     "its header is damaged or cut short, or its encoding is not one that can be read: %s",
                     sf_strerror(NULL));
}

/* As samples with no header, so that the length in the header counts for nothing. */
static int reopen_decoder(const struct input *input, struct decoder *decoder, sf_count_t offset,
                          struct error *error)
{
    int format = decoder->info.format;
    sf_close(decoder->file);
    decoder->info.format = SF_FORMAT_RAW | (format & (SF_FORMAT_SUBMASK | SF_FORMAT_ENDMASK));
    if (open_decoder(input, decoder, error) < 0)
        return error->code;
    sf_command(decoder->file, SFC_SET_RAW_START_OFFSET, &offset, sizeof offset);
    decoder->frame = -1;
    return 0;
}

static void warn_of_length(const struct input *input, struct wav_length length)
{
    if (length.bytes < length.declared_bytes && length.declared_bytes != UINT32_MAX)
        say_warning("%s is cut short: its header promises %" PRId64 " bytes of samples, but %" PRId64
                    " follow",
                    input->name, length.declared_bytes, length.bytes);
    else if (length.bytes != length.declared_bytes)
        say_warning("%s has an unfinished header, or passed WAV's 4 GiB; reading all %" PRId64
                    " bytes of its samples",
                    input->name, length.bytes);
    else if (length.unexplained_bytes)
        say_warning("%s has %" PRId64
                    " bytes after its samples that are damaged chunks, or samples that its header leaves out",
                    input->name, length.unexplained_bytes);
}

/* Sets the true length, and passes the decoder by where it can. */
static int describe_wav(struct input *input, const struct encoding *encoding, const struct contents *plain,
                        struct wav_length length, struct error *error)
{
    struct decoder *decoder = input->state;
    bool has_slots = length.bits == 24 && length.frame_bytes == 4 * decoder->info.channels &&
                     !length.has_more_chunks && encoding->subtype != SF_FORMAT_FLOAT;
    bool is_plain = has_slots || encoding->stored_bytes == name_sample_bytes(encoding->format);
    if (length.offset == 0)
        return error_set(error, -EINVAL, "the chunks before its samples are damaged");
    if (length.has_more_chunks && !is_plain)
        return error_set(error, -EINVAL, "its samples are in several chunks, which needs 8, 16 or 32 bits");
    if (!encoding->stored_bytes && length.bytes > length.declared_bytes)
        return error_set(error, -EINVAL,
                         "its header is unfinished or passed 4 GiB, and its encoding has no fixed size");
    warn_of_length(input, length);
    if (!encoding->stored_bytes)
        return 0;
    input->record_bytes =
        length.bytes / ((int64_t)encoding->stored_bytes * decoder->info.channels) * input->granule;
    if (!is_plain)
        return reopen_decoder(input, decoder, length.offset, error);
    if ((decoder->info.format & SF_FORMAT_ENDMASK) == SF_ENDIAN_BIG)
        snprintf(input->format, sizeof input->format, "%s_be", encoding->format);
    close_decoder(input);
    input->contents = plain;
    input->granule = 1;
    input->data_offset = length.offset;
    input->record_bytes = length.bytes;
    if (length.has_more_chunks)
        return wav_samples_in_chunks(input, length, error);
    return has_slots ? wav_samples_in_slots(input, length, error) : 0;
}

/* An `auxi` chunk starts with two of Windows's SYSTEMTIME, and then the centre. SDR Console's holds XML. */
static void read_auxi(struct input *input)
{
    struct {
        uint16_t year, month, weekday, day, hour, minute, second, millisecond, stop[8];
        uint32_t center_hz;
    } auxi;
    if (!wav_length_read_chunk(input->fd, input->file.st_size, "auxi", &auxi, sizeof auxi))
        return;
    input->is_from_radio = true;
    if (auxi.month > 12)
        return;
    input->center_hz = auxi.center_hz;
    input->utc_ns =
        utc_after(utc_from_date(auxi.year, auxi.month, auxi.day, auxi.hour, auxi.minute, auxi.second),
                  auxi.millisecond / 1000.0L);
}

static int describe(struct input *input, const struct asked *asked, struct error *error)
{
    static const struct contents decoded = {decode, close_decoder};
    const struct contents *plain = input->contents;
    (void)asked;
    if (input->is_pipe)
        return error_set(error, -EINVAL, "a sound file cannot be read from a pipe; pipe raw samples instead");
    struct decoder *decoder = input->state = calloc(1, sizeof *decoder);
    if (!decoder)
        return error_out_of_memory(error);
    input->contents = &decoded;
    input->data_offset = 0;
    struct wav_length length = {0};
    if (input->kind != FILE_FLAC)
        wav_length_find(input->fd, input->file.st_size, &length);
    decoder->shown_bytes = length.has_more_chunks ? length.offset + length.bytes : input->file.st_size;
    if (open_decoder(input, decoder, error) < 0)
        return error->code;
    const SF_INFO *info = &decoder->info;
    int container = info->format & SF_FORMAT_TYPEMASK;
    if (container != SF_FORMAT_FLAC && container != SF_FORMAT_WAV && container != SF_FORMAT_WAVEX &&
        container != SF_FORMAT_RF64 && container != SF_FORMAT_W64)
        return error_set(error, -EINVAL, "it is a sound file, but not WAV, RF64, W64 or FLAC");
    const struct encoding *encoding = encodings;
    while (encoding->subtype && encoding->subtype != (info->format & SF_FORMAT_SUBMASK))
        encoding++;
    snprintf(input->format, sizeof input->format, "%s", encoding->format);
    input->format_is_certain = true;
    input->rate_hz = info->samplerate;
    input->channels = info->channels;
    input->granule = (int64_t)name_sample_bytes(encoding->format) * info->channels;
    input->record_bytes =
        info->frames == SF_COUNT_MAX ? -1 : multiply_saturating(info->frames, input->granule);
    if (container != SF_FORMAT_FLAC)
        read_auxi(input);
    return container == SF_FORMAT_FLAC ? 0 : describe_wav(input, encoding, plain, length, error);
}

static bool is_wav(const char *start, int64_t bytes)
{
    return bytes >= 12 && start[0] == 'R' && memcmp(start + 8, "WAVE", 4) == 0;
}

static bool is_w64(const char *start, int64_t bytes)
{
    return bytes >= 8 && memcmp(start, "riff.\x91\xcf\x11", 8) == 0;
}

static bool is_flac(const char *start, int64_t bytes)
{
    return bytes >= 8 && memcmp(start, "fLaC", 4) == 0 && memcmp(start + 5, "\0\0\42", 3) == 0;
}

const struct reader wav_reader = {"a sound file", is_wav, describe};
const struct reader w64_reader = {"a sound file", is_w64, describe};
const struct reader flac_reader = {"a sound file", is_flac, describe};
