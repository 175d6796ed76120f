#include "client/cli/files/hints.h"

#include <regex.h>
#include <stdio.h>
#include <string.h>

#include "base/quantity.h"
#include "client/cli/common/utc.h"
#include "client/cli/files/names.h"

#define MOST_GROUPS 8
#define NUMBER "[0-9]+\\.?[0-9]*"
#define HIGHEST_TONE_HZ 20e3

/* The text of each group of a regular expression. */
struct match {
    char groups[MOST_GROUPS][40];
};

/* It is compiled when it is first used, and kept for the next of many files. */
struct pattern {
    const char *text;
    regex_t compiled;
    bool is_compiled;
};

static bool find(struct pattern *pattern, const char *name, struct match *match)
{
    regmatch_t spans[MOST_GROUPS];
    if (!pattern->is_compiled)
        pattern->is_compiled = regcomp(&pattern->compiled, pattern->text, REG_EXTENDED) == 0;
    bool found = pattern->is_compiled && regexec(&pattern->compiled, name, MOST_GROUPS, spans, 0) == 0;
    for (int i = 0; found && i < MOST_GROUPS; i++)
        snprintf(match->groups[i], sizeof match->groups[i], "%.*s", (int)(spans[i].rm_eo - spans[i].rm_so),
                 name + max64(0, spans[i].rm_so));
    return found;
}

static double hertz(const char *text)
{
    double hz;
    struct error ignored;
    return quantity_parse(text, "Hz", &hz, &ignored) == 0 ? hz : 0;
}

/* Of 20200131 and 123000. */
static int64_t time_of(const char *day, const char *clock)
{
    char text[32];
    snprintf(text, sizeof text, "%.4s-%.2s-%.2sT%.2s:%.2s:%.2s", day, day + 4, day + 6, clock, clock + 2,
             clock + 4);
    return utc_parse(text);
}

/* gqrx_20200131_123000_145000000_1800000_fc.raw */
static void read_gqrx(const char *name, struct hints *hints)
{
    static struct pattern pattern = {"gqrx_([0-9]{8})_([0-9]{6})_([0-9]+)_([0-9]+)_fc"};
    struct match match;
    if (!find(&pattern, name, &match))
        return;
    hints->utc_ns = time_of(match.groups[1], match.groups[2]);
    hints->center_hz = hertz(match.groups[3]);
    hints->rate_hz = hertz(match.groups[4]);
    if (name_ends_with(name, ".raw"))
        hints->format = "cf32";
}

/* g001_433.92M_250k.cu8 */
static void read_rtl_433(const char *name, struct hints *hints)
{
    static struct pattern pattern = {"_(" NUMBER "M)_(" NUMBER "k)([._]|$)"};
    struct match match;
    if (!find(&pattern, name, &match))
        return;
    hints->center_hz = hertz(match.groups[1]);
    hints->rate_hz = hertz(match.groups[2]);
}

/* SDRSharp_20200131_123000Z_7100000Hz_IQ.wav. A time with no Z is local, in a zone that is not known. These
 * programs name the audio that they demodulate in the same way, and people name test tones so too. */
static void read_sdr_sound(const char *name, struct hints *hints)
{
    static struct pattern stamp = {"(^|_)([0-9]{8})[_T]([0-9]{6})Z"}, audio = {"^audio_|_AF[._]"},
                          center = {"_(" NUMBER "k?Hz)[._]"};
    struct match match;
    if (find(&stamp, name, &match))
        hints->utc_ns = time_of(match.groups[2], match.groups[3]);
    if (!find(&audio, name, &match) && find(&center, name, &match) &&
        hertz(match.groups[1]) > HIGHEST_TONE_HZ)
        hints->center_hz = hertz(match.groups[1]);
}

struct hints hints_from_name(const char *path)
{
    const struct file_type *type = name_file_type(path);
    const char *name = name_base(path);
    struct hints hints = {.format = type->format};
    read_rtl_433(name, &hints);
    read_gqrx(name, &hints);
    if (name_is_sound(type->kind))
        read_sdr_sound(name, &hints);
    return hints;
}
