#include "kernels/lowering/join.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/quantity.h"

/* ---- Rates ---- */

static struct quantity_text rate_text(const struct signal *signal)
{
    struct quantity_text result;
    if (signal_has_rate(signal))
        return quantity_text(ratio_to_double(signal->rate), "Hz");
    snprintf(result.text, sizeof result.text,
             signal->is_per_record ? "%.6g a record" : "%.6g times the input's",
             ratio_to_double(signal->pace));
    return result;
}

static int check_rates(struct lowering *lowering, const char *first_name, const struct signal *first,
                       const struct named_signal *named)
{
    const struct signal *second = &named->signal;
    if (signal_has_same_rate(first, second))
        return 0;
    if (first->is_per_record != second->is_per_record)
        return lowering_fail(
            lowering,
            "'%s' is a sum of the whole record, which '%s' could only meet in a second pass; for "
            "a level that follows the signal, use 'moving size=N'",
            first->is_per_record ? first_name : named->name, first->is_per_record ? named->name : first_name);
    if (signal_has_rate(first) != signal_has_rate(second))
        return lowering_fail(lowering, "the rate of '%s' is known, but not that of '%s'; give both (--rate)",
                             signal_has_rate(first) ? first_name : named->name,
                             signal_has_rate(first) ? named->name : first_name);
    if (first->pace.numerator == 0 || second->pace.numerator == 0)
        return lowering_fail(lowering, "the rates of '%s' and '%s' can no longer be kept exact", first_name,
                             named->name);
    return lowering_fail(lowering, "the rates do not match: '%s' is at %s, but '%s' at %s", first_name,
                         rate_text(first).text, named->name, rate_text(second).text);
}

/* ---- Axes ---- */

static int refuse_repeated_axes(struct lowering *lowering, const char *name, const struct signal *signal)
{
    for (int i = 0; i < signal->rank; i++)
        if (signal_axis_named(signal, signal->axes[i].label.name) != i)
            return lowering_fail(
                lowering,
                "'%s' has two axes called '%s', so it cannot be joined by their names; rename "
                "one with name= or 'label'",
                name, signal->axes[i].label.name);
    return 0;
}

/* An index at which two axes of one length have different coordinates, or -1. Two that follow rules can only
 * start to differ at their ends, or where one wraps. */
static int64_t find_difference(const struct listing *listing, const struct axis *a, const struct axis *b)
{
    int64_t first, wraps[2];
    axis_numbering(a, &first, &wraps[0]);
    axis_numbering(b, &first, &wraps[1]);
    const int64_t corners[] = {0, 1, wraps[0] - 1, wraps[0], wraps[1] - 1, wraps[1], a->length - 1};
    bool is_listed = a->label.is_listed || b->label.is_listed;
    for (int64_t i = 0; i < (is_listed ? a->length : (int64_t)ARRAY_LENGTH(corners)); i++) {
        int64_t index = is_listed ? i : min64(corners[i], a->length - 1);
        double ours = listing_coordinate(listing, a, index), theirs = listing_coordinate(listing, b, index);
        if (fabs(ours - theirs) > 1e-12 * fmax(fabs(ours), fabs(theirs)))
            return index;
    }
    return -1;
}

static int check_axes(struct lowering *lowering, const struct axis *ours, const struct axis *theirs,
                      const char *name)
{
    if (ours->length != theirs->length)
        return lowering_fail(lowering,
                             "the axis '%s' has %" PRId64 " values in '%s', but %" PRId64 " before it",
                             ours->label.name, theirs->length, name, ours->length);
    if (ours->label.unit != theirs->label.unit)
        return lowering_fail(
            lowering, "the axis '%s' has other coordinates in '%s': they are in '%s', not '%s'",
            ours->label.name, name, axis_unit_name(theirs->label.unit), axis_unit_name(ours->label.unit));
    int64_t index = find_difference(lowering->listing, ours, theirs);
    if (index < 0)
        return 0;
    return lowering_fail(
        lowering, "the axis '%s' has other coordinates in '%s': index %" PRId64 " is at %.9g, not %.9g",
        ours->label.name, name, index, listing_coordinate(lowering->listing, theirs, index),
        listing_coordinate(lowering->listing, ours, index));
}

/* Two radios that are tuned apart may well be compared bin by bin, so that is only a warning. */
static void check_origins(struct lowering *lowering, const struct signal *result, int ours,
                          const struct named_signal *named, int theirs)
{
    double kept_hz = signal_axis_origin(result, ours), other_hz = signal_axis_origin(&named->signal, theirs);
    if (kept_hz != other_hz)
        lowering_warn(lowering, "the axis '%s' is centred on %.12g Hz in '%s', but the result keeps %.12g Hz",
                      result->axes[ours].label.name, other_hz, named->name, kept_hz);
}

static int add_axes(struct lowering *lowering, struct signal *result, const struct named_signal *named)
{
    for (int i = 0; i < named->signal.rank; i++) {
        const struct axis *axis = &named->signal.axes[i];
        int known = signal_axis_named(result, axis->label.name);
        if (known >= 0) {
            if (check_axes(lowering, &result->axes[known], axis, named->name) < 0)
                return -EINVAL;
            check_origins(lowering, result, known, named, i);
            continue;
        }
        if (axis_is_frequency(axis) && !signal_has_frequency_axis(result))
            result->center_hz = named->signal.center_hz;
        if (signal_add_axis(result, *axis, lowering->error) < 0)
            return -EINVAL;
    }
    if (signal_cells(result) > MOST_CELLS)
        return error_set(lowering->error, -E2BIG,
                         "an item of %" PRId64 " values is past the limit of %" PRId64, signal_cells(result),
                         MOST_CELLS);
    return 0;
}

/* ---- Members ---- */

int join_source(struct lowering *lowering, struct join *join, int stage)
{
    for (int i = 0; i < join->source_count; i++)
        if (join->sources[i] == stage)
            return i;
    if (join->source_count == MOST_SOURCES)
        return error_set(
            lowering->error, -E2BIG,
            "it is past the limit of %d signals and parts that depend on time alone; put such parts "
            "together in brackets",
            MOST_SOURCES);
    join->sources[join->source_count] = stage;
    return join->source_count++;
}

const struct joined *join_add(struct lowering *lowering, struct join *join, const struct named_signal *named)
{
    const struct signal *signal = &named->signal;
    const struct joined *first = join->members;
    for (const struct joined *member = first; member < first + join->count; member++)
        if (member->signal == signal)
            return member;
    if (join->count == MOST_SOURCES) {
        error_format(lowering->error, -E2BIG, "it is past the limit of %d signals", MOST_SOURCES);
        return NULL;
    }
    if (join->count == 0)
        join->result = *signal;
    else if (check_rates(lowering, first->name, first->signal, named) < 0 ||
             refuse_repeated_axes(lowering, first->name, first->signal) < 0 ||
             refuse_repeated_axes(lowering, named->name, signal) < 0 ||
             add_axes(lowering, &join->result, named) < 0)
        return NULL;
    join->result.searched_rank = 0;

    struct joined *member = &join->members[join->count];
    *member =
        (struct joined){.name = named->name,
                        .source = join_source(lowering, join, named->stage),
                        .is_complex = lowering->program.graph.stages[named->stage].out.format.is_complex,
                        .signal = signal};
    for (int i = 0; i < signal->rank; i++) {
        int axis = join->count == 0 ? i : signal_axis_named(&join->result, signal->axes[i].label.name);
        member->strides[axis] = (int)signal_stride(signal, i);
    }
    join->count++;
    return member->source < 0 ? NULL : member;
}

struct named_signal join_piped(const struct lowering *lowering)
{
    return (struct named_signal){"x", true, lowering->program.current, lowering->signal};
}

void join_read_source(struct instruction *instruction, const struct formula *formula, int source,
                      const int *strides)
{
    instruction->operand = OPERAND_SOURCE;
    instruction->index = (uint8_t)source;
    instruction->is_aligned = true;
    for (int axis = formula->rank - 1, stride = 1; axis >= 0; stride *= formula->lengths[axis--]) {
        instruction->strides[axis] = strides[axis];
        instruction->is_aligned &= strides[axis] == stride || formula->lengths[axis] == 1;
    }
}

struct formula join_formula(const struct join *join)
{
    struct formula formula = {.rank = join->result.rank, .width = 1};
    for (int i = 0; i < formula.rank; i++)
        formula.lengths[i] = (int)join->result.axes[i].length;
    return formula;
}
