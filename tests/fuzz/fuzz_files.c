/* The readers that we wrote: .npy headers, numbers in text, SigMF metadata, the lengths of WAV files, and
 * instruments' files with their names. */
#include "tests/fuzz/fuzz.h"

#include <string.h>
#include <unistd.h>

#include "base/memfd.h"
#include "client/cli/files/hints.h"
#include "client/cli/files/npy.h"
#include "client/cli/files/numbers.h"
#include "client/cli/in/readers.h"
#include "client/cli/in/wav_length.h"

static void read_sigmf(const char *text, size_t size)
{
    struct sigmf_meta meta;
    struct error error;
    int64_t next;
    if (sigmf_meta_parse(text, size, &meta, &error) == 0 &&
        (sigmf_meta_skipped(&meta, 1, &next) < 0 || next <= 1))
        abort();
    sigmf_meta_release(&meta);
}

static void measure_wav(const uint8_t *data, size_t size)
{
    struct error error;
    struct wav_length length;
    int fd = memmem(data, size, "data", 4) ? memfd_from_bytes(data, size, &error) : -1;
    if (fd < 0)
        return;
    if (wav_length_find(fd, (int64_t)size, &length) &&
        (length.bytes < 0 || length.offset + length.bytes > (int64_t)size))
        abort();
    close(fd);
}

/* Reads a file that has been described, from its start or from `first_item`. What it promises, it must give
 * or else refuse. */
static void read_samples(struct input *input, int64_t first_item)
{
    static char samples[64 * KIB];
    struct error error;
    struct format format = name_format(input->format);
    int64_t cells = input->channels, total = 0, got = 1;
    for (int i = 0; i + 1 < input->axis_count; i++)
        cells *= input->axes[i].length;
    struct gpudsp_port port = {.item_bytes = (size_t)format_pack_bytes(format, cells),
                               .pack_items = format_pack_items(format, cells),
                               .rate = input->rate_hz};
    input->range.start = (struct mark){MARK_ITEMS, .items = first_item};
    if (input_measure(input, &port, &error) < 0)
        return;
    while (total < MIB && (got = input_read(input, samples, sizeof samples, &error)) > 0)
        total += got;
    if (got == 0 && total != input->length * input->item_bytes)
        abort();
}

static void read_instruments(const uint8_t *data, size_t size)
{
    const struct reader *const readers[] = {&sdriq_reader, &dada_reader, &vdif_reader, &guppi_reader};
    struct error error;
    int fd = size ? memfd_from_bytes(data, size, &error) : -1;
    if (fd < 0)
        return;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    for (size_t i = 0; i < ARRAY_LENGTH(readers); i++) {
        struct input input = {.name = "fuzzed", .records = 1, .granule = 1};
        struct asked asked = {.rate_hz = data[size - 1] & 1 ? 128 : 0};
        if (bytes_open(&input, path, &error) == 0 && readers[i]->describe(&input, &asked, &error) == 0)
            read_samples(&input, data[size - 1] / 2);
        input_close(&input);
    }
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    struct npy npy;
    struct numbers numbers;
    struct error error;
    npy_parse_dictionary(text, &npy, &error);
    read_sigmf(text, size);
    measure_wav(data, size);
    read_instruments(data, size);
    hints_from_name(text);
    range_parse_mark(text, &(struct mark){0}, &error);
    numbers_parse(text, size, &numbers, &error);
    free(numbers.values);
    free(text);
    return 0;
}
