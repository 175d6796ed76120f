#include "client/cli/net/losses.h"

#include <inttypes.h>

#include "base/clock.h"
#include "client/cli/common/say.h"

#define FIRST_PACKET_NS (3 * SECOND_NS)
#define GATHER_NS SECOND_NS /* from a first trouble to the warning, so that one tells of a whole burst */
#define QUIET_NS (10 * SECOND_NS)

void losses_put_counts(const struct packet_counts *counts, FILE *text)
{
    const struct {
        int64_t count;
        const char *what;
    } rows[] = {{counts->late, "late"},
                {counts->reordered, "put in order"},
                {counts->duplicated, "duplicated"},
                {counts->malformed, "malformed"},
                {counts->foreign, "of other streams"},
                {counts->stray, "stray"},
                {counts->jumps, counts->jumps == 1 ? "jump" : "jumps"},
                {counts->overflows, counts->overflows == 1 ? "overflow" : "overflows"}};
    fprintf(text, "%" PRId64 " packet%s received, %" PRId64 " lost", counts->received,
            counts->received == 1 ? "" : "s", counts->lost);
    for (size_t i = 0; i < ARRAY_LENGTH(rows); i++)
        if (rows[i].count)
            fprintf(text, ", %" PRId64 " %s", rows[i].count, rows[i].what);
}

/* Packets that were put in order, came twice or are of other streams cost no samples. */
static int64_t count_troubles(const struct packet_counts *counts)
{
    return counts->lost + counts->late + counts->malformed + counts->stray + counts->jumps +
           counts->overflows;
}

static void put_consequences(const struct assembler *assembler, const struct input *input, FILE *text)
{
    const struct packet_counts *counts = &assembler->counts;
    if (assembler->lost_bytes && assembler->zeros.value == 0)
        fprintf(text, "; %" PRId64 " items were filled with zeros", input_lost_items(input));
    else if (assembler->lost_bytes)
        fprintf(text, "; %" PRId64 " items were filled with %g, since no level is 0", input_lost_items(input),
                assembler->zeros.value);
    if (counts->lost && assembler->parser.kind->is_unnumbered)
        fputs("; more may be lost, and later samples have moved up", text);
    if (counts->jumps)
        fputs("; samples go straight on after a jump, so later times are off", text);
    if (counts->overflows)
        fputs("; an overflow means that this host or the chain fell behind", text);
    if (counts->malformed)
        fprintf(text, "; of the last malformed one: %s", counts->flaw);
}

static void warn_of_counts(const struct assembler *assembler, const struct input *input, const char *when)
{
    char line[2 * ERROR_TEXT_BYTES] = "";
    FILE *text = fmemopen(line, sizeof line - 1, "w");
    if (!text)
        return;
    losses_put_counts(&assembler->counts, text);
    put_consequences(assembler, input, text);
    fclose(text);
    say_warning("%s%s: %s", input->name, when, line);
}

static bool is_retuned(const struct bulletin *bulletin, const struct assembler *assembler)
{
    return assembler->parser.retunings != bulletin->retunings;
}

static void warn_of_retuning(const struct assembler *assembler, const struct input *input)
{
    const struct parser *parser = &assembler->parser;
    say_warning("%s: its context has given a new centre %" PRId64
                " time%s, the last %.12g Hz, but frequencies still "
                "count from %.12g Hz",
                input->name, parser->retunings, parser->retunings == 1 ? "" : "s", parser->center_hz,
                input->center_hz);
}

void losses_start(struct bulletin *bulletin, const struct assembler *assembler, int64_t now_ns)
{
    bulletin->awaits_first_packet = assembler->counts.received == 0;
    bulletin->due_ns = bulletin->awaits_first_packet ? now_ns + FIRST_PACKET_NS : NO_DEADLINE;
}

void losses_watch(struct bulletin *bulletin, const struct assembler *assembler, const struct input *input,
                  int64_t now_ns)
{
    int64_t troubles = count_troubles(&assembler->counts);
    if (bulletin->awaits_first_packet) {
        if (assembler->counts.received == 0 && now_ns < bulletin->due_ns)
            return;
        if (assembler->counts.received == 0)
            say_warning("%s: still waiting: no packet has come", input->name);
        bulletin->awaits_first_packet = false;
        bulletin->due_ns = NO_DEADLINE;
    }
    if (bulletin->due_ns == NO_DEADLINE &&
        (troubles != bulletin->troubles || is_retuned(bulletin, assembler)))
        bulletin->due_ns = max64(now_ns + GATHER_NS, bulletin->quiet_until_ns);
    if (now_ns < bulletin->due_ns)
        return;
    if (troubles != bulletin->troubles)
        warn_of_counts(assembler, input, " so far");
    if (is_retuned(bulletin, assembler))
        warn_of_retuning(assembler, input);
    bulletin->retunings = assembler->parser.retunings;
    bulletin->troubles = troubles;
    bulletin->due_ns = NO_DEADLINE;
    bulletin->quiet_until_ns = now_ns + QUIET_NS;
}

void losses_warn(const struct bulletin *bulletin, const struct assembler *assembler,
                 const struct input *input)
{
    if (count_troubles(&assembler->counts) || assembler->counts.foreign)
        warn_of_counts(assembler, input, "");
    if (is_retuned(bulletin, assembler))
        warn_of_retuning(assembler, input);
}
