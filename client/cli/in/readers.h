/* For this folder's own use. Each reader fills in what its kind of file says, and may replace the source. */
#pragma once

#include "client/cli/in/input.h"

/* Opens `path` as the input's file, and makes all of its bytes the samples. */
int bytes_open(struct input *input, const char *path, struct error *error);

/* These describe a file that is open. `axes` may be NULL; unless `insists`, they are passed over if the file
 * has more or fewer. */
int npy_describe(struct input *input, const char *axes, bool insists, struct error *error);
int sound_describe(struct input *input, struct error *error);
int sigmf_describe_archive(struct input *input, struct error *error);

/* `path` is either file of the pair, or their common start. */
int sigmf_open_pair(struct input *input, const char *path, struct error *error);

/* Takes the description from input->sigmf, for a dataset of input->record_bytes. */
int sigmf_adopt(struct input *input, struct error *error);

/* Gives the input the axes that gpudsp saved in its SigMF metadata. */
int sigmf_take_saved_axes(struct input *input, struct error *error);

/* For a recording whose saved axes are not asked for. */
void sigmf_warn_of_lost_frequencies(const struct input *input);
