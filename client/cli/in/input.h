/* Where samples come from, and what their file and the options say about them. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "client/cli/files/names.h"
#include "client/cli/in/sigmf_meta.h"
#include "client/cli/options.h"

struct input;

/* The bytes that hold the samples. */
struct source {
    /* Returns how many were read, 0 at the end, or an error. It may give fewer before its end. From
     * one call to the next, `offset` never goes back. */
    int64_t (*read)(struct input *input, char *to, int64_t bytes, int64_t offset, struct error *error);
    void (*close)(struct input *input); /* may be NULL */
};

#define MOST_ITEM_AXES 4
#define MOST_LEVELS 256

struct input_axis {
    char name[24];
    int64_t length;
};

struct input {
    const char *name; /* for messages */
    const char *port; /* what the chain calls it */
    enum file_kind kind;
    int fd;                    /* -1 if there is no file, only a description */
    struct stat file, sidecar; /* that of the samples, and SigMF's other one */
    bool is_pipe;              /* or anything else that gives bytes as they come */

    char format[48];            /* "" if not known */
    bool format_is_certain;     /* so --format may only pair values up, or say what plain bytes are */
    double levels[MOST_LEVELS]; /* the value of each code, */
    int level_count;            /* unless this is 0 */
    int drop_first, drop_last;  /* items that are left out of a record's first pack, and of its last */
    double rate_hz, center_hz;
    int64_t channels; /* 0 if not known. They are an item's last axis */
    bool has_record_axis, has_channel_axis;
    /* Where an item has other axes than `channel`, all of them; but the last one's length is `channels`. */
    struct input_axis axes[MOST_ITEM_AXES];
    int axis_count;
    char *item; /* such axes as the daemon takes them, or NULL */
    int64_t records;
    int64_t record_bytes; /* -1 if not known */
    struct sigmf_meta sigmf;

    const struct source *source;
    void *state;         /* the source's */
    int64_t granule;     /* the source reads whole multiples of this many bytes */
    int64_t data_offset; /* of the first sample, before any of SigMF's headers */

    /* Once measured. Where items fill no whole bytes, the next two count packs of them; see gpudsp.h. */
    int64_t item_bytes;
    int64_t length; /* of a record, or -1 */
    int pack_items;
    int64_t first, position, end; /* bytes of samples, through all records: what is to be read */
};

/* Opens input `index` of the options, which may have no path. The first has `main_path`, which may be NULL
 * too. A path may be "-". Close it in any case, and don't move it. */
int input_open(struct input *input, const struct side_options *options, int index, const char *main_path,
               struct error *error);
void input_close(struct input *input);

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

/* Returns the bytes read, 0 at the end, or an error. */
int64_t input_read(struct input *input, char *to, int64_t bytes, struct error *error);

/* The bytes at the end of the input that make no whole item. */
int64_t input_stray_bytes(const struct input *input);

/* Whether it is a file that is longer now than when it was opened. */
bool input_has_grown(const struct input *input);
