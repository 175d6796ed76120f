/* The CLI's readers of .npy headers and of numbers in text. */
#include "tests/fuzz/fuzz.h"

#include "client/cli/files/npy.h"
#include "client/cli/files/numbers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    struct npy npy;
    struct numbers numbers;
    struct error error;
    npy_parse_dictionary(text, &npy, &error);
    numbers_parse(text, size, &numbers, &error);
    free(numbers.values);
    free(text);
    return 0;
}
