/* Questions that are answered with text. */
#pragma once

#include <stdio.h>

#include "daemon/supervisor/client.h"

request_handler query_handle;

/* As JSON. Returns false if out of memory. */
bool status_write(const struct daemon *daemon, FILE *out);

/* In Prometheus's text format. */
void metrics_write(const struct daemon *daemon, FILE *out);
