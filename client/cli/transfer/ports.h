/* A command's inputs, the signals that it is to write, and the plan between them. Functions return an exit
 * status. */
#pragma once

#include "client/cli/files/chain.h"
#include "client/cli/in/input.h"

struct wanted_output {
    const char *name; /* NULL for the chain's last statement */
    const char *path; /* NULL if nothing is written */
    const struct file_type *type;
    const char *format; /* NULL for floats */
    bool warns_of_name; /* its format is from an extension that the first release did not know */
};

struct ports {
    struct input inputs[GPUDSP_MOST_PORTS];
    int input_count;
    struct wanted_output outputs[GPUDSP_MOST_PORTS];
    int output_count;
    gpudsp_plan *plan;
};

/* Opens INPUT, which may be NULL, and those of --in. Close the ports in any case, and don't move them. */
int ports_open(struct ports *ports, const struct options *options, const char *main_path,
               struct error *error);
void ports_close(struct ports *ports);

/* Lists `last`, unless that is NULL, and the outputs of --out. Each gets its format here. */
int ports_list_outputs(struct ports *ports, const struct options *options, const struct wanted_output *last,
                       struct error *error);

/* It points into the input. */
struct gpudsp_input ports_describe_input(const struct input *input);

/* Plans the chain, and then works out each input's length. */
int ports_plan(struct ports *ports, gpudsp_client *client, const struct chain *chain, struct error *error);

/* Plans another chain for the same inputs, with what a configured chain supplied to the first. Returns as the
 * library does. */
int ports_plan_again(const struct ports *ports, gpudsp_client *client, const struct chain *chain,
                     const struct gpudsp_output *outputs, int output_count, gpudsp_plan **plan);

/* Lists and plans for a command that writes no OUTPUT, with the plan's warnings. */
int ports_plan_text(struct ports *ports, gpudsp_client *client, const struct options *options,
                    const char *text, struct error *error);

void ports_say_plan_warnings(const gpudsp_plan *plan);

/* A job over the whole of every input, with no regions yet, and room for its measures. Don't move it. */
struct ports_job {
    struct gpudsp_job job;
    struct gpudsp_job_port inputs[GPUDSP_MOST_PORTS], outputs[GPUDSP_MOST_PORTS];
    struct gpudsp_port_sizes input_sizes[GPUDSP_MOST_PORTS], output_sizes[GPUDSP_MOST_PORTS];
};

void ports_make_job(const struct ports *ports, struct ports_job *job);
int ports_measure(struct ports_job *job, struct error *error);
