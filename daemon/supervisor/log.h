#pragma once

#include <syslog.h>

#include "daemon/config/config.h"

/* Until this is called, everything but debugging goes to stderr. */
void log_configure(struct log_config config);

/* One line, whatever the arguments hold. `level` is a syslog priority. */
void log_line(int level, const char *format, ...) PRINTF_LIKE(2, 3);
