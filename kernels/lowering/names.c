#include "kernels/lowering/names.h"

#include "base/suggest.h"

static const struct named_signal *find_declared(const struct names *names, const char *name)
{
    for (int i = 0; i < names->count; i++)
        if (strcmp(names->signals[i].name, name) == 0)
            return &names->signals[i];
    return NULL;
}

static int check_name(const struct names *names, const char *name, struct error *error)
{
    static const char *const reserved[][2] = {{"x", "the signal piped into a formula"},
                                              {"n", "an item's index"},
                                              {"t", "an item's time"},
                                              {"pi", "a number"},
                                              {MAIN_INPUT, "the first input"}};
    if (!*name || name[strspn(name, NAME_LETTERS)] || strchr(DIGITS, *name) ||
        strlen(name) >= SIGNAL_NAME_BYTES)
        return error_set(
            error, -EINVAL,
            "'%.40s' cannot be a name; use up to %d letters, digits and underscores, with no digit "
            "first",
            name, SIGNAL_NAME_BYTES - 1);
    /* The very first name is that of the first input. */
    for (size_t i = 0; names->count > 0 && i < ARRAY_LENGTH(reserved); i++)
        if (strcmp(name, reserved[i][0]) == 0)
            return error_set(error, -EINVAL, "'%s' cannot be defined, since it is %s", name, reserved[i][1]);
    return find_declared(names, name) ? error_set(error, -EINVAL, "'%s' is defined twice", name) : 0;
}

struct named_signal *names_declare(struct names *names, const char *name, struct error *error)
{
    if (check_name(names, name, error) < 0)
        return NULL;
    assert(names->count < (int)ARRAY_LENGTH(names->signals));
    struct named_signal *named = &names->signals[names->count++];
    named->name = name;
    named->is_defined = false;
    return named;
}

const struct named_signal *names_find(const struct names *names, const char *name)
{
    const struct named_signal *named = find_declared(names, name);
    return named && named->is_defined ? named : NULL;
}

int names_refuse_early_use(const struct names *names, const char *name, struct error *error)
{
    const struct named_signal *named = find_declared(names, name);
    if (named && !named->is_defined)
        return error_set(error, -EINVAL, "'%s' is used before it is defined", name);
    return 0;
}

const struct named_signal *names_require(const struct names *names, const char *name, struct error *error)
{
    const struct named_signal *named = names_find(names, name);
    struct suggestion suggestion = {.typed = name};
    if (named || names_refuse_early_use(names, name, error) < 0)
        return named;
    for (int i = 0; i < names->count; i++)
        if (names->signals[i].is_defined)
            suggestion_offer(&suggestion, names->signals[i].name);
    error_format(error, -EINVAL, "no signal is called '%.40s'", name);
    suggestion_append(&suggestion, error);
    return NULL;
}
