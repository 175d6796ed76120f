/* Keeps a run from writing over what it reads, or to one file twice. */
#pragma once

#include "client/cli/out/slices.h"
#include "client/cli/transfer/ports.h"

/* Files that no output may replace, other than the run's own inputs. */
struct kept_files {
    struct place *places;
    size_t count;
};

/* Notes those of the inputs' `paths` that exist. Release them in any case. */
int clash_keep(struct kept_files *kept, char *const *paths, int count, struct error *error);
void clash_release(struct kept_files *kept);

/* Refuses an output at `path` that would replace something that is read. `kept` may be NULL. */
int clash_refuse_path(const char *path, enum file_kind kind, const struct ports *ports,
                      const struct chain *chain, const struct kept_files *kept, struct error *error);

/* There are `slices` for each output. `kept` may be NULL. */
int clash_refuse(const struct ports *ports, const struct slices *slices, const struct chain *chain,
                 const struct kept_files *kept, struct error *error);
