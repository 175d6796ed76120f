/* WAV, RF64, W64 and FLAC, through libsndfile. Each value of an item is a channel, and a complex one two. */
#include <inttypes.h>
#include <math.h>
#include <sndfile.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/common/say.h"
#include "client/cli/out/writers.h"

#define MOST_WAV_BYTES ((int64_t)UINT32_MAX - 65536) /* with room for the header */
#define MOST_CHANNELS 1024
#define MOST_FLAC_CHANNELS 8
#define FLAC_FULL_SCALE 0x1p23F
#define FLAC_CHANNEL_BYTES (128 * KIB) /* of the encoder's memory */
#define CHUNK_SAMPLES 8192

static const struct {
    const char *parts; /* a format, less its first letter */
    int in_wav, in_flac;
} encodings[] = {
    {"f32_le", SF_FORMAT_FLOAT, SF_FORMAT_PCM_24},
    {"i16_le", SF_FORMAT_PCM_16, SF_FORMAT_PCM_16},
    {"i24_le", SF_FORMAT_PCM_24},
    {"i32_le", SF_FORMAT_PCM_32},
    {"f64_le", SF_FORMAT_DOUBLE},
    {"u8", SF_FORMAT_PCM_U8},
};

/* libsndfile does not report every failed write, so it writes through us. */
struct sound {
    SNDFILE *file;
    SF_INFO info;
    int fd;
    struct error fault;
};

static sf_count_t io_seek(sf_count_t offset, int whence, void *sound)
{
    return lseek(((struct sound *)sound)->fd, offset, whence);
}

static sf_count_t io_tell(void *sound)
{
    return io_seek(0, SEEK_CUR, sound);
}

static sf_count_t io_length(void *sound)
{
    struct stat file;
    return fstat(((struct sound *)sound)->fd, &file) == 0 ? file.st_size : -1;
}

static sf_count_t io_write(const void *data, sf_count_t bytes, void *user)
{
    struct sound *sound = user;
    return writer_put(sound->fd, data, (size_t)bytes, &sound->fault) == 0 ? bytes : 0;
}

static int check(const struct sound *sound, bool succeeded, struct error *error)
{
    if (sound->fault.code)
        return (*error = sound->fault).code;
    return succeeded ? 0 : error_set(error, -EIO, "%s", sf_strerror(sound->file));
}

static int choose_format(const struct output *output, SF_INFO *info, struct error *error)
{
    bool is_flac = output->kind == FILE_FLAC;
    for (size_t i = 0; i < ARRAY_LENGTH(encodings); i++)
        if (strcmp(output->port->format + 1, encodings[i].parts) == 0)
            info->format = is_flac ? encodings[i].in_flac : encodings[i].in_wav;
    if (!info->format)
        return error_set(error, -EINVAL, "it cannot hold %s; %s", output->port->format,
                         is_flac ? "FLAC has 24 bits by default, or 16 with --out-format ri16 or ci16"
                                 : "WAV takes u8, i16, i24, i32, f32 or f64, little-endian");
    bool may_be_long =
        output->length < 0 ||
        multiply_saturating(output->length, (int64_t)output->port->item_bytes) > MOST_WAV_BYTES;
    info->format |= is_flac                                    ? SF_FORMAT_FLAC
                    : output->kind == FILE_W64                 ? SF_FORMAT_W64
                    : output->kind == FILE_RF64 || may_be_long ? SF_FORMAT_RF64
                                                               : SF_FORMAT_WAV;
    return 0;
}

static int describe(const struct output *output, SF_INFO *info, struct error *error)
{
    double rate_hz = output->port->rate;
    int64_t channels = writer_cells(output) * (writer_is_complex(output) ? 2 : 1);
    int most_channels = output->kind == FILE_FLAC ? MOST_FLAC_CHANNELS : MOST_CHANNELS;
    if (channels > most_channels)
        return error_set(error, -EINVAL, "%" PRId64 " channels are more than its %d; use .npy", channels,
                         most_channels);
    if (rate_hz < 1 || rate_hz > INT32_MAX)
        return error_set(error, -EINVAL, "it needs a sample rate from 1 Hz to 2 GHz, and %s",
                         rate_hz > 0 ? "the output's is not; use SigMF or .npy"
                                     : "the output has none; give --rate, or use .npy");
    *info = (SF_INFO){.samplerate = (int)lround(rate_hz), .channels = (int)channels};
    if (output->kind == FILE_FLAC && info->samplerate > UINT16_MAX &&
        (info->samplerate % 10 || info->samplerate / 10 > UINT16_MAX))
        return error_set(error, -EINVAL, "FLAC cannot say a sample rate of %d Hz; use WAV, or resample",
                         info->samplerate);
    bool is_first = !output->slice || output->slice->index == 0;
    if (is_first && fabs(rate_hz - info->samplerate) > 1e-9 * rate_hz)
        say_warning("%s can only say %d Hz, where the rate is %.9g; add 'resample rate=%d'", output->path,
                    info->samplerate, rate_hz, info->samplerate);
    return choose_format(output, info, error);
}

static int sound_begin(struct output *output, struct error *error)
{
    static SF_VIRTUAL_IO io = {.get_filelen = io_length, .seek = io_seek, .write = io_write, .tell = io_tell};
    struct sound *sound = writer_allocate(output, sizeof *sound, error);
    if (!sound || describe(output, &sound->info, error) < 0)
        return error->code;
    if (!*output->file.partial_path)
        return error_set(
            error, -EINVAL,
            "a sound file's header is written last, so it cannot go to a pipe; pipe raw samples instead");
    sound->fd = output->file.fd;
    if (!(sound->file = sf_open_virtual(&io, SFM_WRITE, &sound->info, sound)))
        return check(sound, false, error);
    /* libsndfile cannot see the peak of raw bytes. RF64 has no such chunk, and asking it for none adds one.
     */
    if ((sound->info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_WAV)
        sf_command(sound->file, SFC_SET_ADD_PEAK_CHUNK, NULL, SF_FALSE);
    sf_command(sound->file, SFC_RF64_AUTO_DOWNGRADE, NULL, output->kind == FILE_WAV && output->length < 0);
    if ((sound->info.format & SF_FORMAT_SUBMASK) == SF_FORMAT_PCM_24)
        output->stored_as = "24-bit FLAC";
    if (output->kind == FILE_FLAC)
        output->memory_bytes = sound->info.channels * FLAC_CHANNEL_BYTES;
    /* FLAC's header would otherwise wait for the first sample, and its limits show only then. */
    sf_command(sound->file, SFC_UPDATE_HEADER_NOW, NULL, 0);
    return check(sound, !sf_error(sound->file), error);
}

/* Rounds and saturates as the daemon does for its integers, where libsndfile would wrap round. */
static bool write_24_bits(struct output *output, const float *values, int64_t count)
{
    struct sound *sound = output->state;
    int words[CHUNK_SAMPLES];
    for (int64_t done = 0, part; done < count; done += part) {
        part = min64(count - done, CHUNK_SAMPLES - CHUNK_SAMPLES % sound->info.channels);
        for (int64_t i = 0; i < part; i++) {
            float rounded = rintf(values[done + i] * FLAC_FULL_SCALE);
            float held = isnan(rounded) ? 0 : fmaxf(-FLAC_FULL_SCALE, fminf(rounded, FLAC_FULL_SCALE - 1));
            output->clipped += held != rounded;
            words[i] = (int)held * 256;
        }
        if (sf_write_int(sound->file, words, part) != part)
            return false;
    }
    return true;
}

static int sound_write(struct output *output, const void *data, int64_t items, struct error *error)
{
    struct sound *sound = output->state;
    int64_t bytes = items * (int64_t)output->port->item_bytes;
    if (output->kind != FILE_FLAC)
        return check(sound, sf_write_raw(sound->file, data, bytes) == bytes, error);
    if ((sound->info.format & SF_FORMAT_SUBMASK) == SF_FORMAT_PCM_16)
        return check(sound, sf_writef_short(sound->file, data, items) == items, error);
    return check(sound, write_24_bits(output, data, items * sound->info.channels), error);
}

static void sound_close(struct output *output)
{
    struct sound *sound = output->state;
    if (sound->file)
        sf_close(sound->file);
    sound->file = NULL;
}

static int sound_finish(struct output *output, struct error *error)
{
    struct sound *sound = output->state;
    sound->fault.code = 0; /* the header may still be written where the samples could not */
    sound_close(output);
    return check(sound, true, error);
}

static int sound_checkpoint(struct output *output, struct error *error)
{
    const struct sound *sound = output->state;
    if (output->kind != FILE_FLAC)
        sf_command(sound->file, SFC_UPDATE_HEADER_NOW, NULL, 0);
    return check(sound, true, error);
}

const struct writer sound_writer = {sound_begin, sound_write, sound_finish, sound_close, sound_checkpoint};
