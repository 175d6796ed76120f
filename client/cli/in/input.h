/* Where samples come from, and what their file and the options say about them. */
#pragma once

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "client/cli/common/options.h"
#include "client/cli/files/names.h"
#include "client/cli/in/sigmf_meta.h"

struct input;

/* In place of a count of bytes: a pipe has given only some that come before those wanted, or packets have
 * given none. Wait until `fd` is readable, and read again. */
#define INPUT_NOT_YET (-EAGAIN)

/* The bytes that hold the samples. */
struct contents {
    /* Returns how many were read, 0 at the end, or an error. It may give fewer before its end. From
     * one call to the next, `offset` never goes back. */
    int64_t (*read)(struct input *input, char *to, int64_t bytes, int64_t offset, struct error *error);
    void (*close)(struct input *input);      /* may be NULL */
    void (*warn)(const struct input *input); /* of what reading has met; may be NULL */

    /* For contents that come in packets; else NULL. The first is called as the input is measured. For the
     * others, see input_stop(), input_lost_items() and input_put_origins(). */
    void (*take_port)(struct input *input, const struct gpudsp_port *port);
    void (*stop)(struct input *input);
    int64_t (*lost_bytes)(const struct input *input);
    void (*put_counts)(const struct input *input, FILE *text);
};

#define MOST_ITEM_AXES 4
#define MOST_LEVELS 256

struct input_axis {
    char name[24];
    int64_t length;
    double step_hz; /* unless 0, it is of frequencies this far apart, with the centre in their middle */
};

enum fact {
    FACT_FORMAT,
    FACT_RATE,
    FACT_CENTER,
    FACT_TIME,
    FACTS
};

/* Each beats those before it. */
enum origin {
    FROM_NOWHERE,
    FROM_NAME,
    FROM_HEADER,
    FROM_OPTION
};

struct input {
    const char *name;        /* for messages */
    const char *port;        /* what the chain calls it */
    const char *source_name; /* NULL unless it is a source, which the daemon reads */
    enum file_kind kind;
    int fd;                    /* -1 if there is no file, only a description */
    struct stat file, sidecar; /* that of the samples, and SigMF's other one */
    bool is_borrowed;          /* it owns nothing but a reference to SigMF's root */
    bool is_pipe;              /* or anything else that gives bytes as they come */

    char format[48];            /* "" if not known */
    bool format_is_certain;     /* so --format may only pair values up, or say what plain bytes are */
    bool format_is_own;         /* the reader recodes the samples, so no option can describe them */
    double levels[MOST_LEVELS]; /* the value of each code, */
    int level_count;            /* unless this is 0 */
    int drop_first, drop_last;  /* items that are left out of a record's first pack, and of its last */
    double rate_hz, center_hz;
    int64_t utc_ns; /* of the file's first item; 0 if not known */
    enum origin origins[FACTS];
    bool header_beats_options; /* which serve only where there is none */
    bool has_one_channel;      /* and --channels cannot say otherwise */
    bool is_from_radio;        /* a sound file whose two channels are most likely I and Q */
    bool is_skipped;           /* --skip has said where its samples start */
    int64_t channels;          /* 0 if not known. They are an item's last axis */
    bool has_record_axis, has_channel_axis;
    /* Where an item has other axes than `channel`, all of them; but the last one's length is `channels`. */
    struct input_axis axes[MOST_ITEM_AXES];
    int axis_count;
    char *item; /* such axes as the daemon takes them, or NULL */
    int64_t records;
    int64_t record_bytes; /* -1 if not known */
    struct sigmf_meta sigmf;
    struct range
        range; /* of each record. It starts as the options say, and may be set until it is measured */

    const struct contents *contents;
    void *state;         /* that of the contents */
    int64_t granule;     /* the contents are read in whole multiples of this many bytes */
    int64_t data_offset; /* of the first sample, before any of SigMF's headers */
    int64_t pipe_offset; /* the bytes that have been taken from a pipe */

    /* Once measured. Where items fill no whole bytes, the next four count packs of them; see gpudsp.h. */
    int64_t item_bytes;
    int64_t length;      /* of the range in a record, or -1 */
    int64_t file_length; /* of a whole record, or -1 */
    int64_t first_pack;  /* of the range */
    int pack_items;
    int64_t first_item, end_item; /* of the range. The second is INT64_MAX if it goes to the file's end */
    int64_t first_utc_ns;         /* the time of first_item; 0 if not known */
    double retuned_hz;            /* how far from center_hz the radio was tuned by then */
    int64_t first, position, end; /* bytes of the range, through all records: what is to be read */
};

void input_close(struct input *input);

/* Makes a second input of one that has not been measured, and that outlasts it. It may be given another SigMF
 * root. Returns false if its contents can be read only in order. */
bool input_borrow(struct input *input, const struct input *lender);

/* Sets retuned_hz, if that can be known without a plan. A chain may be valid only for the right centre. */
void input_foresee_tuning(struct input *input);

/* Finds its length and its range. That may change drop_first, drop_last and retuned_hz, which a plan needs.
 */
int input_measure(struct input *input, const struct gpudsp_port *port, struct error *error);

/* The items in a record of so many packs. */
static inline int64_t input_items(const struct input *input, int64_t packs)
{
    return max64(0, packs * input->pack_items - input->drop_first - input->drop_last);
}

/* Whether it has no known end, and so could not be read again. */
static inline bool input_is_live(const struct input *input)
{
    return input->is_pipe && input->length < 0;
}

/* Limits reading to these items, counted through all records. */
void input_narrow(struct input *input, int64_t first, int64_t count);

/* Returns the bytes read, 0 at the end, INPUT_NOT_YET, or an error. */
int64_t input_read(struct input *input, char *to, int64_t bytes, struct error *error);

/* Asks a live input to end. Returns true if it will, once what it holds has been read; or false if it holds
 * nothing, so that the caller just stops reading. It may be called again. */
bool input_stop(struct input *input);

/* The items read so far that have zeros in place of lost packets. For the thread that reads. */
int64_t input_lost_items(const struct input *input);

/* Whether two rates or frequencies differ by no more than a header's rounding. */
bool input_same_hertz(double a, double b);

/* How far the centre at an item of the range is from that at its first. */
double input_retuned_hz(const struct input *input, int64_t item);

/* Warns of whatever reading has met. `is_whole` says that it was not stopped early. */
void input_warn(const struct input *input, bool is_whole);

/* For a range with a duration, of which the input has only `items`. */
void input_warn_of_short_range(const struct input *input, int64_t items);

/* The bytes at the end of the input that make no whole item. */
int64_t input_stray_bytes(const struct input *input);

/* Whether it is a file that is longer now than when it was opened. */
bool input_has_grown(const struct input *input);

/* Such as "; from the name: format cu8, rate 250000 Hz", and then its counts of packets. */
void input_put_origins(const struct input *input, bool is_named, FILE *text);
