#include "client/cli/clash.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "client/cli/out/output.h"

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0;
}

static bool find(const char *path, struct stat *file)
{
    return (is_standard_output(path) ? fstat(STDOUT_FILENO, file) : stat(path, file)) == 0;
}

static int refuse_read_file(const char *path, const struct ports *ports, const struct chain *chain,
                            struct error *error)
{
    struct stat old;
    if (!find(path, &old) || !S_ISREG(old.st_mode))
        return 0;
    for (const struct input *input = ports->inputs; input < ports->inputs + ports->input_count; input++)
        if (io_is_same_file(&old, &input->file) || io_is_same_file(&old, &input->sidecar))
            return error_set(error, -EINVAL, "it is the input too; choose another name");
    if (chain_uses_file(chain, &old))
        return error_set(error, -EINVAL, "it holds the chain's coefficients or text; choose another name");
    return 0;
}

static bool find_folder(const char *path, struct stat *folder)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    return stat(dirname(copy), folder) == 0;
}

/* Any number of outputs may go to /dev/null. */
static bool is_same_destination(const char *a, const char *b)
{
    struct stat first, second;
    if (find(a, &first) && find(b, &second))
        return io_is_same_file(&first, &second) && (!S_ISCHR(first.st_mode) || is_standard_output(a));
    return strcmp(name_base(a), name_base(b)) == 0 && find_folder(a, &first) && find_folder(b, &second) &&
           io_is_same_file(&first, &second);
}

static int refuse_for_output(const struct ports *ports, const struct chain *chain,
                             const struct wanted_output *output, struct error *error)
{
    char files[2][PATH_MAX], others[2][PATH_MAX];
    int count = output_list_files(output->path, output->type->kind, files);
    for (int i = 0; i < count; i++)
        if (refuse_read_file(files[i], ports, chain, error) < 0)
            return error->code;
    for (const struct wanted_output *other = ports->outputs; other < output; other++) {
        output_list_files(other->path, other->type->kind, others);
        if (is_same_destination(files[0], others[0]))
            return error_set(error, -EINVAL, "two outputs would go there; choose another name for one");
    }
    return 0;
}

int clash_refuse(const struct ports *ports, const struct chain *chain, struct error *error)
{
    for (const struct wanted_output *output = ports->outputs; output < ports->outputs + ports->output_count;
         output++) {
        if (refuse_for_output(ports, chain, output, error) < 0) {
            error_prefix(error, "%s: ", is_standard_output(output->path) ? "standard output" : output->path);
            return error->code;
        }
    }
    return 0;
}
