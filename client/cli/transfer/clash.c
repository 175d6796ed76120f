#include "client/cli/transfer/clash.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "client/cli/out/output.h"

/* A file; or if there is none yet, its folder and its name there. */
struct place {
    dev_t device;
    ino_t inode;
    char name[NAME_MAX + 1];
    const char *path; /* as the user knows it */
    size_t order;
};

static int by_place(const void *a, const void *b)
{
    const struct place *first = a, *second = b;
    if (first->device != second->device)
        return first->device < second->device ? -1 : 1;
    if (first->inode != second->inode)
        return first->inode < second->inode ? -1 : 1;
    return strcmp(first->name, second->name);
}

static int by_place_and_order(const void *a, const void *b)
{
    int order = by_place(a, b);
    return order ? order : ((const struct place *)a)->order < ((const struct place *)b)->order ? -1 : 1;
}

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0;
}

static bool find(const char *path, struct stat *file)
{
    return (is_standard_output(path) ? fstat(STDOUT_FILENO, file) : stat(path, file)) == 0;
}

static int blame(const char *path, struct error *error)
{
    error_prefix(error, "%s: ", is_standard_output(path) ? "standard output" : path);
    return error->code;
}

/* ---- What is read ---- */

int clash_keep(struct kept_files *kept, char *const *paths, int count, struct error *error)
{
    *kept = (struct kept_files){calloc((size_t)count, sizeof *kept->places)};
    if (!kept->places)
        return error_out_of_memory(error);
    for (int i = 0; i < count; i++) {
        char meta[PATH_MAX]; /* of a recording that goes by its base name */
        struct stat file;
        name_in_pair(paths[i], SIGMF_META, meta);
        if (stat(paths[i], &file) == 0 || stat(meta, &file) == 0)
            kept->places[kept->count++] = (struct place){file.st_dev, file.st_ino};
    }
    qsort(kept->places, kept->count, sizeof *kept->places, by_place);
    return 0;
}

void clash_release(struct kept_files *kept)
{
    free(kept->places);
}

static int refuse_read_file(const char *path, const struct ports *ports, const struct chain *chain,
                            const struct kept_files *kept, struct error *error)
{
    struct stat old;
    if (!find(path, &old) || !S_ISREG(old.st_mode))
        return 0;
    for (const struct input *input = ports->inputs; input < ports->inputs + ports->input_count; input++)
        if (io_is_same_file(&old, &input->file) || io_is_same_file(&old, &input->sidecar))
            return error_set(error, -EINVAL, "it is the input too; choose another name");
    if (kept && bsearch(&(struct place){old.st_dev, old.st_ino}, kept->places, kept->count,
                        sizeof *kept->places, by_place))
        return error_set(error, -EINVAL, "it is another of the inputs; choose another folder");
    if (chain_uses_file(chain, &old))
        return error_set(error, -EINVAL, "it holds the chain's coefficients or text; choose another name");
    return 0;
}

int clash_refuse_path(const char *path, enum file_kind kind, const struct ports *ports,
                      const struct chain *chain, const struct kept_files *kept, struct error *error)
{
    char files[2][PATH_MAX];
    int count = output_list_files(path, kind, files);
    for (int file = 0; file < count; file++)
        if (refuse_read_file(files[file], ports, chain, kept, error) < 0)
            return blame(path, error);
    return 0;
}

/* ---- What is written ---- */

struct destinations {
    struct place *places;
    size_t count;
};

/* Any number of outputs may go to /dev/null. One in a folder that is not there is refused when it is opened.
 */
static void add_destination(struct destinations *all, const char *file, const char *path)
{
    struct place *place = &all->places[all->count];
    struct stat found, standard;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", file);
    *place = (struct place){.path = path, .order = all->count};
    if (!find(file, &found)) {
        if (stat(dirname(folder), &found) < 0)
            return;
        snprintf(place->name, sizeof place->name, "%s", name_base(file));
    } else if (S_ISCHR(found.st_mode) && !is_standard_output(file) &&
               !(isatty(STDOUT_FILENO) && find("-", &standard) && io_is_same_file(&found, &standard))) {
        return;
    }
    place->device = found.st_dev;
    place->inode = found.st_ino;
    all->count++;
}

static int refuse_repeats(struct destinations *all, struct error *error)
{
    qsort(all->places, all->count, sizeof *all->places, by_place_and_order);
    for (size_t i = 1; i < all->count; i++) {
        if (by_place(&all->places[i - 1], &all->places[i]) != 0)
            continue;
        error_format(error, -EINVAL, "two outputs would go there; choose another name for one");
        return blame(all->places[i].path, error);
    }
    return 0;
}

static int refuse_all(const struct ports *ports, const struct slices *slices, const struct chain *chain,
                      const struct kept_files *kept, struct destinations *all, struct error *error)
{
    for (int i = 0; i < ports->output_count; i++) {
        for (int64_t index = 0; index < max64(1, slices[i].count); index++) {
            const char *path = slices[i].count ? slices[i].paths[index] : ports->outputs[i].path;
            char files[2][PATH_MAX];
            if (clash_refuse_path(path, ports->outputs[i].type->kind, ports, chain, kept, error) < 0)
                return error->code;
            output_list_files(path, ports->outputs[i].type->kind, files);
            add_destination(all, files[0], path);
        }
    }
    return refuse_repeats(all, error);
}

int clash_refuse(const struct ports *ports, const struct slices *slices, const struct chain *chain,
                 const struct kept_files *kept, struct error *error)
{
    size_t count = GPUDSP_MOST_PORTS;
    for (int i = 0; i < ports->output_count; i++)
        count += (size_t)slices[i].count;
    struct destinations all = {calloc(count, sizeof *all.places)};
    int status =
        all.places ? refuse_all(ports, slices, chain, kept, &all, error) : error_out_of_memory(error);
    free(all.places);
    return status;
}
