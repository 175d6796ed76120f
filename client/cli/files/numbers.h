/* Numbers in a text file, as NumPy, MATLAB or a spreadsheet writes them. */
#pragma once

#include "base/error.h"

#define MOST_NUMBERS ((int64_t)1 << 24)

struct numbers {
    double _Complex *values; /* row by row; the caller frees them, even after an error */
    int64_t rows, columns;
    bool may_have_numbered_title; /* as pandas writes: 0,1,2 above decimals */
};

/* `text` has `bytes` bytes and then a NUL, and is changed. */
int numbers_parse(char *text, size_t bytes, struct numbers *numbers, struct error *error);
