#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_flatten(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            *text = ' ';
}

static void append(struct error *error, const char *format, va_list arguments)
{
    size_t used = strlen(error->text);
    vsnprintf(error->text + used, sizeof error->text - used, format, arguments);
    error_flatten(error->text + used);
}

void error_format(struct error *error, int code, const char *format, ...)
{
    va_list arguments;
    error->code = code;
    error->text[0] = '\0';
    va_start(arguments, format);
    append(error, format, arguments);
    va_end(arguments);
}

void error_append(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append(error, format, arguments);
    va_end(arguments);
}

void error_prefix(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    va_list arguments;
    error->text[0] = '\0';
    va_start(arguments, format);
    append(error, format, arguments);
    va_end(arguments);
    error_append(error, "%s", cause.text);
}

int error_from_errno(struct error *error, const char *format, ...)
{
    int number = errno > 0 ? errno : EIO;
    va_list arguments;
    error->text[0] = '\0';
    va_start(arguments, format);
    append(error, format, arguments);
    va_end(arguments);
    error_append(error, ": %s", strerror(number));
    error->code = -number;
    return -number;
}
