#include <stdio.h>

#include "kernels/lowering/join.h"
#include "kernels/lowering/op.h"

/* Joins the signals that `with` lists, after members[0]. Returns how many there are in all; 0 on an error. */
static int join_listed(struct lowering *lowering, struct join *join, const struct joined **members)
{
    const char *list;
    int count = 1;
    if (arg_text(lowering, "with", &list) < 0)
        return 0;
    for (const char *end = list; *end; list = end + 1) {
        char name[2 * SIGNAL_NAME_BYTES];
        end = strchrnul(list, ',');
        snprintf(name, sizeof name, "%.*s", (int)(end - list), list);
        if (count == MOST_SOURCES) {
            error_format(lowering->error, -E2BIG, "it is past the limit of %d signals", MOST_SOURCES);
            return 0;
        }
        const struct named_signal *named = names_require(lowering->names, name, lowering->error);
        if (!named || !(members[count++] = join_add(lowering, join, named)))
            return 0;
    }
    return count;
}

/* A formula that loads each signal in turn, and gives it as one value of the new axis. */
static int stack_lower(struct lowering *lowering)
{
    struct named_signal piped = join_piped(lowering);
    struct join join = {0};
    const struct joined *members[MOST_SOURCES] = {join_add(lowering, &join, &piped)};
    int count = members[0] ? join_listed(lowering, &join, members) : 0;
    if (count == 0)
        return lowering->error->code;

    struct instruction instructions[2 * MOST_SOURCES];
    struct formula formula = join_formula(&join);
    bool is_complex = false;
    formula.width = count;
    for (int i = 0; i < count; i++) {
        struct instruction *load = &instructions[formula.count++], *give = &instructions[formula.count++];
        *load = (struct instruction){.op = OP_LOAD, .complex_operand = members[i]->is_complex};
        join_read_source(load, &formula, members[i]->source, members[i]->strides);
        *give =
            (struct instruction){.op = OP_GIVE, .index = (uint8_t)i, .is_complex = members[i]->is_complex};
        is_complex |= members[i]->is_complex;
        if (members[i]->signal->unit != join.result.unit)
            join.result.unit = UNIT_UNKNOWN;
    }
    lowering->signal = join.result;
    if (lowering_add_axis(lowering, (struct axis){.label = {"channel", AXIS_INDEX, 1}, .length = count}) < 0)
        return -EINVAL;
    return formula_append(&lowering->program, formula, instructions, join.sources, join.source_count,
                          is_complex);
}

static const struct op_param stack_params[] = {
    {"with", "NAME[,NAME...]", NULL, "the signals to put after this one"},
    NAME_PARAM("channel"),
    {0},
};

const struct op op_stack = {
    .name = "stack",
    .summary = "Put this signal and named ones side by side, along a new last axis",
    .definition = "np.stack([x, *with], -1), as long as the shortest",
    .example = "conj | stack with=in",
    .params = stack_params,
    .lower = stack_lower,
};
