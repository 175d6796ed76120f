/* For this folder's own use: what a chain needs while it becomes a plan. Functions return 0 or an error. */
#pragma once

#include "kernels/lowering/lowering.h"
#include "kernels/plan/plan.h"

struct compiler {
    struct parsed_chain chain;
    struct names names;
    struct named_signal last; /* what the last statement gives */
    struct lowering lowering;
    struct plan *plan;
};

/* ports.c: unpacks and names each input, and in the end packs each output. */
int compiler_add_inputs(struct compiler *compiler);
int compiler_add_outputs(struct compiler *compiler);

/* ports.c: puts stages at the ports whose formats a map cannot convert. That comes after the passes, which so
 * decide alike for every format. */
int compiler_add_packing(struct compiler *compiler);

/* statements.c: lowers every statement, in order. */
int compiler_add_statements(struct compiler *compiler);
