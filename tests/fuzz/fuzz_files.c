/* The readers that we wrote: .npy headers, numbers in text, SigMF metadata and the lengths of WAV files. */
#include "tests/fuzz/fuzz.h"

#include <unistd.h>

#include "base/memfd.h"
#include "client/cli/files/npy.h"
#include "client/cli/files/numbers.h"
#include "client/cli/in/sigmf_meta.h"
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    struct npy npy;
    struct numbers numbers;
    struct error error;
    npy_parse_dictionary(text, &npy, &error);
    read_sigmf(text, size);
    measure_wav(data, size);
    numbers_parse(text, size, &numbers, &error);
    free(numbers.values);
    free(text);
    return 0;
}
