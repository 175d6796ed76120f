/* Where the signals that `detect` finds are written. OUT's name chooses the kind. */
#pragma once

#include "client/cli/detect/row.h"
#include "client/cli/out/output.h"

struct detection {
    int64_t start, end; /* samples of the input's range; the end is not included */
    double low_hz, high_hz;
    double snr_db;
};

struct report;

/* Each function but `finish` may be NULL. */
struct report_kind {
    size_t state_bytes;
    /* Refuses what it can before any sample is read. It may ask for a copy of the samples. */
    int (*open)(struct report *report, struct error *error);
    /* Once the chain is planned. */
    int (*begin)(struct report *report, const struct gpudsp_port *slots, const struct gpudsp_port *mean,
                 struct error *error);
    /* After each row, which may have added to the detections. It may take those away. */
    int (*step)(struct report *report, const struct row *row, struct error *error);
    /* `has_failed` if a live run has, and what it gave is to be kept without replacing anything. */
    int (*finish)(struct report *report, bool has_failed, struct error *error);
    void (*close)(struct report *report);
};

extern const struct report_kind table_report, annotations_report, waterfall_report;

struct report {
    const struct report_kind *kind;
    const char *path;
    const struct options *options;
    const struct input *input;
    const struct gpudsp_port *input_port;
    const struct gpudsp_port *samples; /* the input, unpacked */
    int64_t sample_count;              /* -1 until it is known */
    int64_t slot_samples;

    char copy_path[PATH_MAX]; /* for the samples, or "" */
    const char *copy_format;
    const struct output *copy; /* once that is open */

    struct detection *detections;
    size_t count, capacity;
    void *state; /* the kind's, which starts as zeros */
};

/* Returns false if out of memory. */
bool report_add(struct report *report, struct detection detection);

/* By start, and then by frequency. */
void report_sort(struct report *report);

void report_close(struct report *report);
