/* What a client and the daemon say to each other. Types and fields are only ever added, at the end. The
 * header's id names the buffer, plan, job or source; the client chooses it, and an answer repeats it. */
#pragma once

#include "base/gpu_uuid.h"
#include "client/wire/packet.h"

#define WIRE_MAGIC 0x70736467U /* "gdsp" */
#define WIRE_VERSION 1
#define WIRE_MOST_TAIL_BYTES (512 * MIB)
#define WIRE_FORMAT_BYTES 16
#define WIRE_NAME_BYTES 32
#define WIRE_MOST_ARRAYS 64
#define WIRE_MOST_PORTS 16
#define WIRE_SOURCE_NAME_BYTES 64
#define WIRE_MOST_SOURCE_TAIL_BYTES MIB

/* A peer ignores fields that it does not know, which would silently drop part of a request. So each side says
 * in its hello what it understands, and a client sends nothing that the daemon has not listed. */
enum wire_feature {
    WIRE_FEATURE_PORTS = 1, /* several inputs and outputs, outputs by name, and the axes of an input's item */
    WIRE_FEATURE_PACKS = 2, /* an input's levels, and the items to drop from its packs */
    WIRE_FEATURE_LIVE = 4,  /* sources, jobs that listen to them, and switching a stream's plan */
    WIRE_FEATURE_GPU_BUFFERS = 8, /* buffers in a GPU's memory */
};

#define WIRE_FEATURES (WIRE_FEATURE_PORTS | WIRE_FEATURE_PACKS | WIRE_FEATURE_LIVE | WIRE_FEATURE_GPU_BUFFERS)

enum wire_type {
    /* From the client.        Body            Answered with */
    WIRE_HELLO = 1,        /* wire_hello      REPLY: wire_hello */
    WIRE_BUFFER_ADD = 2,   /* wire_buffer     REPLY */
    WIRE_BUFFER_DROP = 3,  /*                 nothing */
    WIRE_PLAN_ADD = 4,     /* wire_plan       REPLY: wire_plan_info, and a wire_axis for each axis */
    WIRE_PLAN_DROP = 5,    /*                 nothing */
    WIRE_MEASURE = 6,      /* wire_job        REPLY: wire_sizes */
    WIRE_JOB_START = 7,    /* wire_job        PROGRESS if it is a stream, and in the end DONE */
    WIRE_JOB_FEED = 8,     /* wire_feed       nothing */
    WIRE_JOB_CANCEL = 9,   /*                 nothing */
    WIRE_QUERY = 10,       /* wire_query      REPLY: text */
    WIRE_JOB_SWITCH = 11,  /* wire_switch     REPLY: an int64_t in the tail for each output */
    WIRE_SOURCE_ADD = 12,  /* wire_source     REPLY, and then SOURCE_ROOM as it is fed */
    WIRE_SOURCE_FEED = 13, /* wire_source_feed  nothing */
    WIRE_SOURCE_END = 14,  /*                 REPLY */
    WIRE_SOURCE_FIND = 15, /* wire_source    REPLY: wire_source */

    /* From the daemon. */
    WIRE_REPLY = 128,
    WIRE_ERROR = 129,       /* wire_error and text, instead of a REPLY */
    WIRE_PROGRESS = 130,    /* wire_progress */
    WIRE_DONE = 131,        /* wire_done, and text if it failed */
    WIRE_SOURCE_ROOM = 132, /* wire_source_room */
};

struct wire_hello {
    uint32_t magic, version;
    uint64_t features;    /* enum wire_feature */
    uint32_t is_stopping; /* from the daemon: it takes no more jobs, and its successor will */
    uint32_t has_others;  /* from a private one: it has other clients, and so will outlast this one */
};

struct wire_error {
    int32_t code; /* -errno */
    uint32_t unused;
};

/* It comes with a descriptor. If `gpu_bytes` is 0 that is a memfd, and otherwise an allocation on a GPU. */
struct wire_buffer {
    int64_t gpu_bytes;
    struct gpu_uuid gpu;
};

/* The tail is the chain, and then for each array a wire_array, its name and its float64 values. Each text
 * ends with a NUL, which its count includes, and is padded to 8 bytes.
 *
 * If `input_count` is not 0, a wire_port_request follows for each input and then each output, and takes the
 * place of the description here. */
struct wire_plan {
    char format[WIRE_FORMAT_BYTES], out_format[WIRE_FORMAT_BYTES];
    double rate, center;
    uint32_t channels, channel_axis;
    uint32_t chain_bytes, array_count;
    char unit[WIRE_FORMAT_BYTES];
    uint16_t input_count, output_count;
    uint32_t port_bytes; /* the size of each wire_port_request */
};

/* Followed by the text of its item, unless `item_bytes` is 0, and then its levels as float64. An output has
 * only a name and a format. */
struct wire_port_request {
    char name[WIRE_NAME_BYTES], format[WIRE_FORMAT_BYTES], unit[WIRE_FORMAT_BYTES];
    double rate, center;
    uint32_t channels, channel_axis;
    uint64_t item_bytes;
    uint32_t level_count;
    uint16_t drop_first, drop_last;
};

struct wire_array {
    uint32_t name_bytes;
    uint16_t rank, is_complex;
    int64_t shape[4];
};

/* Up to `chain_at`, it describes the first input and the first output. The tail starts with the axes. */
struct wire_plan_info {
    char input_format[WIRE_FORMAT_BYTES], output_format[WIRE_FORMAT_BYTES], output_unit[16];
    int64_t input_item_bytes, output_item_bytes;
    double input_rate, output_rate, output_center;
    int64_t look_ahead;
    uint32_t rank, axis_bytes; /* the size of each wire_axis in the tail */
    double input_center, output_per_input;
    uint32_t searched_rank, unused; /* the axes that follow those of an item */
    uint64_t chain_at;              /* where the chain's text starts; it runs to the tail's end */
    uint16_t input_count, output_count;
    uint32_t port_bytes;  /* the size of each wire_port */
    uint64_t ports_at;    /* the inputs, and then the outputs */
    uint64_t warnings_at; /* a line each, and then a NUL */
    int64_t memory_bytes; /* that it takes of its user's `plan_memory` */
};

/* From `look_ahead` on, an input has only zeros. */
struct wire_port {
    char name[WIRE_NAME_BYTES], format[WIRE_FORMAT_BYTES], unit[16];
    int64_t item_bytes;
    double rate, center;
    int64_t look_ahead;
    double per_input;
    uint32_t main_input;
    uint32_t first_axis, rank, searched_rank;
    uint64_t item_at;                                                    /* text that ends with a NUL */
    double delay, band_low, band_high, frequency_sign, frequency_offset; /* as in gpudsp_port */
    int64_t pack_items;                                                  /* 0 means 1 */
};

/* Index i is at step * (first + i), less step * length from index `wrap` on. If `listed_at` is not 0, the
 * coordinates are instead the float64 values at that offset in the tail. */
struct wire_axis {
    char name[24], unit[16];
    int64_t length, first, wrap;
    double step;
    uint64_t listed_at;
    double origin;
};

struct wire_region {
    uint64_t buffer, offset, bytes;
};

/* What a listener reads of its source. With no name, the job is no listener. */
struct wire_listening {
    char source[WIRE_SOURCE_NAME_BYTES];
    int64_t start;                  /* from the source's next item */
    int64_t count;                  /* 0: until it ends */
    uint32_t is_from_first, unused; /* `start` is from its first item instead */
};

/* A length or count of -1 is unknown, or reaches to the record's end. It has the first input and the first
 * output; the tail has a wire_job_port for each further input, and then for each further output. */
struct wire_job {
    uint64_t plan;
    int64_t length, records;
    int64_t input_first, input_count;
    int64_t output_first, output_count;
    struct wire_region input, output;
    uint32_t is_live, is_stream;
    uint16_t further_inputs, further_outputs;
    uint32_t port_bytes; /* the size of each wire_job_port */
    struct wire_listening listening;
};

struct wire_job_port {
    int64_t length; /* of an input */
    int64_t first, count;
    struct wire_region region;
};

/* Likewise, with a wire_port_sizes in the tail for each further port. */
struct wire_sizes {
    int64_t output_length, output_count;
    int64_t input_first, input_count;
    int64_t least_input_ring, least_output_ring;
    int64_t best_input_ring, best_output_ring;
    uint32_t port_bytes, unused;
};

struct wire_port_sizes {
    int64_t length, first, count;
    int64_t least_ring, best_ring;
};

/* Counters are totals of items since the job began. Item k is in slot k mod capacity of its ring. A message
 * is about the input and the output numbered `port`, as far as the job has those. */
struct wire_feed {
    int64_t input_valid, output_consumed;
    uint32_t finished, unused;
    uint64_t port;
};

struct wire_progress {
    int64_t input_free, output_valid;
    uint64_t port;
    int64_t output_skipped; /* by a listener. It changes only while all of its output has been consumed */
};

/* `items` is of the first output. A stream has had the last PROGRESS of its others by now. */
struct wire_done {
    int32_t status;
    uint32_t underflow;
    int64_t items, clipped, non_finite;
    uint32_t unequal_inputs, overflow;
};

struct wire_switch {
    uint64_t plan;
    int64_t at; /* the least index of the first output */
};

/* Item k is in slot k mod `capacity` of the buffer. The tail describes the items for listeners, as a
 * wire_port_request with its item and levels; the daemon only passes that on. To find one, give only its
 * name. */
struct wire_source {
    char name[WIRE_SOURCE_NAME_BYTES], format[WIRE_FORMAT_BYTES];
    double rate, center;
    int64_t item_bytes, pack_items;
    uint64_t buffer;
    int64_t capacity, keep;
    int64_t valid; /* the items so far, of which the ring has the last `capacity` */
    int64_t utc_ns;
    uint32_t is_shared;
    uint32_t port_bytes; /* the size of the wire_port_request */
};

struct wire_source_feed {
    int64_t valid, filled;
};

/* The source may write up to this item. */
struct wire_source_room {
    int64_t end;
};

/* The tail is the topic's argument. */
struct wire_query {
    char topic[16];
    uint64_t plan;  /* for "explain" */
    int64_t length; /* likewise */
};
