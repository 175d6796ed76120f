/* libgpudsp: run signal-processing chains on the GPUs of a gpudspd.
 *
 * Functions return 0 (or a count) on success and a negative errno on failure; gpudsp_error() then says why.
 * The library starts no threads unless it is asked to, and never prints, exits or calls back. A client and
 * everything made from it belong to one thread at a time.
 *
 * A struct that you fill in, or that is filled in for you, starts with its size. Set that to sizeof, and
 * leave the fields that you don't need at zero:
 *
 *     struct gpudsp_input input = {.size = sizeof input, .format = "cu8", .rate = 2.4e6};
 *
 * Such structs grow at their ends from one release to the next, and every released size stays valid.
 *
 * An *item* is one time step: a sample of every channel, or a whole spectrum. A *record* is an independent
 * signal of items. Indices and lengths count items. A *port* is one of a plan's inputs or outputs, which are
 * numbered from 0 on each side. A function or field that names no port means the first.
 *
 * SPDX-License-Identifier: MIT */
#ifndef GPUDSP_H
#define GPUDSP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpudsp_client gpudsp_client;
typedef struct gpudsp_buffer gpudsp_buffer;
typedef struct gpudsp_plan gpudsp_plan;
typedef struct gpudsp_stream gpudsp_stream;
typedef struct gpudsp_source gpudsp_source;

#define GPUDSP_DEFAULT_SOCKET "/run/gpudsp/gpudsp.sock"
#define GPUDSP_UNKNOWN (-1)  /* a length that is not known yet */
#define GPUDSP_FOREVER (-1)  /* a timeout */
#define GPUDSP_MOST_PORTS 16 /* on each side */

const char *gpudsp_version(void);

/* Why this thread's last failed call failed, in words for the user. */
const char *gpudsp_error(void);

/* ---- Connecting ---- */

enum {
    /* If no socket was named and the default one does not exist, start a daemon that ends with the client. */
    GPUDSP_START_IF_ABSENT = 1,
    /* Start such a daemon in any case. */
    GPUDSP_START_PRIVATE = 2,
    /* Take a daemon that is finishing its last jobs, as for its status, and don't wait for the next one. */
    GPUDSP_EVEN_IF_STOPPING = 4,
    /* A signal that you handle makes the client give up a plan that it is waiting for, with -EINTR. */
    GPUDSP_INTERRUPTIBLE_PLANS = 8,
    /* Let gpudsp_run() and gpudsp_copy() share large copies among threads: three quarters of the cores, up to
     * 12, or else $GPUDSP_COPY_THREADS. They start when first needed, and end with the client. */
    GPUDSP_COPY_WITH_THREADS = 16
};

struct gpudsp_options {
    size_t size;
    const char *socket; /* NULL: $GPUDSP_SOCKET, or else GPUDSP_DEFAULT_SOCKET */
    const char *daemon; /* the program to start; NULL: gpudspd on $PATH */
    unsigned flags;
};

/* `options` may be NULL. */
int gpudsp_connect(const struct gpudsp_options *options, gpudsp_client **client);

/* The same, but clients of one user that give the same name, of up to 80 bytes, share any private daemon: the
 * first starts it, and it ends with the last. With NULL for a name, it serves this client alone. */
int gpudsp_connect_named(const struct gpudsp_options *options, const char *private_name,
                         gpudsp_client **client);

/* Cancels the client's jobs, and frees it with all of its buffers, plans, streams and sources. Accepts NULL,
 * as do the other functions that destroy something. */
void gpudsp_close(gpudsp_client *client);

/* Whether the client started its own daemon. */
int gpudsp_is_private(const gpudsp_client *client);

/* A descriptor for your own poll loop. It is readable while gpudsp_wait() or gpudsp_stream_wait() may have
 * news: call them with a timeout of 0. Don't read or close it. */
int gpudsp_fd(gpudsp_client *client);

/* Asks the daemon for text, which you free(). The topics are "status" (JSON), "metrics" (Prometheus) and
 * "ops", whose `argument` may name an operator. Otherwise `argument` is NULL. */
int gpudsp_query(gpudsp_client *client, const char *topic, const char *argument, char **text);

/* ---- Buffers: memory that the GPUs reach directly. The first job on one pins it, so reuse them. ---- */

int gpudsp_buffer_create(gpudsp_client *client, size_t bytes, gpudsp_buffer **buffer);
void *gpudsp_buffer_data(const gpudsp_buffer *buffer);
size_t gpudsp_buffer_size(const gpudsp_buffer *buffer);

/* One whole allocation from cuMemCreate(). */
struct gpudsp_gpu_memory {
    size_t size;
    int fd; /* from cuMemExportToShareableHandle(). It stays yours to close */
    size_t bytes;
    unsigned char gpu_uuid[16]; /* from cuDeviceGetUuid() */
    void *data;                 /* where you have mapped it. The library only hands this back */
};

/* Makes a buffer of memory that is on a GPU. A job that has one runs on that GPU alone, and knows nothing of
 * your CUDA streams: let your work on the memory finish before you submit, commit or release it.
 *
 * Returns -ENODEV if the daemon does not work on that GPU. While its workers start, this waits for them, or
 * returns -EINTR on a signal. */
int gpudsp_buffer_import(gpudsp_client *client, const struct gpudsp_gpu_memory *memory,
                         gpudsp_buffer **buffer);

/* Jobs that use it run on unharmed. Host memory is unmapped at once, or when the last stream with a ring in
 * it closes. */
void gpudsp_buffer_destroy(gpudsp_buffer *buffer);

/* As memcpy(), for filling and emptying buffers and rings, with the client's threads if it has those. Any
 * thread may call this at any time, even while another is using the client. */
void gpudsp_copy(gpudsp_client *client, void *to, const void *from, size_t bytes);

/* Has those threads take the page faults of new memory that will be filled a little at a time. It changes no
 * byte, and does nothing without threads. Any thread may call it. */
void gpudsp_prefault(gpudsp_client *client, void *data, size_t bytes);

/* ---- Plans: a chain, compiled for one kind of input of any length ---- */

/* What a chain calls @name. */
struct gpudsp_array {
    size_t size;
    const char *name;
    const double *values; /* in C order; real and imaginary parts alternate if is_complex */
    int is_complex;
    int rank; /* 0 to 4 */
    int64_t shape[4];
};

/* Lists the arrays that a chain calls @name, and returns how many there are. `*names`, which you free(), has
 * them one after another, each with its NUL. */
int gpudsp_chain_arrays(const char *chain, char **names);

/* What the name of a sample format means. */
struct gpudsp_format {
    size_t size;
    char name[16];  /* as plans spell it */
    int kind;       /* 'f', 'i' or 'u' */
    int bits;       /* in a real part */
    int is_complex; /* so a sample has two parts */
    int is_big_endian;
    int is_packed; /* its parts are no type of C's, and follow one another as a row of bits */
};

/* It needs no daemon. */
int gpudsp_format_parse(const char *name, struct gpudsp_format *format);

/* Where an input's items fill no whole bytes, as with one channel of "ri2", jobs and streams count it in
 * *packs*: the fewest items that do. That holds for its lengths, its parts, what is reserved and committed,
 * and its item_bytes. Rates, look-aheads and per_input always count items. */
struct gpudsp_input {
    size_t size;
    const char *format; /* a SigMF datatype such as "cu8" or "ci16_le", or a packed one such as "ci12_be" */
    const char *out_format; /* NULL: "cf32_le" or "rf32_le" */
    double rate;            /* items a second; 0 if unknown */
    double center;          /* the frequency, in Hz, that 0 Hz stands for */
    int channels;           /* interleaved; 0 means 1 */
    int channel_axis;       /* keep the axis `channel` even if there is one */
    const struct gpudsp_array *arrays;
    size_t array_count;
    /* If the input is an earlier result, its unit, which `db` heeds; NULL: "amplitude". */
    const char *unit;
    /* Instead of channels, the axes of an item, in JSON: an earlier result's `item`, or the likes of
     * [{"name": "rx", "length": 4}, {"name": "sample", "length": 256}]. */
    const char *item;
    const char *name; /* what the chain calls it. The first input is always "in", and needs none */
    /* For a format of up to 8 bits: the value of each code, from all bits clear to all set. NULL: the usual
     * scale. */
    const double *levels;
    size_t level_count;
    int drop_first, drop_last; /* items to leave out of each record's first pack, and of its last */
};

/* `chain` may be the name of one in the daemon's configuration, which then supplies whatever `input` leaves
 * at zero. */
int gpudsp_plan_create(gpudsp_client *client, const char *chain, const struct gpudsp_input *input,
                       gpudsp_plan **plan);

struct gpudsp_output {
    size_t size;
    const char *name;   /* of a signal in the chain; NULL: its last statement */
    const char *format; /* NULL: "cf32_le" or "rf32_le" */
};

/* A plan with several ports. The arrays are those of the first input, and no out_format is used. */
int gpudsp_plan_create_graph(gpudsp_client *client, const char *chain, const struct gpudsp_input *inputs,
                             size_t input_count, const struct gpudsp_output *outputs, size_t output_count,
                             gpudsp_plan **plan);

/* Jobs that use the plan run on unharmed. */
void gpudsp_plan_destroy(gpudsp_plan *plan);

/* These three structs belong to the plan, and may grow at their ends. */
struct gpudsp_plan_info {
    const char *input_format;
    size_t input_item_bytes;
    double input_rate;
    const char *output_format;
    size_t output_item_bytes;
    double output_rate; /* 0 if unknown, or if a record gives one item */
    double output_center;
    const char *output_unit; /* "amplitude", "power", "power/Hz", "dB", "rad" or "unknown" */
    int output_rank;         /* the axes of an item */
    int64_t look_ahead;      /* input items that an output waits for; GPUDSP_UNKNOWN: the whole record */
    const char *chain;       /* its text, also if it was asked for by name */
    double input_center;
    double output_per_input; /* items; 0 if a record gives one item */
    /* If the chain ends with `peaks`, the axes that it searched, and otherwise 0. Field 1 + i of a peak is an
     * index of the axis numbered output_rank + i. */
    int searched_rank;
    int input_count, output_count;
    const char *warnings; /* for the user, each on a line of its own; or "" */
    size_t memory_bytes;  /* that it takes of your `plan_memory` limit; 0 if the daemon is too old to say */
    int input_pack_items; /* 1, unless the input is counted in packs */
};

/* Its fields mean what those above do. */
struct gpudsp_port {
    const char *name; /* "" for a last statement that has none */
    const char *format;
    size_t item_bytes;
    double rate, center;
    const char *unit;
    /* Only for an output: */
    int rank, searched_rank;
    const char
        *item; /* its axes, for a gpudsp_input; "" if they have over 2^20 coordinates that follow no rule */
    int main_input; /* the one that it descends from, which the next two count in */
    int64_t look_ahead;
    double per_input;
    /* To carry notes on that input along. Its item n lies at n * per_input + delay. Its frequencies from
     * band_low to band_high, which may be infinite, are left; f has become frequency_sign * f +
     * frequency_offset. */
    double delay, band_low, band_high, frequency_sign, frequency_offset;
    /* For any port: */
    int pack_items;
    int64_t item_samples;
};

struct gpudsp_axis {
    const char *name;
    const char *unit; /* of its coordinates: "Hz", "s", "cycles/sample" or "" */
    int64_t length;
    double origin; /* add it to a coordinate for the absolute frequency; 0 if there is none */
};

const struct gpudsp_plan_info *gpudsp_plan_info(const gpudsp_plan *plan);

/* NULL if there is no such axis. */
const struct gpudsp_axis *gpudsp_plan_axis(const gpudsp_plan *plan, int axis);

/* Writes one coordinate for each index of the axis. */
int gpudsp_plan_coordinates(const gpudsp_plan *plan, int axis, double *coordinates);

/* NULL if there is no such port. */
const struct gpudsp_port *gpudsp_plan_input(const gpudsp_plan *plan, int input);
const struct gpudsp_port *gpudsp_plan_output(const gpudsp_plan *plan, int output);

/* As gpudsp_plan_axis() and gpudsp_plan_coordinates(), for any output. */
const struct gpudsp_axis *gpudsp_port_axis(const struct gpudsp_port *port, int axis);
int gpudsp_port_coordinates(const struct gpudsp_port *port, int axis, double *coordinates);

/* The items that the first output gives if a record of every input has `length`, or -errno. */
int64_t gpudsp_plan_output_length(gpudsp_plan *plan, int64_t length);

/* Describes each operator in text, which you free(). `length` may be GPUDSP_UNKNOWN. */
int gpudsp_plan_explain(gpudsp_plan *plan, int64_t length, char **text);

/* ---- Jobs ---- */

enum gpudsp_priority {
    GPUDSP_BATCH,
    GPUDSP_LIVE /* goes first, in short shards */
};

/* What a listener's start counts from. */
enum gpudsp_whence {
    GPUDSP_FROM_NOW,  /* the source's next item, so that a negative start is in the past */
    GPUDSP_FROM_FIRST /* its first */
};

/* Part of a buffer. */
struct gpudsp_region {
    gpudsp_buffer *buffer;
    size_t offset;
    size_t bytes; /* 0: up to the buffer's end */
};

/* What the fields of a gpudsp_job say of its first ports, for any port. */
struct gpudsp_job_port {
    size_t size;
    struct gpudsp_region region;
    int64_t length; /* only for an input */
    int64_t first, count;
};

struct gpudsp_job {
    size_t size;
    gpudsp_plan *plan;
    int64_t length;  /* of each whole record; a stream of one record may say GPUDSP_UNKNOWN */
    int64_t records; /* which follow one another in memory; 0 means 1 */
    /* They may not overlap. For a stream they are its rings, and a region with no buffer is made for you:
     * of `bytes`, or of the best size if that is 0. */
    struct gpudsp_region input, output;
    uint64_t tag; /* comes back in the result */
    int priority; /* enum gpudsp_priority */
    /* To compute part of each record: the output wanted, and the input that you supply, which must cover
     * what gpudsp_measure() asks for. A count of 0 reaches to the record's end. */
    int64_t output_first, output_count;
    int64_t input_first, input_count;
    /* One for each of the plan's inputs, and one for each output. Either list, if it is not NULL, takes the
     * place of the fields above for its side; a side with several ports needs it. Inputs may overlap. */
    const struct gpudsp_job_port *inputs, *outputs;
    /* A stream with the name of a source is a *listener*. It reads that in place of its one input, whose
     * length and region are ignored, and gives the outputs that lie in `source_count` of its items from
     * `source_start` on, or from the oldest that is kept. A count of 0 reaches to its end. */
    const char *source;
    int64_t source_start, source_count;
    int source_whence; /* enum gpudsp_whence */
};

/* Counts are for each record. Those that depend on an unknown length are GPUDSP_UNKNOWN. */
struct gpudsp_sizes {
    size_t size;
    int64_t output_length;                      /* of the whole record */
    int64_t output_count;                       /* that this job gives */
    int64_t input_first, input_count;           /* that it reads */
    size_t least_input_ring, least_output_ring; /* bytes; a stream with less is refused */
    size_t best_input_ring, best_output_ring;   /* bytes that keep every device busy */
};

/* Ignores the job's regions, input_first and input_count. The rings' sizes depend on the daemon's
 * configuration, but they hold through a reload, until the plan is next measured. */
int gpudsp_measure(const struct gpudsp_job *job, struct gpudsp_sizes *sizes);

struct gpudsp_port_sizes {
    size_t size;
    int64_t length;       /* of the whole record */
    int64_t first, count; /* that the job reads of an input, or gives of an output */
    size_t least_ring, best_ring;
};

/* The same for every port. Each list has room for one side's, and the size of its first entry set. */
int gpudsp_measure_ports(const struct gpudsp_job *job, struct gpudsp_port_sizes *inputs,
                         struct gpudsp_port_sizes *outputs);

struct gpudsp_result {
    size_t size;
    uint64_t tag;
    int status;      /* 0, or -errno: -ECANCELED, or -ECONNRESET if the daemon has gone */
    int underflow;   /* some value was too small for float32, or for `db`: put `gain` earlier in the chain */
    int64_t items;   /* written to the first output, over all records */
    int64_t clipped; /* output samples that an integer format could not hold */
    int64_t non_finite; /* input samples that were NaN or infinite */
    char message[512];  /* why it failed */
    int unequal_inputs; /* inputs that are joined last for different times, so the shortest set the length */
    int overflow;       /* finite input gave a product too large for float32: lower it with `gain` */
};

/* Starts `count` batches, all from one client, and returns at once. If it returns 0, each gives exactly one
 * result, even one that the daemon refuses; otherwise none does. Leave a job's regions alone until then. */
int gpudsp_submit(const struct gpudsp_job *jobs, size_t count);

/* Takes the next result, which may be that of a failed job. -ETIMEDOUT if there is none in time, -EINTR on a
 * signal, and -ENOENT if no batch is outstanding. */
int gpudsp_wait(gpudsp_client *client, int timeout_ms, struct gpudsp_result *result);

/* Asks the outstanding batches with this tag to end early. They still give their results. */
int gpudsp_cancel(gpudsp_client *client, uint64_t tag);

/* Runs one record in ordinary memory, for a plan of one input and one output, and waits for it, through any
 * signals. This costs a copy each way. `result` may be NULL. */
int gpudsp_run(gpudsp_plan *plan, const void *input, int64_t length, void *output, int64_t output_capacity,
               struct gpudsp_result *result);

/* ---- Streams: a job that is fed as it goes, through a ring for each port. Only waiting blocks. ---- */

int gpudsp_stream_open(const struct gpudsp_job *job, gpudsp_stream **stream);

/* Cancels the job if it is still running, and waits until no device is writing to a buffer that the caller
 * still has. */
void gpudsp_stream_close(gpudsp_stream *stream);

/* Returns how many items may be written at `*data`, which may be 0. Commit those that you wrote. */
int64_t gpudsp_stream_reserve(gpudsp_stream *stream, void **data);
int gpudsp_stream_commit(gpudsp_stream *stream, int64_t items);

/* Says that there is no more of any input. A listener then ends with what its source has given so far. */
int gpudsp_stream_finish(gpudsp_stream *stream);

/* Returns how many items of output are at `*data`, which may be 0. Release those that you are done with.
 * If the job fails, the output that it had given can still be taken. */
int64_t gpudsp_stream_peek(gpudsp_stream *stream, const void **data);
int gpudsp_stream_release(gpudsp_stream *stream, int64_t items);

/* The same for one port. Feed every input that has room and drain every output: any one of them can hold up
 * all the others. */
int64_t gpudsp_stream_reserve_at(gpudsp_stream *stream, int input, void **data);
int gpudsp_stream_commit_at(gpudsp_stream *stream, int input, int64_t items);
int gpudsp_stream_finish_at(gpudsp_stream *stream, int input);
int64_t gpudsp_stream_peek_at(gpudsp_stream *stream, int output, const void **data);
int gpudsp_stream_release_at(gpudsp_stream *stream, int output, int64_t items);

enum {
    GPUDSP_WRITABLE = 1, /* some input has room */
    GPUDSP_READABLE = 2, /* some output has items */
    GPUDSP_ENDED = 4     /* all output has been released; reported whether or not you ask */
};

/* Waits for any of `events`, and returns those that hold: 0 if the time ran out. Returns -EINTR on a signal,
 * and the job's error if it has failed. */
int gpudsp_stream_wait(gpudsp_stream *stream, int events, int timeout_ms);

/* The same, but only for room in the inputs and items in the outputs whose bits are set: 1 << port. */
int gpudsp_stream_wait_for(gpudsp_stream *stream, unsigned inputs, unsigned outputs, int timeout_ms);

/* -EAGAIN while the job is still running. */
int gpudsp_stream_result(gpudsp_stream *stream, struct gpudsp_result *result);

/* The index of the first item that a peek at this output has just shown, or else of the next to come. It
 * counts from the start of the record, or of the source. A listener that falls too far behind skips ahead:
 * its index then jumps, by as many items as it has lost. No peek shows items from both sides of such a gap.
 */
int64_t gpudsp_stream_index(gpudsp_stream *stream, int output);

/* Goes on with another plan, and returns the index from which the first output has the bits that `plan` gives
 * on all of the input. That is the earliest that can still be had, but no less than `at`, nor than an earlier
 * switch returned; or it is the output's length, if that comes first. Other outputs switch at the same
 * moment, and `indices`, unless it is NULL, gets an index for each.
 *
 * Both plans must have the same formats, rates, shapes of items and reach over their inputs, and no sum of
 * the whole record. If not, this fails and the stream runs on unchanged. */
int64_t gpudsp_stream_switch(gpudsp_stream *stream, gpudsp_plan *plan, int64_t at, int64_t *indices);

/* ---- Sources: a live signal under a name, which any number of streams may listen to ---- */

struct gpudsp_source_options {
    size_t size;
    const char *name;                 /* up to 63 letters, digits, '_', '-' and '.' */
    const struct gpudsp_input *input; /* describes its items */
    /* How far listeners may look back or fall behind: either of these. By default 2 seconds, or 2^22 items if
     * there is no rate. The ring takes half as much again. */
    double keep_seconds;
    int64_t keep_items;
    int64_t utc_ns; /* the time of its first item, in nanoseconds since 1970; 0 if unknown */
    int is_shared;  /* other users may listen */
};

int gpudsp_source_open(gpudsp_client *client, const struct gpudsp_source_options *options,
                       gpudsp_source **source);

/* Its listeners go on to its end. */
void gpudsp_source_close(gpudsp_source *source);

/* Returns how many items, or packs, may be written at `*data`. That is at least one: it waits for the daemon
 * if need be, but never for a listener or a device. -EINTR on a signal. Commit those that you wrote. */
int64_t gpudsp_source_reserve(gpudsp_source *source, void **data);
int gpudsp_source_commit(gpudsp_source *source, int64_t items);

/* For the daemon's status: so many of the items so far are zeros that stand for lost ones. */
void gpudsp_source_set_filled(gpudsp_source *source, int64_t items);

/* A source outlasts its daemon. It takes items all the same, and is published again, with its indices and
 * what it keeps, soon after another daemon has the socket. That is tried in each commit and in this call,
 * which returns 0 if it is published, or else why not. */
int gpudsp_source_check(gpudsp_source *source);

/* It may grow at its end. */
struct gpudsp_source_info {
    const struct gpudsp_input *input; /* to copy, and plan a chain with */
    int pack_items;
    int64_t oldest, next; /* the indices of the items, or packs, that it now keeps */
    int64_t utc_ns;
    int is_shared;
};

/* Describes a source that you may listen to. One free() lets go of it all. The query "status" lists them. */
int gpudsp_source_find(gpudsp_client *client, const char *name, struct gpudsp_source_info **info);

#ifdef __cplusplus
}
#endif

#endif
