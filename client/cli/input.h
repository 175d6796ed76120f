/* Where samples come from: a raw file, a pipe or an .npy file. */
#pragma once

#include <sys/stat.h>

#include "client/cli/options.h"

enum input_axis {
    AXIS_RECORD,
    AXIS_TIME,
    AXIS_CHANNEL,
    INPUT_AXES,
};

struct input {
    const char *name;
    int fd; /* -1 if there is no file, only a description */
    struct stat file;
    bool is_pipe; /* or anything else that gives bytes as they come */

    const char *format; /* NULL if not known */
    int64_t channels;   /* 0 if not known */
    bool has_record_axis, has_channel_axis;
    int64_t records;
    int64_t record_bytes; /* -1 if not known */
    int64_t length;       /* the same in items, once measured */
    int64_t item_bytes;

    int64_t data_offset;
    int64_t read_bytes; /* so far */
    bool is_npy;
    char npy_format[16];
    /* An array whose axes are in another order than ours is mapped, and gathered by these. */
    char *mapping;
    int64_t element_bytes, shape[INPUT_AXES], strides[INPUT_AXES];
};

/* `path` may be "-", or NULL for none. Close it in any case. */
int input_open(struct input *input, const char *path, const struct options *options, struct error *error);
void input_close(struct input *input);

/* Sets `length`, which is -1 for a raw pipe. */
int input_measure(struct input *input, int64_t item_bytes, struct error *error);

/* Returns the bytes read, 0 at the end, or an error. A pipe gives what it has; a file, all that is asked. */
int64_t input_read(struct input *input, char *to, int64_t bytes, struct error *error);

/* The bytes at the end of a raw input that make no whole item. */
int64_t input_stray_bytes(const struct input *input);
