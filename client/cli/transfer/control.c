#include "client/cli/transfer/control.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/common/say.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* It is open for writing too, so that it never ends when one writer has gone and the next has not come. */
int control_open(const char *path, struct control **result, struct error *error)
{
    struct stat file;
    struct control *control = *result = calloc(1, sizeof *control);
    if (!control)
        return error_out_of_memory(error);
    control->path = path;
    control->fd = -1;
    control->is_own = mkfifo(path, 0600) == 0;
    if (!control->is_own && errno != EEXIST)
        return error_from_errno(error, "--control: cannot make the FIFO %s", path);
    if (stat(path, &file) == 0 && !S_ISFIFO(file.st_mode))
        return error_set(error, -EINVAL, "--control: %s is not a FIFO; name one, or a path that is free",
                         path);
    control->fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return control->fd < 0 ? error_from_errno(error, "--control: cannot open %s", path) : 0;
}

void control_close(struct control *control)
{
    if (!control)
        return;
    if (control->is_own)
        unlink(control->path);
    if (control->fd >= 0)
        close(control->fd);
    for (int i = 0; i < control->plan_count; i++)
        gpudsp_plan_destroy(control->plans[i]);
    free(control->plans);
    free(control);
}

/* ---- Switching ---- */

static void drop_old_plans(struct control *control, const struct controlled *run)
{
    int kept = 0;
    for (int i = 0; i < control->plan_count; i++) {
        bool is_used = false;
        for (int output = 0; output < run->ports->output_count; output++)
            is_used |= legs_use(&run->legs[output], gpudsp_plan_output(control->plans[i], output));
        if (is_used)
            control->plans[kept++] = control->plans[i];
        else
            gpudsp_plan_destroy(control->plans[i]);
    }
    control->plan_count = kept;
}

static int plan_line(const struct controlled *run, const char *line, gpudsp_plan **plan, struct error *why)
{
    const struct ports *ports = run->ports;
    struct gpudsp_output outputs[GPUDSP_MOST_PORTS];
    struct chain chain;
    for (int i = 0; i < ports->output_count; i++)
        outputs[i] =
            (struct gpudsp_output){sizeof *outputs, ports->outputs[i].name, ports->outputs[i].format};
    int status = chain_load(&chain, line, why);
    if (status >= 0 &&
        (status = ports_plan_again(ports, run->client, &chain, outputs, ports->output_count, plan)) < 0)
        error_format(why, status, "%s", gpudsp_error());
    chain_release(&chain);
    return status;
}

static int note_switch(const struct controlled *run, const gpudsp_plan *plan, const int64_t *indices,
                       struct error *error)
{
    if (!run->is_quiet)
        say("switched at item %" PRId64, indices[0]);
    ports_say_plan_warnings(plan);
    for (int i = 0; i < run->ports->output_count; i++) {
        enum file_kind kind = run->ports->outputs[i].type->kind;
        const char *chain =
            kind == FILE_SIGMF || kind == FILE_SIGMF_ARCHIVE ? gpudsp_plan_info(plan)->chain : NULL;
        if (legs_await_switch(&run->legs[i], indices[i], gpudsp_plan_output(plan, i), chain, error) < 0)
            return error->code;
    }
    return 0;
}

static int take_line(struct control *control, const struct controlled *run, const char *line,
                     struct error *error)
{
    struct error why = {0};
    int64_t indices[GPUDSP_MOST_PORTS];
    gpudsp_plan *plan = NULL;
    line += strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0 ? strlen(BYTE_ORDER_MARK) : 0;
    line += strspn(line, SPACE);
    if (!*line || *line == '#')
        return 0;
    drop_old_plans(control, run);
    gpudsp_plan **plans =
        reallocarray(control->plans, (size_t)control->plan_count + 1, sizeof(gpudsp_plan *));
    if (!plans)
        return error_out_of_memory(error);
    control->plans = plans;
    if (plan_line(run, line, &plan, &why) >= 0 && gpudsp_stream_switch(run->stream, plan, 0, indices) >= 0) {
        plans[control->plan_count++] = plan;
        return note_switch(run, plan, indices, error);
    }
    say_warning("%s: the chain stays as it was: %s", control->path, plan ? gpudsp_error() : why.text);
    gpudsp_plan_destroy(plan);
    return 0;
}

/* ---- Lines ---- */

static int end_line(struct control *control, const struct controlled *run, size_t length, struct error *error)
{
    bool was_too_long = control->is_too_long;
    control->is_too_long = false;
    while (length > 0 && control->line[length - 1] && strchr(SPACE, control->line[length - 1]))
        length--;
    control->line[length] = '\0';
    if (was_too_long)
        say_warning("%s: a line is past the limit of %d bytes; put long lists in @files", control->path,
                    MOST_CHAIN_BYTES);
    else if (strlen(control->line) < length)
        say_warning("%s: a line has a NUL byte, so it is no chain", control->path);
    else
        return take_line(control, run, control->line, error);
    return 0;
}

int control_step(struct control *control, const struct controlled *run, struct error *error)
{
    char *line = control->line;
    ssize_t got = read(control->fd, line + control->line_bytes, sizeof control->line - control->line_bytes);
    if (got <= 0)
        return 0;
    control->line_bytes += (size_t)got;
    for (const char *end; (end = memchr(line, '\n', control->line_bytes));) {
        if (end_line(control, run, (size_t)(end - line), error) < 0)
            return error->code;
        control->line_bytes -= (size_t)(end + 1 - line);
        memmove(line, end + 1, control->line_bytes);
    }
    if (control->line_bytes == sizeof control->line) {
        control->is_too_long = true;
        control->line_bytes = 0;
    }
    return 0;
}
