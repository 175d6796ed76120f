/* gpudsp bench: host memory to host memory, through the public API and the daemon. The link's ceiling drifts,
 * so each timed job is paired with a measurement of it, and the median of their ratios is what counts. */
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "client/cli/common/session.h"
#include "client/cli/files/names.h"
#include "client/cli/probe.h"
#include "client/cli/transfer/ports.h"

#define DEFAULT_ROUNDS 15
#define DEFAULT_RATE_HZ 1e6

static const struct workload {
    const char *name, *format, *chain;
} workloads[] = {
    {"fft", "cf32", "fft size=4096"},
    {"fir", "cf32", "fir taps=@h align=center"},
    {"ddc", "ci16", "shift freq=123.4k | decimate factor=16"},
    {"resample", "rf32", "resample up=160 down=147"},
    {"psd", "ci8", "psd size=4096 average=1024"},
    {"pfb", "ci8", "channelize size=1024 depth=8 | power | integrate count=1024"},
    {"matched", "cf32", "correlate template=@chirp | magnitude"},
    {"fm", "cu8", "shift freq=123.4k | decimate factor=10 | fm_demod | decimate factor=5"},
    {"bank", "ci16", "shift freq=@offsets | decimate factor=64"},
};

struct bench {
    struct options options;
    gpudsp_client *client;
    struct probe probe;
    gpudsp_buffer *input;
    json_t *daemon; /* its status */
    json_t *rows;
    double *job_seconds, *link_seconds, *shares; /* for each round */
};

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state ^ *state >> 32;
}

/* Any bytes are good integers. Floats get an exponent that puts them between 0.5 and 1, of either sign. */
static void fill_with_noise(gpudsp_buffer *buffer, const char *format)
{
    uint64_t *words = gpudsp_buffer_data(buffer), state = 1, kept = UINT64_MAX, set = 0;
    bool big_endian = name_ends_with(format, "_be");
    int bits = format_bits(name_format(format));
    if (format[1] == 'f') {
        kept = bits == 16 ? 0x83ff83ff83ff83ffU : bits == 32 ? 0x807fffff807fffffU : 0x800fffffffffffffU;
        set = bits == 16 ? 0x3800380038003800U : bits == 32 ? 0x3f0000003f000000U : 0x3fe0000000000000U;
    }
    for (size_t i = 0; i < gpudsp_buffer_size(buffer) / sizeof *words; i++) {
        uint64_t word = (next_random(&state) & kept) | set;
        words[i] = big_endian ? __builtin_bswap64(word) : word;
    }
}

static int plan_workload(struct bench *bench, const struct workload *workload, gpudsp_plan **plan,
                         struct error *error)
{
    static double values[2 * 8192];
    uint64_t state = 2;
    for (size_t i = 0; i < ARRAY_LENGTH(values); i++)
        values[i] = (double)(int32_t)next_random(&state) * 0x1p-36;
    double offsets_hz[32];
    for (size_t i = 0; i < ARRAY_LENGTH(offsets_hz); i++)
        offsets_hz[i] = (double)(next_random(&state) % 900000) - 450000;
    const struct gpudsp_array arrays[] = {
        {sizeof *arrays, "h", values, false, 1, {255}},
        {sizeof *arrays, "chirp", values, true, 1, {8192}},
        {sizeof *arrays, "offsets", offsets_hz, false, 1, {ARRAY_LENGTH(offsets_hz)}}};
    struct gpudsp_input input = {.size = sizeof input,
                                 .format = workload->format,
                                 .rate = DEFAULT_RATE_HZ,
                                 .arrays = arrays,
                                 .array_count = ARRAY_LENGTH(arrays)};
    int status = gpudsp_plan_create(bench->client, workload->chain, &input, plan);
    return status < 0 ? session_fail(status, error) : EXIT_SUCCESS;
}

static bool is_configured(const struct bench *bench, const char *word)
{
    size_t i;
    const json_t *name;
    json_array_foreach (json_object_get(bench->daemon, "chains"), i, name)
        if (strcmp(word, json_string_value(name)) == 0)
            return true;
    return false;
}

/* A word is a workload's name, or else a chain. */
static int plan_word(struct bench *bench, const char *word, gpudsp_plan **plan, struct error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(workloads); i++)
        if (strcmp(word, workloads[i].name) == 0)
            return plan_workload(bench, &workloads[i], plan, error);
    struct options options = bench->options;
    struct port_options *plain = &options.inputs.plain;
    struct ports ports;
    /* A configured chain brings its own. */
    if (!is_configured(bench, word)) {
        plain->format = plain->format ? plain->format : "cf32";
        plain->rate_hz = plain->rate_hz != 0 ? plain->rate_hz : DEFAULT_RATE_HZ;
    }
    int status = ports_open(&ports, &options, NULL, error);
    status = status ? status : ports_plan_text(&ports, bench->client, &options, word, error);
    *plan = ports.plan;
    ports.plan = NULL;
    ports_close(&ports);
    return status;
}

static int time_job(struct bench *bench, const struct gpudsp_job *job, double *seconds, struct error *error)
{
    struct gpudsp_result result = {.size = sizeof result};
    int64_t started_ns = clock_now_ns();
    int status = gpudsp_submit(job, 1);
    if (status < 0 || (status = gpudsp_wait(bench->client, GPUDSP_FOREVER, &result)) < 0)
        return session_fail(status, error);
    *seconds = (double)(clock_now_ns() - started_ns) / SECOND_NS;
    error_format(error, result.status, "%s", result.message);
    return result.status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int64_t count)
{
    qsort(values, (size_t)count, sizeof *values, compare);
    return (values[count / 2] + values[(count - 1) / 2]) / 2;
}

static void add_row(struct bench *bench, const char *name, const struct gpudsp_job *job, int64_t in_bytes)
{
    int64_t rounds = bench->options.bench_rounds;
    const char *format = gpudsp_plan_info(job->plan)->input_format;
    double rate = (double)in_bytes / median(bench->job_seconds, rounds);
    double ceiling = bench->probe.pid ? (double)in_bytes / median(bench->link_seconds, rounds) : 0;
    double share = median(bench->shares, rounds),
           samples = rate * 8 / format_bits(name_format(format)) / format_parts(name_format(format));
    json_array_append_new(bench->rows,
                          json_pack("{ss ss sf sf so so}", "name", name, "format", format, "bytes_per_second",
                                    rate, "samples_per_second", samples, "ceiling_bytes_per_second",
                                    bench->probe.pid ? json_real(ceiling) : json_null(), "share_of_ceiling",
                                    bench->probe.pid ? json_real(share) : json_null()));
    if (bench->options.json)
        return;
    printf("%-8s %9.2f %9.3f ", format, rate / 1e9, samples / 1e9);
    if (bench->probe.pid)
        printf("%9.2f %6.1f%%  %s\n", ceiling / 1e9, 100 * share, name);
    else
        printf("%9s %7s  %s\n", "-", "-", name);
    fflush(stdout);
}

static int run_rounds(struct bench *bench, const char *name, const struct gpudsp_job *job, int64_t out_bytes,
                      struct error *error)
{
    int64_t in_bytes = job->length * (int64_t)gpudsp_plan_info(job->plan)->input_item_bytes;
    /* The first run pins the buffers. */
    int status = time_job(bench, job, bench->job_seconds, error);
    for (int64_t i = 0; i < bench->options.bench_rounds && status == EXIT_SUCCESS; i++) {
        if (bench->probe.pid &&
            probe_measure(&bench->probe, in_bytes, out_bytes, &bench->link_seconds[i], error) < 0)
            return EXIT_FAILURE;
        status = time_job(bench, job, &bench->job_seconds[i], error);
        bench->shares[i] = bench->link_seconds[i] / bench->job_seconds[i];
    }
    if (status == EXIT_SUCCESS)
        add_row(bench, name, job, in_bytes);
    return status;
}

static int measure(struct bench *bench, const char *word, struct error *error)
{
    struct gpudsp_job job = {.size = sizeof job, .input.buffer = bench->input};
    int status = plan_word(bench, word, &job.plan, error);
    if (status)
        return status;
    const struct gpudsp_plan_info *info = gpudsp_plan_info(job.plan);
    job.length = bench->options.bench_bytes / (int64_t)info->input_item_bytes;
    int64_t items = gpudsp_plan_output_length(job.plan, job.length);
    if (items == 0) {
        error_format(error, -EINVAL, "--size is too small for '%s' to give any output", word);
        return EXIT_USAGE;
    }
    int64_t out_bytes = items < 0 ? 0 : multiply_saturating(items, (int64_t)info->output_item_bytes);
    int64_t code =
        items < 0 ? items : gpudsp_buffer_create(bench->client, (size_t)out_bytes, &job.output.buffer);
    if (code < 0)
        return session_fail(code, error);
    fill_with_noise(bench->input, info->input_format);
    status = run_rounds(bench, word, &job, out_bytes, error);
    gpudsp_buffer_destroy(job.output.buffer);
    gpudsp_plan_destroy(job.plan);
    return status;
}

static int measure_all(struct bench *bench, const json_t *devices, struct error *error)
{
    struct options *options = &bench->options;
    if (probe_start(&bench->probe, devices, error) < 0)
        return EXIT_FAILURE;
    if (!options->bench_bytes)
        options->bench_bytes = bench->probe.pid ? GIB : 64 * MIB;
    int status = gpudsp_buffer_create(bench->client, (size_t)options->bench_bytes, &bench->input);
    if (status < 0)
        return session_fail(status, error);
    if (!options->json)
        printf("%s of input on %zu workers, median of %d rounds\n\n%-8s %9s %9s %9s %7s  %s\n",
               quantity_bytes_text(options->bench_bytes).text, json_array_size(devices),
               (int)options->bench_rounds, "FORMAT", "GB/s IN", "GS/s", "CEILING", "SHARE", "WORKLOAD");
    int count = options->argument_count ? options->argument_count : (int)ARRAY_LENGTH(workloads);
    for (int i = 0; i < count && status == EXIT_SUCCESS; i++)
        status = measure(bench, options->argument_count ? options->arguments[i] : workloads[i].name, error);
    if (status == EXIT_SUCCESS && options->json &&
        json_dumpf(bench->rows, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(5)) == 0)
        putchar('\n');
    return status;
}

static int bench_main(const struct options *options, struct error *error)
{
    struct bench bench = {.options = *options, .rows = json_array()};
    int64_t rounds = bench.options.bench_rounds =
        options->bench_rounds ? options->bench_rounds : DEFAULT_ROUNDS;
    bench.job_seconds = calloc(3 * (size_t)rounds, sizeof(double));
    if (!bench.job_seconds) {
        error_from_errno(error, "cannot start");
        return EXIT_FAILURE;
    }
    bench.link_seconds = bench.job_seconds + rounds;
    bench.shares = bench.link_seconds + rounds;
    int status = session_connect(options, true, &bench.client, error);
    status = status ? status : session_fetch_status(bench.client, &bench.daemon, error);
    status = status ? status : measure_all(&bench, json_object_get(bench.daemon, "devices"), error);
    probe_stop(&bench.probe);
    gpudsp_close(bench.client);
    json_decref(bench.daemon);
    json_decref(bench.rows);
    free(bench.job_seconds);
    return status;
}

const struct command command_bench = {
    .name = "bench",
    .synopsis = "[WORKLOAD|CHAIN...]",
    .summary = "Measure throughput, and compare it with the PCIe link's ceiling",
    .examples =
        "The workloads are fft, fir, ddc, resample, psd, pfb, matched, fm and bank; by default, all.\n"
        "A chain's input is cf32 at 1 MHz unless the options say otherwise.\n\n"
        "  gpudsp bench fft psd\n"
        "  gpudsp bench --format ci16 --channels 4 'decimate factor=8'\n",
    .groups = OPTIONS_INPUT | OPTIONS_BENCH,
    .most_arguments = 64,
    .run = bench_main,
};
