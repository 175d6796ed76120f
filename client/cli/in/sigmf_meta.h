/* A SigMF recording's metadata, checked. */
#pragma once

#include <jansson.h>

#include "base/error.h"

#define SIGMF_MOST_META_BYTES (64 * MIB)

/* Before this item, there are bytes in the dataset that are no samples. */
struct sigmf_header {
    int64_t item;
    int64_t skipped_bytes; /* with those of all earlier headers */
};

/* From this item on, the radio was tuned here. */
struct sigmf_tuning {
    int64_t item;
    double center_hz;
};

struct sigmf_capture {
    int64_t item;
    int64_t utc_ns;   /* 0 if it has no time */
    bool follows_gap; /* the radio went on for longer than the dataset does */
};

/* Start with {0}, and release it in any case. */
struct sigmf_meta {
    json_t *root;
    const char *datatype;
    const char *dataset; /* NULL if it has the usual name */
    const char *unit;    /* if gpudsp wrote it, or NULL */
    double rate_hz, center_hz;
    int64_t channels;
    int64_t offset; /* the index of the first item */
    int64_t trailing_bytes;
    struct sigmf_header *headers;
    int64_t header_count;
    struct sigmf_tuning *retunes; /* after the first frequency, which is center_hz */
    int64_t retune_count;
    struct sigmf_capture *captures;
    int64_t capture_count;
    int64_t first_skip; /* an item, or -1 */
    int64_t last_start; /* of any capture or annotation */
};

int sigmf_meta_parse(const char *text, size_t bytes, struct sigmf_meta *meta, struct error *error);
void sigmf_meta_release(struct sigmf_meta *meta);

/* The header bytes that come before `item`. `next_item` is where there are more, or INT64_MAX. */
int64_t sigmf_meta_skipped(const struct sigmf_meta *meta, int64_t item, int64_t *next_item);

/* How far the centre at `item` is from the first one. */
double sigmf_meta_retuned_hz(const struct sigmf_meta *meta, int64_t item);

/* Of an entry of core:extensions: its name if readers must know it and this one does not; otherwise NULL. */
const char *sigmf_required_name(const json_t *extension);
