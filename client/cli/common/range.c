#include "client/cli/common/range.h"

#include <stdio.h>
#include <string.h>

#include "base/quantity.h"
#include "client/cli/common/utc.h"

#define MOST_ITEMS ((int64_t)1 << 53)

static bool parse_seconds(const char *text, double *seconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"s", 1}, {"min", 60}, {"h", 3600}};
    struct error ignored;
    for (size_t i = 0; i < ARRAY_LENGTH(units); i++) {
        char number[64];
        int length = (int)strlen(text) - (int)strlen(units[i].name);
        if (length <= 0 || length >= (int)sizeof number - 1 || strcmp(text + length, units[i].name) != 0)
            continue;
        snprintf(number, sizeof number, "%.*ss", length, text);
        bool is_number = quantity_parse(number, "s", seconds, &ignored) == 0;
        *seconds *= units[i].seconds;
        return is_number;
    }
    return false;
}

int range_parse_mark(const char *text, struct mark *mark, struct error *error)
{
    *mark = (struct mark){.utc_ns = utc_parse(text), .is_from_end = *text == '-'};
    const char *size = text + mark->is_from_end;
    if (mark->utc_ns)
        mark->unit = MARK_UTC;
    else if (parse_seconds(size, &mark->seconds) && mark->seconds >= 0)
        mark->unit = MARK_SECONDS;
    else if (quantity_parse_whole(size, 0, MOST_ITEMS, &mark->items, error) == 0)
        mark->unit = MARK_ITEMS;
    else
        return error_set(
            error, -EINVAL,
            "'%.40s' is not seconds, as 1.5s or 10min; whole items, as 4096 or 2M; or a time, as "
            "2026-01-31T12:30:00Z",
            text);
    return 0;
}
