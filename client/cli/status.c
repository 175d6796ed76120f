/* gpudsp status */
#include "client/cli/status.h"

#include "client/cli/common/session.h"

#include "base/quantity.h"

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void print_devices(const json_t *devices)
{
    size_t i;
    const json_t *device;
    printf("\n%-10s %-9s %8s %5s %8s %10s %8s  %s\n", "DEVICE", "STATE", "PID", "LOAD", "GB/s", "SHARDS",
           "RESTARTS", "NAME");
    json_array_foreach (devices, i, device) {
        printf("%-10s %-9s %8.0f %4.0f%% %8.2f %10.0f %8.0f  %s\n", status_text(device, "id"),
               status_text(device, "state"), number(device, "pid"), 100 * number(device, "load"),
               number(device, "bytes_per_second") / 1e9, number(device, "shards"), number(device, "restarts"),
               status_text(device, "name"));
        if (*status_text(device, "last_failure"))
            printf("%-10s last failure: %s\n", "", status_text(device, "last_failure"));
    }
}

static void print_clients(const json_t *connections)
{
    size_t i;
    const json_t *client;
    printf("\n%-10s %9s %8s  %s\n", "CLIENT PID", "UID", "JOBS", "SHARED");
    json_array_foreach (connections, i, client)
        printf("%-10.0f %9.0f %8.0f  %s\n", number(client, "pid"), number(client, "uid"),
               number(client, "jobs"), quantity_bytes_text((int64_t)number(client, "shared_bytes")).text);
}

/* In seconds, if the source has a rate. */
static struct quantity_text span_text(const json_t *source, const json_t *object, const char *items_key)
{
    double rate_hz = number(source, "rate"), items = number(object, items_key);
    char rounded[32];
    snprintf(rounded, sizeof rounded, "%.3g", rate_hz > 0 ? items / rate_hz : items);
    return quantity_text(strtod(rounded, NULL), rate_hz > 0 ? "s" : "items");
}

static void print_listeners(const json_t *source)
{
    size_t i;
    const json_t *listener;
    json_array_foreach (json_object_get(source, "listeners"), i, listener)
        printf("  listener %.0f: pid %.0f, uid %.0f, %s behind, %s lost in %.0f gaps\n",
               number(listener, "id"), number(listener, "pid"), number(listener, "uid"),
               span_text(source, listener, "lag_items").text, span_text(source, listener, "lost_items").text,
               number(listener, "gaps"));
}

void status_print_sources(const json_t *status)
{
    size_t i;
    const json_t *source;
    printf("%-12s %-8s %12s %14s %8s %7s %6s %9s %9s %9s\n", "SOURCE", "FORMAT", "RATE", "CENTER", "PID",
           "UID", "SHARED", "AGE", "KEEPS", "FILLED");
    json_array_foreach (json_object_get(status, "sources"), i, source) {
        printf("%-12s %-8s %12s %14s %8.0f %7.0f %6s %9s %9s %9s\n", status_text(source, "name"),
               status_text(source, "format"),
               number(source, "rate") > 0 ? quantity_text(number(source, "rate"), "Hz").text : "unknown",
               quantity_text(number(source, "center"), "Hz").text, number(source, "pid"),
               number(source, "uid"), json_is_true(json_object_get(source, "shared")) ? "yes" : "no",
               span_text(source, source, "items").text, span_text(source, source, "keep_items").text,
               span_text(source, source, "filled_items").text);
        print_listeners(source);
    }
}

static int print_table(gpudsp_client *client, struct error *error)
{
    json_t *status = NULL;
    int code = session_fetch_status(client, &status, error);
    if (code)
        return code;
    printf("gpudspd %s, up %.0f s%s: %.0f clients, %.0f jobs, %s shared\n", status_text(status, "version"),
           number(status, "uptime_seconds"),
           json_is_true(json_object_get(status, "draining")) ? ", stopping" : "", number(status, "clients"),
           number(status, "jobs"), quantity_bytes_text((int64_t)number(status, "shared_bytes")).text);
    if (*status_text(status, "notice"))
        printf("Notice: %s\n", status_text(status, "notice"));
    print_devices(json_object_get(status, "devices"));
    print_clients(json_object_get(status, "connections"));
    if (json_array_size(json_object_get(status, "sources")) > 0) {
        putchar('\n');
        status_print_sources(status);
    }
    json_decref(status);
    return EXIT_SUCCESS;
}

static int status_main(const struct options *options, struct error *error)
{
    gpudsp_client *client;
    if (options->json && options->prometheus) {
        error_format(error, -EINVAL, "choose one of --json and --prometheus");
        return EXIT_USAGE;
    }
    int status = session_connect(options, false, &client, error);
    if (status == EXIT_SUCCESS && (options->json || options->prometheus))
        status = session_print_answer(client, options->json ? "status" : "metrics", NULL, error);
    else if (status == EXIT_SUCCESS)
        status = print_table(client, error);
    gpudsp_close(client);
    return status;
}

const struct command command_status = {
    .name = "status",
    .synopsis = "",
    .summary = "Show the daemon's devices, clients and sources",
    .examples = "  gpudsp status --prometheus > /var/lib/prometheus/node-exporter/gpudsp.prom\n",
    .groups = OPTIONS_STATUS,
    .run = status_main,
};
