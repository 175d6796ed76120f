/* gpudsp source */
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "client/cli/common/interrupt.h"
#include "client/cli/common/say.h"
#include "client/cli/common/session.h"
#include "client/cli/status.h"
#include "client/cli/transfer/ports.h"

#define DEFAULT_LATENCY_NS (10 * MILLISECOND_NS)
#define LONGEST_SLEEP_NS (100 * MILLISECOND_NS) /* so that a new daemon is soon found */

struct publisher {
    const struct options *options;
    struct input *input;
    gpudsp_source *source;
    double packs_per_ns; /* 0 unless it is paced */
    int64_t hold_ns;     /* how long samples are collected, since each commit wakes every listener */
    int64_t started_ns;
    int64_t packs;      /* that have been committed */
    int64_t held_bytes; /* read into the ring, but not committed */
    bool is_published;
    struct error absence; /* why not, as it was last said */
};

/* ---- Moving samples ---- */

static void follow_daemon(struct publisher *publisher)
{
    bool is_published = gpudsp_source_check(publisher->source) == 0;
    if (!is_published && (publisher->is_published || strcmp(gpudsp_error(), publisher->absence.text) != 0)) {
        error_format(&publisher->absence, 0, "%s", gpudsp_error());
        say_warning("not published: %s; the source goes on, and keeps trying", gpudsp_error());
    }
    if (!publisher->is_published && is_published && !publisher->options->quiet)
        say("published again");
    publisher->is_published = is_published;
}

/* Part of an item stays where it is in the ring, and the next read completes it. */
static void commit(struct publisher *publisher)
{
    int64_t packs = publisher->held_bytes / publisher->input->item_bytes;
    publisher->held_bytes %= publisher->input->item_bytes;
    publisher->packs += packs;
    gpudsp_source_set_filled(publisher->source, input_lost_items(publisher->input));
    if (packs > 0)
        gpudsp_source_commit(publisher->source, packs);
}

/* The packs that may be read by now. A file that is not paced can wait for a daemon, and so loses nothing. */
static int64_t packs_due(const struct publisher *publisher)
{
    if (publisher->packs_per_ns == 0)
        return publisher->is_published || publisher->input->is_pipe ? INT64_MAX : 0;
    return (int64_t)((double)(clock_now_ns() - publisher->started_ns) * publisher->packs_per_ns) -
           publisher->packs;
}

/* Returns whether the input can be read. */
static bool wait_for_input(const struct input *input, int64_t until_ns)
{
    struct pollfd pipe = {.fd = input->fd, .events = POLLIN};
    struct timespec longest = {.tv_nsec = clamp64(until_ns - clock_now_ns(), 0, LONGEST_SLEEP_NS)};
    return !input->is_pipe || input->position == input->end || ppoll(&pipe, 1, &longest, NULL) > 0;
}

static void sleep_until(int64_t until_ns)
{
    nanosleep(&(struct timespec){.tv_nsec = clamp64(until_ns - clock_now_ns(), 0, LONGEST_SLEEP_NS)}, NULL);
}

static bool is_stopped(struct input *input)
{
    return interrupt_signal() && !input_stop(input);
}

/* Reads until the ring has `wanted` bytes more than is committed, or `until_ns`. Returns 0 at the input's
 * end, 1 before it, or an error. */
static int collect(struct publisher *publisher, char *ring, int64_t wanted, int64_t until_ns,
                   struct error *error)
{
    struct input *input = publisher->input;
    do {
        if (is_stopped(input))
            return 0;
        if (!wait_for_input(input, until_ns))
            continue;
        int64_t got = input_read(input, ring + publisher->held_bytes, wanted - publisher->held_bytes, error);
        if (got <= 0 && !(got == INPUT_NOT_YET && input->is_pipe))
            return (int)got;
        publisher->held_bytes += max64(got, 0);
    } while (publisher->held_bytes < wanted && clock_now_ns() < until_ns);
    return 1;
}

/* One turn lasts for hold_ns, unless the ring's room is used up sooner. Returns as collect() does. */
static int take_turn(struct publisher *publisher, struct error *error)
{
    void *ring;
    int64_t until_ns = clock_now_ns() + publisher->hold_ns;
    int64_t room = gpudsp_source_reserve(publisher->source, &ring), due = packs_due(publisher);
    if (room < 0 || due <= 0) {
        sleep_until(until_ns);
        return !is_stopped(publisher->input);
    }
    int status = collect(publisher, ring, min64(room, due) * publisher->input->item_bytes, until_ns, error);
    commit(publisher);
    if (status > 0 && due <= room)
        sleep_until(until_ns);
    return status;
}

static void summarize(const struct publisher *publisher)
{
    char origins[2 * ERROR_TEXT_BYTES] = "";
    FILE *text = fmemopen(origins, sizeof origins - 1, "w");
    if (!text)
        return;
    input_put_origins(publisher->input, false, text);
    fclose(text);
    say("published %" PRId64 " items in %.3f s%s", input_items(publisher->input, publisher->packs),
        (double)(clock_now_ns() - publisher->started_ns) / SECOND_NS, origins);
}

static int publish_to_the_end(struct publisher *publisher, struct error *error)
{
    const struct input *input = publisher->input;
    int status;
    publisher->started_ns = clock_now_ns();
    while ((status = take_turn(publisher, error)) > 0)
        follow_daemon(publisher);
    input_warn(input, status == 0 && !interrupt_signal());
    if (status == 0 && !interrupt_signal() && input_stray_bytes(input))
        say_warning("dropped the last %" PRId64 " bytes of %s, which make no whole item",
                    input_stray_bytes(input), input->name);
    if (status == 0 && !publisher->options->quiet)
        summarize(publisher);
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* ---- Starting ---- */

static int check_input(const struct options *options, const struct input *input, struct error *error)
{
    if (input->source_name)
        return error_set(error, -EINVAL,
                         "%s is a source already; to publish a chain's output, pipe 'run' into this",
                         input->name);
    if (options->outputs.plain.format)
        return error_set(error, -EINVAL, "a source keeps its input's format, so it takes no --out-format");
    if (input->records > 1)
        return error_set(error, -EINVAL, "a source is one signal, and %s has %" PRId64 " records",
                         input->name, input->records);
    if (options->is_paced && input->rate_hz == 0)
        return error_set(error, -EINVAL, "--realtime needs the sample rate; give --rate");
    if (options->keep.unit == MARK_UTC || options->keep.is_from_end ||
        (options->keep.unit && options->keep.items == 0 && options->keep.seconds == 0))
        return error_set(error, -EINVAL, "--keep takes a time such as 2s, or a count of items, above 0");
    return 0;
}

static int open_source(struct publisher *publisher, gpudsp_client *client, struct error *error)
{
    const struct options *options = publisher->options;
    const struct input *input = publisher->input;
    struct gpudsp_input described = ports_describe_input(input);
    struct gpudsp_source_options how = {.size = sizeof how,
                                        .name = options->arguments[0],
                                        .input = &described,
                                        .keep_seconds = options->keep.seconds,
                                        .keep_items = options->keep.items,
                                        .utc_ns = input->first_utc_ns,
                                        .is_shared = options->is_shared};
    int code = gpudsp_source_open(client, &how, &publisher->source);
    if (code < 0)
        return session_fail(code, error);
    publisher->is_published = true;
    publisher->hold_ns = (options->latency_ns ? options->latency_ns : DEFAULT_LATENCY_NS) / 2;
    publisher->packs_per_ns = options->is_paced ? input->rate_hz / input->pack_items / SECOND_NS : 0;
    if (input->sigmf.retune_count > 0)
        say_warning("a source has one centre, so its listeners will not learn where %s retunes", input->name);
    if (!options->is_paced && !input->is_pipe)
        say_warning("%s goes by as fast as it can be read; --realtime paces it", input->name);
    if (!options->quiet)
        say("publishing source:%s, %s%s%s", how.name, input->format, input->rate_hz > 0 ? " at " : "",
            input->rate_hz > 0 ? quantity_text(input->rate_hz, "Hz").text : "");
    return EXIT_SUCCESS;
}

static int publish(const struct options *options, gpudsp_client *client, struct error *error)
{
    struct ports ports;
    struct publisher publisher = {options, ports.inputs};
    int status = ports_open(&ports, options, options->arguments[1], error);
    if (status == EXIT_SUCCESS && check_input(options, ports.inputs, error) < 0)
        status = EXIT_USAGE;
    status = status ? status : ports_plan_text(&ports, client, options, MAIN_INPUT ";", error);
    interrupt_catch();
    status = status ? status : open_source(&publisher, client, error);
    status = status ? status : publish_to_the_end(&publisher, error);
    gpudsp_source_close(publisher.source);
    ports_close(&ports);
    return status;
}

static int list(gpudsp_client *client, struct error *error)
{
    json_t *status = NULL;
    int code = session_fetch_status(client, &status, error);
    if (code == EXIT_SUCCESS)
        status_print_sources(status);
    json_decref(status);
    return code;
}

static int source_main(const struct options *options, struct error *error)
{
    gpudsp_client *client = NULL;
    if (options->argument_count == 1) {
        error_format(error, -EINVAL, "usage: gpudsp source [options] NAME INPUT; for standard input, say -");
        return EXIT_USAGE;
    }
    int status = session_connect_shared(options, &client, error);
    if (status == EXIT_SUCCESS)
        status = options->argument_count ? publish(options, client, error) : list(client, error);
    gpudsp_close(client);
    return status;
}

const struct command command_source = {
    .name = "source",
    .synopsis = "[NAME INPUT]",
    .summary = "Publish a live signal for any number of listeners, or list those that are",
    .examples =
        "INPUT is anything that 'gpudsp run' reads. Listen with 'gpudsp run CHAIN source:NAME OUTPUT'.\n\n"
        "  rtl_sdr -f 98M -s 2.4M - | gpudsp source fm - --format cu8 --rate 2.4M --center 98M\n"
        "  gpudsp source dish udp://239.1.2.3:5000 --packets difi --keep 10s --share\n"
        "  gpudsp source replay night.sigmf-meta --realtime\n",
    .groups = OPTIONS_INPUT | OPTIONS_SOURCE,
    .most_arguments = 2,
    .run = source_main,
};
