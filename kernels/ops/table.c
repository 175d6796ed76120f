#include "kernels/ops/table.h"

#include "kernels/ops/synonyms.h"

/* In the order that `gpudsp ops` lists them. */
#define EVERY_OP(ROW)                                                                                        \
    ROW(op_shift)                                                                                            \
    ROW(op_tune)                                                                                             \
    ROW(op_fir)                                                                                              \
    ROW(op_iir)                                                                                              \
    ROW(op_resample)                                                                                         \
    ROW(op_decimate)                                                                                         \
    ROW(op_correlate)                                                                                        \
    ROW(op_hilbert)                                                                                          \
    ROW(op_delay)                                                                                            \
    ROW(op_delay_sum)                                                                                        \
    ROW(op_moving)                                                                                           \
    ROW(op_dc_block)                                                                                         \
    ROW(op_fm_demod)                                                                                         \
    ROW(op_am_demod)                                                                                         \
    ROW(op_ssb_demod)                                                                                        \
    ROW(op_fm_stereo)                                                                                        \
    ROW(op_deemphasis)                                                                                       \
    ROW(op_agc)                                                                                              \
    ROW(op_squelch)                                                                                          \
    ROW(op_frame)                                                                                            \
    ROW(op_fft)                                                                                              \
    ROW(op_ifft)                                                                                             \
    ROW(op_stft)                                                                                             \
    ROW(op_istft)                                                                                            \
    ROW(op_psd)                                                                                              \
    ROW(op_channelize)                                                                                       \
    ROW(op_xcorr)                                                                                            \
    ROW(op_integrate)                                                                                        \
    ROW(op_fold)                                                                                             \
    ROW(op_repeat)                                                                                           \
    ROW(op_select)                                                                                           \
    ROW(op_reduce)                                                                                           \
    ROW(op_mix)                                                                                              \
    ROW(op_mel)                                                                                              \
    ROW(op_covariance)                                                                                       \
    ROW(op_cfar)                                                                                             \
    ROW(op_peaks)                                                                                            \
    ROW(op_expr)                                                                                             \
    ROW(op_stack)                                                                                            \
    ROW(op_label)                                                                                            \
    ROW(op_magnitude)                                                                                        \
    ROW(op_power)                                                                                            \
    ROW(op_real)                                                                                             \
    ROW(op_imag)                                                                                             \
    ROW(op_angle)                                                                                            \
    ROW(op_conj)                                                                                             \
    ROW(op_gain)                                                                                             \
    ROW(op_db)

#define DECLARATION(row) extern const struct op row;
#define ADDRESS(row) &(row),
EVERY_OP(DECLARATION)
static const struct op *const ops[] = {EVERY_OP(ADDRESS) NULL};

const struct op *op_named(const char *name)
{
    const struct op *const *op = ops;
    while (*op && strcmp((*op)->name, name) != 0)
        op++;
    return *op;
}

const struct op *op_find(struct suggestion *suggestion, struct error *error)
{
    const struct op *found = op_named(suggestion->typed);
    if (found)
        return found;
    for (const struct op *const *op = ops; *op; op++)
        suggestion_offer(suggestion, (*op)->name);
    error_format(error, -EINVAL, "unknown operator '%.40s'", suggestion->typed);
    const char *ours = synonym_for(suggestion->typed);
    if (ours)
        error_append(error, "; use %s", ours);
    else
        suggestion_append(suggestion, error);
    return NULL;
}

static void describe(const struct op *op, FILE *out)
{
    fprintf(out, "%s: %s\n\n    %s\n\n", op->name, op->summary, op->definition);
    for (const struct op_param *param = op->params; param && param->name; param++) {
        int width = fprintf(out, "  %s=%s", param->name, param->form);
        fprintf(out, "%*s%s", (int)max64(28 - width, 2), "", param->help);
        if (param->otherwise)
            fprintf(out, " (default %s)", param->otherwise);
        fputs(param[1].name ? "\n" : "\n\n", out);
    }
    fprintf(out, "Example: %s\n", op->example);
}

int op_describe(const char *name, FILE *out, struct error *error)
{
    if (!*name) {
        for (const struct op *const *op = ops; *op; op++)
            fprintf(out, "%-12s%s\n", (*op)->name, (*op)->summary);
        return 0;
    }
    const struct op *op = op_find(&(struct suggestion){.typed = name}, error);
    if (op)
        describe(op, out);
    return op ? 0 : error->code;
}
