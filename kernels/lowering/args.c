/* An operator's arguments that are one word or one number. */
#include <inttypes.h>
#include <string.h>

#include "base/quantity.h"
#include "base/suggest.h"
#include "kernels/lowering/lowering.h"
#include "kernels/lowering/op.h"

const struct op_param *op_find_param(const struct op *op, const char *key)
{
    for (const struct op_param *param = op->params; param && param->name; param++)
        if (strcmp(param->name, key) == 0)
            return param;
    return NULL;
}

static const struct argument *find_argument(const struct clause *clause, const char *key)
{
    for (int i = 0; i < clause->argument_count; i++)
        if (strcmp(clause->arguments[i].key, key) == 0)
            return &clause->arguments[i];
    return NULL;
}

static int refuse_unknown(const struct op *op, const struct argument *argument, struct error *error)
{
    if (!op->params)
        return error_set(error, -EINVAL, "%s takes no parameters", op->name);
    if (!argument->value)
        return error_set(error, -EINVAL, "'%.40s' has no name; write key=value, as in %s=%.40s",
                         argument->key, op->params->name, argument->key);
    struct suggestion suggestion = {.typed = argument->key};
    for (const struct op_param *param = op->params; param->name; param++)
        suggestion_offer(&suggestion, param->name);
    error_format(error, -EINVAL, "unknown parameter '%.40s'", argument->key);
    return suggestion_append(&suggestion, error);
}

int args_check(const struct op *op, const struct clause *clause, struct error *error)
{
    for (int i = 0; i < clause->argument_count; i++) {
        const struct argument *argument = &clause->arguments[i];
        const struct op_param *param = op_find_param(op, argument->key);
        if (!param)
            return refuse_unknown(op, argument, error);
        if (!argument->value || !*argument->value)
            return error_set(error, -EINVAL, "%s has no value; write %s=%s", param->name, param->name,
                             param->form);
        if (find_argument(clause, argument->key) != argument)
            return error_set(error, -EINVAL, "%s is given twice", param->name);
    }
    return 0;
}

bool arg_given(const struct lowering *lowering, const char *key)
{
    return find_argument(lowering->clause, key) != NULL;
}

int arg_refuse_with(struct lowering *lowering, const char *key, const char *other)
{
    if (arg_given(lowering, key) && arg_given(lowering, other))
        return lowering_fail(lowering, "%s and %s cannot both be given", other, key);
    return 0;
}

int arg_text(struct lowering *lowering, const char *key, const char **value)
{
    const struct argument *argument = find_argument(lowering->clause, key);
    const struct op_param *param = op_find_param(lowering->op, key);
    *value = argument ? argument->value : param->otherwise;
    return *value ? 0 : lowering_fail(lowering, "%s=%s is missing (%s)", key, param->form, param->help);
}

static int blame(struct lowering *lowering, const char *key, int status)
{
    if (status < 0)
        error_prefix(lowering->error, "%s: ", key);
    return status;
}

int arg_choice(struct lowering *lowering, const char *key, const char *const *choices, int *index)
{
    const char *text;
    if (arg_text(lowering, key, &text) < 0)
        return -EINVAL;
    *index = suggest_choose(text, choices, "value", lowering->error);
    return blame(lowering, key, *index < 0 ? *index : 0);
}

int arg_flag(struct lowering *lowering, const char *key, bool *value)
{
    int index = 0;
    int status = arg_choice(lowering, key, (const char *const[]){"false", "true", NULL}, &index);
    *value = index == 1;
    return status;
}

int arg_number(struct lowering *lowering, const char *key, const char *unit, double *value)
{
    const char *text;
    if (arg_text(lowering, key, &text) < 0)
        return -EINVAL;
    return blame(lowering, key, quantity_parse(text, unit, value, lowering->error));
}

int arg_positive(struct lowering *lowering, const char *key, const char *unit, double *value)
{
    if (arg_number(lowering, key, unit, value) < 0)
        return -EINVAL;
    return *value > 0 ? 0 : lowering_fail(lowering, "%s must be above 0", key);
}

int arg_whole(struct lowering *lowering, const char *key, int64_t least, int64_t most, int64_t *value)
{
    const char *text;
    if (arg_text(lowering, key, &text) < 0)
        return -EINVAL;
    return blame(lowering, key, quantity_parse_whole(text, least, most, value, lowering->error));
}

int arg_count(struct lowering *lowering, const char *key, int64_t most, int64_t *value)
{
    return arg_whole(lowering, key, 1, most, value);
}

int arg_count_or(struct lowering *lowering, const char *key, int64_t most, int64_t otherwise, int64_t *value)
{
    *value = otherwise;
    return arg_given(lowering, key) ? arg_count(lowering, key, most, value) : 0;
}

/* The values of a list or range, from `text` on: the length of the first, and where the next is, or NULL. */
static size_t field_length(const char *text)
{
    return strcspn(text, ",:");
}

static const char *next_field(const char *text)
{
    const char *end = text + field_length(text);
    return *end ? end + 1 : NULL;
}

static bool field_has_unit(const char *text, const char *unit)
{
    size_t length = field_length(text), unit_length = strlen(unit);
    return length > unit_length && memcmp(text + length - unit_length, unit, unit_length) == 0;
}

bool arg_has_unit(const struct lowering *lowering, const char *key, const char *unit)
{
    const struct argument *argument = find_argument(lowering->clause, key);
    const char *text = argument ? argument->value : op_find_param(lowering->op, key)->otherwise;
    if (!text || !strchr("+-." DIGITS, *text))
        return false;
    for (const char *field = text; field; field = next_field(field))
        if (field_has_unit(field, unit))
            return true;
    return false;
}

int arg_need_unit(struct lowering *lowering, const char *key, const char *unit)
{
    const char *text;
    if (arg_text(lowering, key, &text) < 0)
        return -EINVAL;
    for (const char *field = text; field; field = next_field(field)) {
        size_t length = field_length(field);
        bool is_zero = length == 1 && *field == '0';
        if (!is_zero && !field_has_unit(field, unit))
            return lowering_fail(lowering,
                                 "%s: '%.*s' has no unit; write '%s' after every value, or after none", key,
                                 (int)min64((int64_t)length, 40), field, unit);
    }
    return 0;
}

int arg_span(struct lowering *lowering, const char *key, double items, int64_t least, int64_t most,
             int64_t *value)
{
    double seconds, rate_hz;
    if (!arg_has_unit(lowering, key, "s"))
        return arg_whole(lowering, key, least, most, value);
    if (arg_number(lowering, key, "s", &seconds) < 0 ||
        blame(lowering, key, lowering_rate(lowering, &rate_hz)) < 0)
        return -EINVAL;
    double count = round(seconds * rate_hz / items);
    if (count < (double)least || count > (double)most)
        return lowering_fail(
            lowering, "%s: %s is %.0f steps of %s, which is not from %" PRId64 " to %" PRId64, key,
            quantity_text(seconds, "s").text, count, quantity_text(items / rate_hz, "s").text, least, most);
    *value = (int64_t)count;
    return 0;
}

int arg_level(struct lowering *lowering, const char *key, bool is_power, double *value)
{
    bool in_db = arg_has_unit(lowering, key, "dB");
    if (arg_number(lowering, key, "dB", value) < 0)
        return -EINVAL;
    *value = in_db ? pow(10, *value / (is_power ? 10 : 20)) : *value;
    return 0;
}

bool arg_is_list(const struct lowering *lowering, const char *key)
{
    const struct argument *argument = find_argument(lowering->clause, key);
    return argument && strpbrk(argument->value, ",:@");
}

int arg_axis(struct lowering *lowering, const char *key, int *index)
{
    const struct argument *argument = find_argument(lowering->clause, key);
    *index = signal_find_axis(&lowering->signal, argument ? argument->value : NULL, lowering->error);
    return *index < 0 ? *index : 0;
}

static int find_listed_axes(struct lowering *lowering, const char *list, int most, int *indices, int *count)
{
    *count = 0;
    for (const char *end = list; *end; list = end + 1) {
        char name[2 * AXIS_NAME_BYTES];
        end = strchrnul(list, ',');
        snprintf(name, sizeof name, "%.*s", (int)(end - list), list);
        int index = signal_find_axis(&lowering->signal, name, lowering->error);
        if (index < 0)
            return index;
        for (int i = 0; i < *count; i++)
            if (indices[i] == index)
                return lowering_fail(lowering, "the axis '%s' is named twice", name);
        if (*count == most)
            return lowering_fail(lowering, "at most %d axes can be named", most);
        indices[(*count)++] = index;
    }
    return 0;
}

int arg_axes(struct lowering *lowering, const char *key, int most, int *indices, int *count)
{
    const struct argument *argument = find_argument(lowering->clause, key);
    if (argument)
        return find_listed_axes(lowering, argument->value, most, indices, count);
    int last = signal_find_axis(&lowering->signal, NULL, lowering->error);
    if (last < 0)
        return last;
    *count = (int)min64(*count, last + 1);
    for (int i = 0; i < *count; i++)
        indices[i] = last + 1 - *count + i;
    return 0;
}
