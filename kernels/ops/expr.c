#include <stdlib.h>

#include "kernels/formula/tree.h"
#include "kernels/lowering/op.h"

static int lower_tree(struct lowering *lowering, struct tree *tree)
{
    const char *text = lowering->clause->formula;
    if (!text || !*text)
        return lowering_fail(lowering, "a formula is missing, as in 'expr sqrt(abs(x))'");
    if (tree_parse(tree, text, lowering->error) < 0 || tree_bind(tree, lowering) < 0 ||
        tree_emit(tree, lowering) < 0)
        return lowering->error->code;
    lowering->signal = tree->join.result;
    lowering->signal.unit = UNIT_UNKNOWN;
    if (tree->join.members->is_complex && !lowering_is_complex(lowering))
        signal_detect(&lowering->signal, UNIT_UNKNOWN);
    return 0;
}

static int expr_lower(struct lowering *lowering)
{
    struct tree *tree = malloc(sizeof *tree);
    int status = tree ? lower_tree(lowering, tree) : error_out_of_memory(lowering->error);
    free(tree);
    return status;
}

const struct op op_expr = {
    .name = "expr",
    .summary = "A formula of x, named signals, @arrays and coordinates, as in NumPy",
    .definition = "expr FORMULA, which runs to the next | or ; and is made of\n"
                  "      + - * / % ** < <= > >= == != and brackets\n"
                  "      abs sqrt exp log log10 sin cos tanh arctan2 angle real imag conj sign floor round\n"
                  "      minimum maximum clip where isnan\n"
                  "      x, any named signal, @array, n, t, an axis's name, pi, 1j and numbers such as 250k",
    .example = "expr where(abs(x) > 2, 0, x) * exp(-2j*pi*1k*t)",
    .lower = expr_lower,
};
