#include "client/cli/detect/report.h"

#include <stdlib.h>

bool report_add(struct report *report, struct detection detection)
{
    if (report->count == report->capacity) {
        size_t capacity = 2 * report->capacity + 256;
        struct detection *detections = realloc(report->detections, capacity * sizeof *detections);
        if (!detections)
            return false;
        report->detections = detections;
        report->capacity = capacity;
    }
    report->detections[report->count++] = detection;
    return true;
}

static int by_start(const void *a, const void *b)
{
    const struct detection *first = a, *second = b;
    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    return (first->low_hz > second->low_hz) - (first->low_hz < second->low_hz);
}

void report_sort(struct report *report)
{
    if (report->count > 1)
        qsort(report->detections, report->count, sizeof *report->detections, by_start);
}

void report_close(struct report *report)
{
    if (report->state && report->kind->close)
        report->kind->close(report);
    free(report->state);
    free(report->detections);
}
