#include "client/cli/transfer/ports.h"

#include <inttypes.h>
#include <string.h>

#include "client/cli/common/say.h"
#include "client/cli/common/session.h"
#include "client/cli/transfer/listen.h"
#include "client/cli/transfer/open_input.h"

#define usage_error(error, ...) (error_format(error, -EINVAL, __VA_ARGS__), EXIT_USAGE)

/* ---- Inputs ---- */

static int check_against_earlier(const struct ports *ports, const struct input *input, struct error *error)
{
    const struct input *first = ports->inputs;
    if (input->name && first->name && input->records != first->records)
        return usage_error(error, "%s has %" PRId64 " records, but %s has %" PRId64, input->name,
                           input->records, first->name, first->records);
    for (const struct input *other = first; other < input; other++)
        if (input->is_pipe && other->is_pipe && input->file.st_ino == other->file.st_ino &&
            S_ISFIFO(input->file.st_mode))
            return usage_error(error, "%s is given for two inputs, but can be read only once", input->name);
    return EXIT_SUCCESS;
}

/* Items that are given for every input are those of the first, so that inputs of other rates keep in step. */
static void keep_in_step(struct mark *mark, struct mark own, double first_rate_hz, double rate_hz)
{
    if (mark->unit == MARK_ITEMS && !own.unit && first_rate_hz > 0 && rate_hz > 0 && rate_hz != first_rate_hz)
        *mark = (struct mark){MARK_SECONDS, .seconds = (double)mark->items / first_rate_hz,
                              .is_from_end = mark->is_from_end};
}

int ports_open(struct ports *ports, const struct options *options, const char *main_path, struct error *error)
{
    ports->input_count = ports->output_count = 0;
    ports->plan = NULL;
    for (int i = 0; options->inputs.named_count > 1 && i < options->inputs.named_count; i++)
        if (listen_source_name(i == 0 ? main_path : options->inputs.named[i].path))
            return usage_error(error, "a chain that listens to a source can have no other input");
    if (listen_source_name(main_path))
        return listen_open(&ports->inputs[ports->input_count++], options, main_path, error);
    for (int i = 0; i < options->inputs.named_count; i++) {
        struct input *input = &ports->inputs[ports->input_count++];
        if (input_open(input, &options->inputs, i, main_path, error) < 0 ||
            check_against_earlier(ports, input, error))
            return EXIT_USAGE;
        const struct range *own = &options->inputs.named[i].range;
        keep_in_step(&input->range.start, own->start, ports->inputs->rate_hz, input->rate_hz);
        keep_in_step(&input->range.duration, own->duration, ports->inputs->rate_hz, input->rate_hz);
    }
    return EXIT_SUCCESS;
}

void ports_close(struct ports *ports)
{
    gpudsp_plan_destroy(ports->plan);
    for (int i = 0; i < ports->input_count; i++)
        input_close(&ports->inputs[i]);
}

/* ---- Outputs ---- */

/* With several outputs, --out-format with no name is for those whose kind of file leaves the format open. */
static int choose_format(const struct ports *ports, const struct options *options,
                         struct wanted_output *output, struct error *error)
{
    const struct file_type *type = output->type;
    bool is_open = !type->format && type->kind != FILE_CSV && type->kind != FILE_PNG;
    if (!output->format && (ports->output_count == 1 || is_open))
        output->format = options->outputs.plain.format;
    bool differs = output->format && type->format && !name_same_format(output->format, type->format);
    if (differs && !type->is_newer)
        return usage_error(error, "%s: its name says %s, but --out-format says %.20s", output->path,
                           type->format, output->format);
    if (differs)
        say_warning("the name of %s says %s, but it gets %.20s, as --out-format says", output->path,
                    type->format, output->format);
    output->warns_of_name =
        !output->format && type->is_newer && !options->out_ext && !name_same_parts(type->format, "cf32");
    if (!output->format)
        output->format = type->format;
    return EXIT_SUCCESS;
}

int ports_list_outputs(struct ports *ports, const struct options *options, const struct wanted_output *last,
                       struct error *error)
{
    const struct side_options *side = &options->outputs;
    char extension[32];
    snprintf(extension, sizeof extension, ".%s",
             options->out_ext ? options->out_ext + (*options->out_ext == '.') : "");
    if (last && side->named_count == GPUDSP_MOST_PORTS)
        return usage_error(error, "that is past the limit of %d outputs", GPUDSP_MOST_PORTS);
    if (last)
        ports->outputs[ports->output_count++] = *last;
    for (const struct port_options *named = side->named; named < side->named + side->named_count; named++) {
        const char *kind = named->path && strcmp(named->path, "-") != 0 ? named->path : extension;
        ports->outputs[ports->output_count++] =
            (struct wanted_output){named->name, named->path, name_file_type(kind), named->format};
    }
    for (int i = 0; i < ports->output_count; i++)
        if (choose_format(ports, options, &ports->outputs[i], error))
            return EXIT_USAGE;
    return EXIT_SUCCESS;
}

/* ---- The plan ---- */

struct gpudsp_input ports_describe_input(const struct input *input)
{
    return (struct gpudsp_input){.size = sizeof(struct gpudsp_input),
                                 .format = input->format,
                                 .rate = input->rate_hz,
                                 .center = input->center_hz + input->retuned_hz,
                                 .channels = input->item ? 0 : (int)min64(input->channels, INT_MAX),
                                 .channel_axis = !input->item && input->has_channel_axis,
                                 .unit = input->sigmf.unit,
                                 .item = input->item,
                                 .name = input->port,
                                 .levels = input->levels,
                                 .level_count = (size_t)input->level_count,
                                 .drop_first = input->drop_first,
                                 .drop_last = input->drop_last};
}

static void describe_inputs(const struct ports *ports, const struct chain *chain, struct gpudsp_input *inputs)
{
    assert(ports->input_count > 0);
    for (int i = 0; i < ports->input_count; i++)
        inputs[i] = ports_describe_input(&ports->inputs[i]);
    inputs->arrays = chain->arrays.list;
    inputs->array_count = chain->arrays.count;
}

static int create_plan(struct ports *ports, gpudsp_client *client, const struct chain *chain,
                       struct error *error)
{
    struct gpudsp_input inputs[GPUDSP_MOST_PORTS];
    struct gpudsp_output outputs[GPUDSP_MOST_PORTS];
    describe_inputs(ports, chain, inputs);
    for (int i = 0; i < ports->output_count; i++)
        outputs[i] =
            (struct gpudsp_output){sizeof *outputs, ports->outputs[i].name, ports->outputs[i].format};
    int status = gpudsp_plan_create_graph(client, chain->text, inputs, (size_t)ports->input_count, outputs,
                                          (size_t)ports->output_count, &ports->plan);
    return status < 0 ? session_fail(status, error) : EXIT_SUCCESS;
}

/* The first release, which had one output, wrote float32 under the extensions that it did not know. A signal
 * that cannot have the format of such a name still gets that. */
static int create_first_plan(struct ports *ports, gpudsp_client *client, const struct chain *chain,
                             struct error *error)
{
    struct wanted_output *only = ports->outputs;
    int status = create_plan(ports, client, chain, error);
    if (status && ports->output_count == 1 && only->type->is_newer && only->format == only->type->format) {
        only->format = NULL;
        if ((status = create_plan(ports, client, chain, error)) == EXIT_SUCCESS)
            say_warning("a name that ends in %s says %s, which this signal cannot be, so it gets %s",
                        only->type->extension, only->type->format,
                        gpudsp_plan_output(ports->plan, 0)->format);
    }
    for (const struct wanted_output *output = only; !status && output < only + ports->output_count; output++)
        if (output->warns_of_name && output->format)
            say_warning("%s gets %s, as its name says, where gpudsp once wrote float32; --out-format %s says "
                        "that this is meant",
                        output->path, output->format, output->format);
    return status;
}

/* A configured chain may supply the format and rate that a range needs. So the range is found after planning,
 * and if it changes what the plan must know, that is made again. */
int ports_plan(struct ports *ports, gpudsp_client *client, const struct chain *chain, struct error *error)
{
    bool has_changed = false;
    for (int i = 0; i < ports->input_count; i++)
        input_foresee_tuning(&ports->inputs[i]);
    int status = create_first_plan(ports, client, chain, error);
    for (int i = 0; status == EXIT_SUCCESS && i < ports->input_count; i++) {
        struct input *input = &ports->inputs[i];
        double foreseen_hz = input->retuned_hz;
        status =
            input_measure(input, gpudsp_plan_input(ports->plan, i), error) < 0 ? EXIT_USAGE : EXIT_SUCCESS;
        has_changed |= input->drop_first || input->drop_last || input->retuned_hz != foreseen_hz;
    }
    if (status || !has_changed)
        return status;
    gpudsp_plan_destroy(ports->plan);
    ports->plan = NULL;
    return create_plan(ports, client, chain, error);
}

int ports_plan_again(const struct ports *ports, gpudsp_client *client, const struct chain *chain,
                     const struct gpudsp_output *outputs, int output_count, gpudsp_plan **plan)
{
    struct gpudsp_input inputs[GPUDSP_MOST_PORTS];
    const struct gpudsp_port *planned = gpudsp_plan_input(ports->plan, 0);
    describe_inputs(ports, chain, inputs);
    inputs->format = planned->format;
    inputs->rate = inputs->rate > 0 ? inputs->rate : planned->rate;
    inputs->center = planned->center;
    if (!inputs->item)
        inputs->channels = (int)planned->item_samples;
    return gpudsp_plan_create_graph(client, chain->text, inputs, (size_t)ports->input_count, outputs,
                                    (size_t)output_count, plan);
}

int ports_plan_text(struct ports *ports, gpudsp_client *client, const struct options *options,
                    const char *text, struct error *error)
{
    struct chain chain;
    struct wanted_output last = {.type = name_file_type("")};
    int status =
        chain_load(&chain, text, error) < 0 ? EXIT_USAGE : ports_list_outputs(ports, options, &last, error);
    status = status ? status : ports_plan(ports, client, &chain, error);
    chain_release(&chain);
    if (status == EXIT_SUCCESS)
        ports_say_plan_warnings(ports->plan);
    return status;
}

void ports_say_plan_warnings(const gpudsp_plan *plan)
{
    for (const char *line = gpudsp_plan_info(plan)->warnings, *end; *line; line = end + (*end == '\n')) {
        end = strchrnul(line, '\n');
        say_warning("%.*s", (int)(end - line), line);
    }
}

/* ---- Jobs ---- */

void ports_make_job(const struct ports *ports, struct ports_job *job)
{
    job->job = (struct gpudsp_job){.size = sizeof job->job,
                                   .plan = ports->plan,
                                   .records = ports->inputs->records,
                                   .inputs = job->inputs,
                                   .outputs = job->outputs};
    for (int i = 0; i < ports->input_count; i++)
        job->inputs[i] =
            (struct gpudsp_job_port){.size = sizeof *job->inputs, .length = ports->inputs[i].length};
    for (int i = 0; i < ports->output_count; i++)
        job->outputs[i] = (struct gpudsp_job_port){.size = sizeof *job->outputs};
    job->input_sizes->size = job->output_sizes->size = sizeof *job->input_sizes;
}

int ports_measure(struct ports_job *job, struct error *error)
{
    int status = gpudsp_measure_ports(&job->job, job->input_sizes, job->output_sizes);
    return status < 0 ? session_fail(status, error) : EXIT_SUCCESS;
}
