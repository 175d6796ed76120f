/* Detections as CSV, a line for each. */
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/cli/common/say.h"
#include "client/cli/detect/report.h"
#include "client/cli/out/writers.h"

#define TITLES "start_s,end_s,low_Hz,high_Hz,snr_dB\n"
#define MOST_HELD 65536 /* lines that wait to be sorted */
#define LINE_BYTES 128

static int table_open(struct report *report, struct error *error)
{
    struct draft *file = report->state;
    char mark[8];
    snprintf(mark, sizeof mark, "%06x", (unsigned)clock_now_ns() & 0xffffff);
    if (draft_open(file, report->path, input_is_live(report->input) ? mark : NULL, error) < 0)
        return error->code;
    return writer_put(file->fd, TITLES, strlen(TITLES), error);
}

static int write_lines(struct report *report, struct error *error)
{
    const struct draft *file = report->state;
    char text[64 * LINE_BYTES];
    size_t used = 0, count = report->count;
    double rate_hz = report->samples->rate;
    int64_t first = report->input->first_item; /* times count from the recording's start */
    report_sort(report);
    report->count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct detection *signal = &report->detections[i];
        used += (size_t)snprintf(text + used, LINE_BYTES, "%.12g,%.12g,%.13g,%.13g,%.1f\n",
                                 (double)(first + signal->start) / rate_hz,
                                 (double)(first + signal->end) / rate_hz, signal->low_hz, signal->high_hz,
                                 signal->snr_db);
        if (i + 1 < count && used + LINE_BYTES <= sizeof text)
            continue;
        if (writer_put(file->fd, text, used, error) < 0)
            return error->code;
        used = 0;
    }
    return 0;
}

static int table_step(struct report *report, const struct row *row, struct error *error)
{
    (void)row;
    return report->count >= (input_is_live(report->input) ? 1 : MOST_HELD) ? write_lines(report, error) : 0;
}

static int table_finish(struct report *report, bool has_failed, struct error *error)
{
    struct draft *file = report->state;
    file->is_kept = input_is_live(report->input);
    if (write_lines(report, error) < 0)
        return error->code;
    if (has_failed && *file->partial_path && access(file->path, F_OK) == 0) {
        say("the signals so far are kept in %s", file->partial_path);
        return 0;
    }
    return draft_publish(file) < 0 ? error_from_errno(error, "cannot give it its name") : 0;
}

static void table_close(struct report *report)
{
    draft_close(report->state);
}

const struct report_kind table_report = {.state_bytes = sizeof(struct draft),
                                         .open = table_open,
                                         .step = table_step,
                                         .finish = table_finish,
                                         .close = table_close};
