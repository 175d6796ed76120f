/* gpudsp detect. Functions return an exit status, unless they say otherwise. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/crew.h"
#include "base/quantity.h"
#include "client/cli/common/interrupt.h"
#include "client/cli/common/say.h"
#include "client/cli/detect/detector.h"
#include "client/cli/detect/grid.h"
#include "client/cli/detect/intake.h"
#include "client/cli/detect/report.h"
#include "client/cli/transfer/transfer.h"

#define usage_error(error, ...) (error_format(error, -EINVAL, __VA_ARGS__), EXIT_USAGE)

struct scan {
    struct runner runner;
    struct transfer transfer; /* its own plan gives the samples, and its only output is their copy, if any */
    int64_t fft_size;
    gpudsp_plan *plan, *described; /* the second gives plain spectra, and is never run */
    struct intake intake;
    struct searchers searchers;
    struct detector detector;
    struct report report;
    int64_t slot_count; /* of the whole recording; 0 until its end */
    int64_t found;
    bool lacks_memory;
};

/* A picture names its own file in its errors. */
static int blame(const struct report *report, int status, struct error *error)
{
    if (report->kind != &waterfall_report)
        error_prefix(error, "%s: ", strcmp(report->path, "-") == 0 ? "standard output" : report->path);
    return status;
}

/* ---- From rows to the report ---- */

/* The frames of a slot are centred from half a frame after its first sample, and half a frame apart. So it
 * stands for the samples from a quarter of a frame on, and the first and the last slot for the ends too. */
static int64_t sample_at(const struct scan *scan, int64_t slot)
{
    if (slot == 0)
        return 0;
    if (slot == scan->slot_count && scan->report.sample_count >= 0)
        return scan->report.sample_count;
    return slot * scan->report.slot_samples + scan->fft_size / 4;
}

static void take_signal(void *context, const struct piece *signal)
{
    struct scan *scan = context;
    const struct gpudsp_port *samples = scan->report.samples;
    double size = (double)scan->fft_size, first_bin = *samples->format == 'c' ? -size / 2 : 0;
    double low = fmax(first_bin + signal->low - 0.5, first_bin),
           high = fmin(first_bin + signal->high + 0.5, size / 2);
    struct detection detection = {.start = sample_at(scan, signal->start),
                                  .end = sample_at(scan, signal->end),
                                  .snr_db = 10 * log10((double)signal->snr)};
    double center_hz =
        samples->center + input_retuned_hz(scan->report.input, (detection.start + detection.end) / 2);
    detection.low_hz = center_hz + low * samples->rate / size;
    detection.high_hz = center_hz + high * samples->rate / size;
    scan->lacks_memory |= !report_add(&scan->report, detection);
    scan->found++;
}

/* Returns 0 or an error. */
static int take_rows(void *context, const struct row *rows, int count, struct error *error)
{
    struct scan *scan = context;
    struct report *report = &scan->report;
    if (scan->lacks_memory)
        return error_out_of_memory(error);
    for (int i = 0; report->kind->step && i < count; i++)
        if (report->kind->step(report, &rows[i], error) < 0)
            return blame(report, error->code, error);
    return 0;
}

/* ---- Starting ---- */

static const struct report_kind *choose_kind(const char *path)
{
    enum file_kind kind = strcmp(path, "-") == 0 ? FILE_CSV : name_file_type(path)->kind;
    if (kind == FILE_CSV)
        return &table_report;
    if (kind == FILE_PNG)
        return &waterfall_report;
    return kind == FILE_SIGMF ? &annotations_report : NULL;
}

/* Planning a chain that changes nothing checks the input's description, and measures it. */
static int describe_input(struct scan *scan, struct error *error)
{
    struct ports *ports = &scan->transfer.ports;
    struct report *report = &scan->report;
    const struct input *input = ports->inputs;
    ports->outputs[ports->output_count++] =
        (struct wanted_output){.path = report->path, .type = name_file_type(report->path)};
    int status = ports_plan(ports, scan->runner.client, scan->runner.chain, error);
    /* Annotations may go to the input's own metadata. */
    if (status == EXIT_SUCCESS && report->kind != &annotations_report &&
        clash_refuse(ports, scan->transfer.slices, scan->runner.chain, NULL, error) < 0)
        status = EXIT_USAGE;
    ports->output_count = 0;
    if (status)
        return status;
    report->input = input;
    report->input_port = gpudsp_plan_input(ports->plan, 0);
    report->samples = gpudsp_plan_output(ports->plan, 0);
    report->sample_count = input->length < 0 ? -1 : input_items(input, input->length);
    if (report->samples->rate <= 0)
        return usage_error(error, "%s does not tell its sample rate; give --rate", input->name);
    if (input->records > 1)
        return usage_error(error, "%s has %" PRId64 " records, and detect searches one signal", input->name,
                           input->records);
    return EXIT_SUCCESS;
}

static int open_report(struct report *report, struct error *error)
{
    if (!(report->state = calloc(1, report->kind->state_bytes))) {
        error_out_of_memory(error);
        return EXIT_FAILURE;
    }
    if (report->kind->open && report->kind->open(report, error) < 0)
        return blame(report, error->code == -ENOSPC || error->code == -EPIPE ? EXIT_FAILURE : EXIT_USAGE,
                     error);
    return EXIT_SUCCESS;
}

static int open_copy(struct scan *scan, struct error *error)
{
    struct transfer *transfer = &scan->transfer;
    struct report *report = &scan->report;
    transfer->ports.output_count = transfer->pump.output_count = 1;
    *transfer->outputs = (struct output){.path = report->copy_path,
                                         .kind = FILE_RAW,
                                         .input = report->input,
                                         .port = gpudsp_plan_output(scan->plan, 0),
                                         .input_port = report->input_port,
                                         .chain = "",
                                         .length = report->sample_count,
                                         .is_live = input_is_live(report->input)};
    report->copy = transfer->outputs;
    return output_open(transfer->outputs, error) < 0 ? EXIT_USAGE : EXIT_SUCCESS;
}

/* A GPU's worker would take their page faults on one thread, as it pins them. */
static void populate_rings(const struct scan *scan)
{
    struct crew *crew = crew_create();
    for (int i = 0; i < INTAKE_PORTS; i++) {
        gpudsp_buffer *ring = scan->runner.output_rings[scan->intake.first_port + i];
        crew_populate(crew, gpudsp_buffer_data(ring), gpudsp_buffer_size(ring));
    }
    crew_destroy(crew);
}

static int open_stream(struct scan *scan, struct error *error)
{
    struct transfer *transfer = &scan->transfer;
    struct ports_job job;
    ports_make_job(&transfer->ports, &job);
    job.job.plan = scan->plan;
    for (int i = 0; i < gpudsp_plan_info(scan->plan)->output_count; i++)
        job.outputs[i] = (struct gpudsp_job_port){.size = sizeof *job.outputs};
    int status = ports_measure(&job, error);
    status = status ? status : transfer_open_stream(transfer, &job, error);
    scan->intake.stream = transfer->pump.stream;
    if (status == EXIT_SUCCESS)
        populate_rings(scan);
    return status;
}

static int start_detector(struct scan *scan, struct error *error)
{
    struct report *report = &scan->report;
    int first = scan->transfer.pump.output_count;
    int status = grid_plan(scan->fft_size, &scan->transfer.ports, scan->runner.client, NULL, false,
                           &scan->described, error);
    if (status)
        return status;
    const struct gpudsp_port *slots = gpudsp_plan_output(scan->described, PORT_SLOTS);
    int bins = (int)gpudsp_port_axis(slots, 0)->length;
    report->slot_samples = scan->fft_size / 2 * FRAMES_PER_SLOT;
    if (report->kind->begin &&
        report->kind->begin(report, slots, gpudsp_plan_output(scan->described, PORT_MEAN), error) < 0)
        return blame(report, EXIT_USAGE, error);
    scan->intake = (struct intake){.first_port = first, .bins = bins, .searchers = &scan->searchers};
    scan->searchers = (struct searchers){.detector = &scan->detector, .take = take_rows, .context = scan};
    float threshold = (float)pow(10, report->options->threshold_db / 10);
    if (!detector_init(&scan->detector, bins, threshold, take_signal, scan)) {
        error_out_of_memory(error);
        return EXIT_FAILURE;
    }
    return intake_start(&scan->intake, error) < 0 || searchers_start(&scan->searchers, error) < 0
               ? EXIT_FAILURE
               : EXIT_SUCCESS;
}

static int start(struct scan *scan, struct error *error)
{
    struct transfer *transfer = &scan->transfer;
    struct report *report = &scan->report;
    gpudsp_client *client = scan->runner.client;
    transfer->pump.feeds[transfer->pump.feed_count++].input = transfer->ports.inputs;
    int status = describe_input(scan, error);
    status = status ? status : open_report(report, error);
    scan->fft_size =
        report->options->fft_size ? report->options->fft_size : grid_choose_size(report->sample_count);
    status = status ? status
                    : grid_plan(scan->fft_size, &transfer->ports, client, report->copy_format, true,
                                &scan->plan, error);
    if (status == EXIT_SUCCESS && report->copy_format)
        status = open_copy(scan, error);
    status = status ? status : start_detector(scan, error);
    return status ? status : open_stream(scan, error);
}

/* ---- Running ---- */

static int pump_to_the_end(struct scan *scan, int64_t started_ns, struct error *error)
{
    struct transfer *transfer = &scan->transfer;
    struct pump *pump = &transfer->pump;
    bool shows_progress = !scan->report.options->quiet && strcmp(scan->report.path, "-") != 0;
    pump->news_fd = scan->searchers.news_fd;
    for (int news; (news = pump_step(pump, error)) != PUMP_ENDED;) {
        int taken = news < 0 ? news : intake_step(&scan->intake, error);
        if (taken < 0)
            return EXIT_FAILURE;
        if (shows_progress)
            say_progress(transfer_progress(transfer), transfer_bytes_read(transfer),
                         clock_now_ns() - started_ns);
        if (news == PUMP_IDLE && !taken)
            pump_sleep(scan->runner.client, &pump, 1);
    }
    return EXIT_SUCCESS;
}

static int finish_report(struct scan *scan, bool has_failed, struct error *error)
{
    struct report *report = &scan->report;
    const struct input *input = report->input;
    scan->slot_count = scan->intake.rows * SLOTS_PER_ROW;
    if (report->sample_count < 0) {
        int64_t items = input_items(input, (input->position - input->first) / input->item_bytes);
        report->sample_count = has_failed ? sample_at(scan, scan->slot_count) : items;
    }
    if (!has_failed)
        scan->slot_count =
            intake_finish(&scan->intake, grid_count_slots(scan->fft_size, report->sample_count));
    if (searchers_finish(&scan->searchers, scan->slot_count, error) < 0)
        return EXIT_FAILURE;
    if (scan->lacks_memory) {
        error_out_of_memory(error);
        return EXIT_FAILURE;
    }
    if (!has_failed && scan->slot_count == 0 && report->sample_count > 0)
        say_warning("the %" PRId64 " samples of %s are too few to search", report->sample_count, input->name);
    return report->kind->finish(report, has_failed, error) < 0 ? blame(report, EXIT_FAILURE, error)
                                                               : EXIT_SUCCESS;
}

/* What a live input has given is kept, however the run ends. */
static int end(struct scan *scan, int status, struct error *error)
{
    bool has_failed = status != EXIT_SUCCESS;
    searchers_stop(&scan->searchers);
    status = transfer_end(&scan->transfer, status, error);
    if (status == EXIT_SUCCESS)
        return finish_report(scan, false, error);
    if (scan->intake.stream && pump_is_live(&scan->transfer.pump))
        finish_report(scan, has_failed, &(struct error){0});
    return status;
}

static void summarize(const struct scan *scan, int64_t elapsed_ns)
{
    const struct report *report = &scan->report;
    double seconds = (double)elapsed_ns / SECOND_NS, rate_hz = report->samples->rate;
    say("%" PRId64 " signal%s in %" PRId64 " samples, resolved to %s and %s (--fft-size %" PRId64
        "), in %.3f s, %.1f MB/s",
        scan->found, scan->found == 1 ? "" : "s", report->sample_count,
        quantity_text(rate_hz / (double)scan->fft_size, "Hz").text,
        quantity_text((double)report->slot_samples / rate_hz, "s").text, scan->fft_size, seconds,
        (double)transfer_bytes_read(&scan->transfer) / seconds / 1e6);
}

static void close_scan(struct scan *scan)
{
    report_close(&scan->report);
    searchers_release(&scan->searchers);
    detector_release(&scan->detector);
    intake_release(&scan->intake);
    transfer_close(&scan->transfer);
    gpudsp_plan_destroy(scan->plan);
    gpudsp_plan_destroy(scan->described);
    gpudsp_close(scan->runner.client);
}

static int check_usage(const struct options *options, const struct report_kind *kind, struct error *error)
{
    if (!kind)
        return usage_error(error, "%s: detect writes .csv, .sigmf-meta or .png, or CSV to '-'",
                           options->arguments[1]);
    if (options->outputs.plain.format)
        return usage_error(error, "--out-format: detect writes no samples of its own");
    if (options->db_range.is_given && kind != &waterfall_report)
        return usage_error(error, "--db-range is for a picture, and OUT is not a .png");
    int64_t size = options->fft_size;
    if (size && (size < LEAST_GRID_SIZE || size > MOST_GRID_SIZE || size & (size - 1)))
        return usage_error(error, "--fft-size: it must be a power of two from %d to %d", LEAST_GRID_SIZE,
                           MOST_GRID_SIZE);
    return EXIT_SUCCESS;
}

static int detect_main(const struct options *options, struct error *error)
{
    const struct chain unchanged = {.text = "gain factor=1"};
    const char *path = options->arguments[1];
    struct scan scan = {.runner = {options, &unchanged},
                        .report = {.kind = choose_kind(path), .path = path, .options = options}};
    if (check_usage(options, scan.report.kind, error))
        return EXIT_USAGE;
    int status = transfer_open(&scan.transfer, &scan.runner, options->arguments[0], error);
    int64_t started_ns = clock_now_ns();
    status = status ? status : session_connect(options, true, &scan.runner.client, error);
    interrupt_catch();
    status = status ? status : start(&scan, error);
    status = status ? status : pump_to_the_end(&scan, started_ns, error);
    status = end(&scan, status, error);
    if (status == EXIT_SUCCESS && !options->quiet)
        summarize(&scan, clock_now_ns() - started_ns);
    say_no_progress();
    close_scan(&scan);
    /* A reader that has seen enough is no failure. */
    return status == EXIT_FAILURE && error->code == -EPIPE ? EXIT_SUCCESS : status;
}

const struct command command_detect = {
    .name = "detect",
    .synopsis = "IN OUT",
    .summary = "Find the bursts and carriers in a recording",
    .examples =
        "IN is any input of 'gpudsp run'. OUT is .csv, with a row for each signal; '-' for that on stdout;\n"
        ".sigmf-meta, to add annotations to a recording; or .png, for a waterfall with boxes.\n\n"
        "  gpudsp detect --rate 2.4M --center 433.92M capture.cu8 signals.csv\n"
        "  gpudsp detect --threshold 15dB band.sigmf-meta band.sigmf-meta\n"
        "  gpudsp detect --iq --db-range 60 receiver.wav boxes.png\n",
    .groups = OPTIONS_INPUT | OPTIONS_DETECT | OPTIONS_PICTURE,
    .least_arguments = 2,
    .most_arguments = 2,
    .run = detect_main,
};
