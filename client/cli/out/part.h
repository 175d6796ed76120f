/* One of several processes, perhaps on as many hosts, that each write their range of one file.
 *
 * They meet in a folder beside the output, named after it and after a digest of the job, so that parts of
 * different jobs never mix. It holds the unfinished file and a marker for each part that is done. Whichever
 * part sees every marker finishes the file and gives it its name. */
#pragma once

#include "client/cli/files/draft.h"

struct part {
    /* For the caller to fill: */
    int64_t index, count;
    uint32_t digest;
    int64_t first_byte, bytes; /* of the samples */

    char folder[PATH_MAX + 32];
    int64_t done; /* how many parts are, once this one is */
    bool is_last; /* it falls to this one to finish the file */
};

/* Opens the shared file as `draft`, at this part's place. */
int part_join(struct part *part, const char *path, int header_bytes, struct draft *draft,
              struct error *error);

/* Puts this part's bytes on the disk, leaves its marker, and counts the others'. */
int part_mark_done(struct part *part, struct draft *draft, struct error *error);

/* Removes the folder, once the file has its name. */
void part_tidy(const struct part *part);
