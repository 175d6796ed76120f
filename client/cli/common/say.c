#include "client/cli/common/say.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/quantity.h"

#define REDRAW_NS (200 * MILLISECOND_NS)
#define ERASE_LINE "\r\033[K"
#define BAR "=============================="

static bool bar_is_shown;
static int64_t drawn_ns;

void say_no_progress(void)
{
    if (bar_is_shown)
        fputs(ERASE_LINE, stderr);
    bar_is_shown = false;
}

void say(const char *format, ...)
{
    char text[4 * ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    error_flatten(text);
    say_no_progress();
    fprintf(stderr, "gpudsp: %s\n", text);
}

static struct quantity_text duration_text(double seconds)
{
    struct quantity_text result;
    int whole = (int)fmin(seconds, 1e8);
    snprintf(result.text, sizeof result.text, "%d:%02d:%02d", whole / 3600, whole / 60 % 60, whole % 60);
    return result;
}

void say_progress(double done, int64_t bytes, int64_t elapsed_ns)
{
    struct winsize terminal;
    if (elapsed_ns - drawn_ns < REDRAW_NS)
        return;
    drawn_ns = elapsed_ns;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) < 0)
        return;
    char line[192];
    double seconds = (double)elapsed_ns / SECOND_NS, rate = (double)bytes / seconds / 1e6;
    int width = (int)sizeof BAR - 1;
    if (done > 0)
        snprintf(line, sizeof line, "%3.0f%% [%-*.*s] %.1f MB/s, %s left", floor(100 * done), width,
                 (int)(done * width), BAR, rate, duration_text(ceil(seconds * (1 - done) / done)).text);
    else
        snprintf(line, sizeof line, "%s in %s, %.1f MB/s", quantity_bytes_text(bytes).text,
                 duration_text(seconds).text, rate);
    fprintf(stderr, ERASE_LINE "%.*s", terminal.ws_col ? terminal.ws_col - 1 : (int)sizeof line, line);
    bar_is_shown = true;
}
