#include "daemon/supervisor/log.h"

#include <stdarg.h>
#include <stdio.h>

static struct log_config current = {.level = LOG_INFO};

void log_configure(struct log_config config)
{
    current = config;
    if (config.to_syslog)
        openlog("gpudspd", LOG_PID, LOG_DAEMON);
}

void log_line(int level, const char *format, ...)
{
    if (level > current.level)
        return;
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    error_flatten(line);
    if (current.to_syslog)
        syslog(level, "%s", line);
    else
        fprintf(stderr, "gpudspd: %s%s\n",
                level <= LOG_ERR       ? "error: "
                : level == LOG_WARNING ? "warning: "
                                       : "",
                line);
}
