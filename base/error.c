#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The bytes of the character of UTF-8 that starts with this one; 0 if none does. */
static int character_bytes(unsigned char first)
{
    return first < 0x80 ? 1 : first < 0xc2 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : first < 0xf5 ? 4 : 0;
}

void error_flatten(char *text)
{
    char *to = text;
    while (*text) {
        unsigned char first = (unsigned char)*text;
        int bytes = 1;
        while (bytes < character_bytes(first) && (text[bytes] & 0xc0) == 0x80)
            bytes++;
        if (bytes != character_bytes(first))
            *to++ = '?';
        else if (first < ' ' || first == 0x7f)
            *to++ = ' ';
        else
            to = (char *)memmove(to, text, (size_t)bytes) + bytes;
        text += bytes;
    }
    *to = '\0';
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
