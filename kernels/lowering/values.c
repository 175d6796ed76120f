/* An operator's arguments that are many numbers: lists, ranges and named arrays. */
#include <complex.h>
#include <float.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/quantity.h"
#include "kernels/lowering/lowering.h"

#define LONGEST_NUMBER 128

static int allocate(struct lowering *lowering, int64_t count, int64_t most, struct coefficients *values)
{
    if (count == 0)
        return lowering_fail(lowering, "there are no values");
    if (count > most)
        return error_set(lowering->error, -E2BIG, "%" PRId64 " values are past the limit of %" PRId64, count,
                         most);
    return program_coefficients(&lowering->program, count, values);
}

/* Reads 1.5, 2j or 1e-3-2j from the `length` bytes at `text`. */
static int parse_complex(const char *text, size_t length, const char *unit, double complex *value,
                         struct error *error)
{
    char word[LONGEST_NUMBER];
    double re = 0, im = 0;
    if (length >= sizeof word)
        return error_set(error, -EINVAL, "'%.40s...' is too long for a number", text);
    snprintf(word, sizeof word, "%.*s", (int)length, text);
    if (length > 1 && strchr("ji", word[length - 1])) {
        size_t sign = length - 2;
        while (sign > 0 && (!strchr("+-", word[sign]) || strchr("eE", word[sign - 1])))
            sign--;
        word[length - 1] = '\0';
        if (quantity_parse(word + sign, "", &im, error) < 0)
            return -EINVAL;
        word[sign] = '\0';
    }
    if ((*word || length == 0) && quantity_parse(word, unit, &re, error) < 0)
        return -EINVAL;
    *value = re + im * I;
    return 0;
}

static int64_t count_fields(const char *text, char separator)
{
    int64_t count = 1;
    for (; *text; text++)
        count += *text == separator;
    return count;
}

static int parse_fields(const char *text, char separator, const char *unit, double complex *values,
                        struct error *error)
{
    for (;; values++) {
        const char *end = strchrnul(text, separator);
        if (parse_complex(text, (size_t)(end - text), unit, values, error) < 0)
            return -EINVAL;
        if (!*end)
            return 0;
        text = end + 1;
    }
}

static int from_list(struct lowering *lowering, const char *text, const char *unit, int64_t most,
                     struct coefficients *values)
{
    int status = allocate(lowering, count_fields(text, ','), most, values);
    return status < 0 ? status : parse_fields(text, ',', unit, values->values, lowering->error);
}

static int from_range(struct lowering *lowering, const char *text, const char *unit, int64_t most,
                      struct coefficients *values)
{
    double complex fields[3] = {0};
    if (count_fields(text, ':') != 3)
        return lowering_fail(lowering, "a range is start:stop:step");
    if (parse_fields(text, ':', unit, fields, lowering->error) < 0)
        return -EINVAL;
    double start = creal(fields[0]), step = creal(fields[2]), steps = (creal(fields[1]) - start) / step;
    if (cimag(fields[0]) != 0 || cimag(fields[1]) != 0 || cimag(fields[2]) != 0 || step == 0 || steps < 0)
        return lowering_fail(lowering, "the range never gets from its start to its stop");
    /* The stop is included, even where rounding leaves it a hair out of reach. */
    int status = allocate(lowering, (int64_t)fmin(steps * (1 + 1e-12), 1e18) + 1, most, values);
    for (int64_t i = 0; status == 0 && i < values->count; i++)
        values->values[i] = start + (double)i * step;
    return status;
}

int lowering_named_array(struct lowering *lowering, struct excerpt name, int64_t most,
                         struct coefficients *values, struct shape *shape)
{
    const struct plan_request *request = lowering->request;
    const struct named_array *array = NULL;
    for (int i = 0; i < request->array_count; i++)
        if (strncmp(request->arrays[i].name, name.start, name.length) == 0 &&
            !request->arrays[i].name[name.length])
            array = &request->arrays[i];
    if (!array)
        return lowering_fail(lowering, "no array called '%.*s' came with the chain",
                             (int)min64((int64_t)name.length, 80), name.start);

    int64_t count = 1;
    for (shape->rank = 0; shape->rank < array->rank; shape->rank++)
        count = multiply_saturating(count, shape->lengths[shape->rank] = array->shape[shape->rank]);
    int status = allocate(lowering, count, most, values);
    size_t bytes = array->is_complex ? sizeof(double complex) : sizeof(double);
    for (int64_t i = 0; status == 0 && i < count; i++)
        memcpy(&values->values[i], (const char *)array->values + (size_t)i * bytes, bytes);
    values->is_complex = array->is_complex;
    return status;
}

static int check_range(struct lowering *lowering, struct coefficients *values)
{
    for (int64_t i = 0; i < values->count; i++) {
        double re = creal(values->values[i]), im = cimag(values->values[i]);
        if (!(fabs(re) <= FLT_MAX && fabs(im) <= FLT_MAX))
            return lowering_fail(lowering, "value %" PRId64 " is not a finite float32", i + 1);
        values->is_complex |= im != 0;
    }
    return 0;
}

int arg_array(struct lowering *lowering, const char *key, const char *unit, int64_t most,
              struct coefficients *values, struct shape *shape)
{
    const char *text;
    *shape = (struct shape){0};
    if (arg_text(lowering, key, &text) < 0)
        return -EINVAL;
    int status = *text == '@' ? lowering_named_array(lowering, (struct excerpt){text + 1, strlen(text + 1)},
                                                     most, values, shape)
                 : strchr(text, ':') ? from_range(lowering, text, unit, most, values)
                                     : from_list(lowering, text, unit, most, values);
    if (status == -EINVAL && *text != '@' &&
        (strchr(text, '/') || strstr(text, ".npy") || strstr(text, ".txt")))
        error_append(lowering->error, "; a file is written @%.80s", text);
    status = status < 0 ? status : check_range(lowering, values);
    if (status < 0)
        error_prefix(lowering->error, "%s: ", key);
    else if (shape->rank == 0)
        *shape = (struct shape){1, {values->count}};
    return status;
}

int arg_values(struct lowering *lowering, const char *key, const char *unit, int64_t most,
               struct coefficients *values)
{
    struct shape shape;
    if (arg_array(lowering, key, unit, most, values, &shape) < 0)
        return lowering->error->code;
    for (int i = 0; i < shape.rank; i++)
        if (shape.lengths[i] == values->count)
            return 0;
    return lowering_fail(lowering, "%s is a table of several rows and columns; one of either is needed", key);
}
