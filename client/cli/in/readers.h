/* The readers of files. Each fills in what its kind of file says, and may replace the contents.
 */
#pragma once

#include "client/cli/in/input.h"

/* What the options say, as far as a reader needs it. They are applied afterwards. */
struct asked {
    const char *format; /* may be NULL */
    double rate_hz;     /* may be 0 */
    const char *axes;   /* may be NULL */
    bool insists;       /* if not, the axes are passed over where the file has more or fewer */
    bool skips;         /* the file is raw samples after some bytes, whatever it is called */
};

/* The error of an instrument's reader whose file lacks its header. The input is then as it was. */
#define NO_HEADER (-ENOMSG)

struct reader {
    const char *what; /* for messages */
    /* Whether a file's first bytes, at least 16, are its header. NULL if only the name can tell. */
    bool (*is_at_start)(const char *start, int64_t bytes);
    int (*describe)(struct input *input, const struct asked *asked,
                    struct error *error); /* once it is open */
};

extern const struct reader npy_reader, wav_reader, w64_reader, flac_reader, sigmf_archive_reader,
    sdriq_reader, dada_reader, vdif_reader, guppi_reader;

/* Opens `path`, and has it described by the reader that its header or else its name calls for. */
int readers_open(struct input *input, const char *path, const struct asked *asked, struct error *error);

/* Refuses the first bytes of a pipe if they are a header. */
int readers_check_pipe(const char *start, int64_t bytes, struct error *error);

/* Opens `path` as the input's file, and makes all of its bytes the samples. */
int bytes_open(struct input *input, const char *path, struct error *error);

/* Leaves out the first bytes of raw samples. */
int bytes_skip(struct input *input, int64_t bytes, struct error *error);

/* For contents: reads all of these bytes of a file; and frees a state that is one allocation. */
int64_t bytes_read_at(struct input *input, char *to, int64_t bytes, int64_t offset, struct error *error);
void bytes_free_state(struct input *input);

/* `path` is either file of the pair, or their common start. */
int sigmf_open_pair(struct input *input, const char *path, struct error *error);

/* Takes the description from input->sigmf, for a dataset of input->record_bytes. */
int sigmf_adopt(struct input *input, struct error *error);

/* Gives the input the axes that gpudsp saved in its SigMF metadata. */
int sigmf_take_saved_axes(struct input *input, struct error *error);

/* For a recording whose saved axes are not asked for. */
void sigmf_warn_of_lost_frequencies(const struct input *input);
