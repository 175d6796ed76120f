#include "syntax/arrays.h"

#include <string.h>

struct name_list {
    struct excerpt *names;
    int count, most;
    bool overflowed;
};

const char *formula_array_name(const char *at, struct excerpt *name)
{
    const char *close = at[1] == '"' || at[1] == '\'' ? strchr(at + 2, at[1]) : NULL;
    if (close) {
        *name = (struct excerpt){at + 2, (size_t)(close - at - 2)};
        return close + 1;
    }
    *name = (struct excerpt){at + 1, strspn(at + 1, NAME_LETTERS ".")};
    return name->start + name->length;
}

static void add(struct name_list *list, struct excerpt name)
{
    for (const struct excerpt *known = list->names; known < list->names + list->count; known++)
        if (known->length == name.length && memcmp(known->start, name.start, name.length) == 0)
            return;
    if (list->count == list->most)
        list->overflowed = true;
    else
        list->names[list->count++] = name;
}

static void add_from_clause(struct name_list *list, const struct clause *clause)
{
    for (int i = 0; i < clause->argument_count; i++) {
        const char *value = clause->arguments[i].value;
        if (value && *value == '@')
            add(list, (struct excerpt){value + 1, strlen(value + 1)});
    }
    for (const char *at = clause->formula; at && (at = strchr(at, '@'));) {
        struct excerpt name;
        at = formula_array_name(at, &name);
        if (name.length)
            add(list, name);
    }
}

int chain_list_arrays(const struct parsed_chain *chain, struct excerpt *names, int most, struct error *error)
{
    struct name_list list = {.names = names, .most = most};
    for (int i = 0; i < chain->clause_count; i++)
        add_from_clause(&list, &chain->clauses[i]);
    if (list.overflowed)
        return error_set(error, -E2BIG, "the chain is past the limit of %d arrays", most);
    return list.count;
}
