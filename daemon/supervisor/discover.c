#include "daemon/supervisor/discover.h"

#include <glob.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "base/io.h"
#include "base/quantity.h"

#define LIST_TIMEOUT_MS 60000
#define RESERVED_BYTES                                                                                       \
    (384 * MIB) /* that a worker takes beside its workspace: kernels, quick lanes and plans */
#define LOADER_FAILED 127
#define NVIDIA_VENDOR 0x10de
#define DISPLAY_CLASS 0x03

struct gpu_list {
    uv_process_t process;
    uv_pipe_t output;
    uv_timer_t timer;
    char text[16384];
    size_t bytes;
    bool exited, succeeded, lacks_library, output_ended;
};

static void stop_if_done(struct gpu_list *listing)
{
    if (listing->exited && listing->output_ended)
        uv_stop(listing->timer.loop);
}

static void on_exit_of_list(uv_process_t *process, int64_t status, int signal)
{
    struct gpu_list *listing = CONTAINER_OF(process, struct gpu_list, process);
    listing->exited = true;
    listing->succeeded = status == 0 && signal == 0;
    listing->lacks_library = status == LOADER_FAILED;
    stop_if_done(listing);
}

static void lend_room(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    struct gpu_list *listing = CONTAINER_OF(handle, struct gpu_list, output);
    *buffer =
        uv_buf_init(listing->text + listing->bytes, (unsigned)(sizeof listing->text - 1 - listing->bytes));
}

static void on_output(uv_stream_t *stream, ssize_t bytes, const uv_buf_t *buffer)
{
    (void)buffer;
    struct gpu_list *listing = CONTAINER_OF(stream, struct gpu_list, output);
    listing->bytes += bytes > 0 ? (size_t)bytes : 0;
    listing->output_ended = bytes < 0;
    if (listing->output_ended)
        uv_read_stop(stream);
    stop_if_done(listing);
}

static void on_timeout(uv_timer_t *timer)
{
    struct gpu_list *listing = CONTAINER_OF(timer, struct gpu_list, timer);
    if (!listing->exited)
        uv_process_kill(&listing->process, SIGKILL);
    snprintf(listing->text, sizeof listing->text, "the driver did not answer in time");
    listing->succeeded = false;
    uv_stop(timer->loop);
}

/* Leaves the program's output, or why it failed, in the listing's text. */
static void run_list(struct gpu_list *listing, char *program)
{
    uv_loop_t loop;
    if (uv_loop_init(&loop) < 0)
        return;
    uv_pipe_init(&loop, &listing->output, 0);
    uv_timer_init(&loop, &listing->timer);
    uv_stdio_container_t files[] = {
        {.flags = UV_IGNORE},
        {.flags = UV_CREATE_PIPE | UV_WRITABLE_PIPE, .data.stream = (uv_stream_t *)&listing->output},
        {.flags = UV_IGNORE}};
    uv_process_options_t options = {.exit_cb = on_exit_of_list,
                                    .file = program,
                                    .args = (char *[]){program, "--list", NULL},
                                    .stdio_count = ARRAY_LENGTH(files),
                                    .stdio = files};
    int status = uv_spawn(&loop, &listing->process, &options);
    if (status < 0) {
        snprintf(listing->text, sizeof listing->text, "%s",
                 status == UV_ENOENT ? "this gpudsp was built without the CUDA Toolkit"
                                     : uv_strerror(status));
    } else {
        uv_read_start((uv_stream_t *)&listing->output, lend_room, on_output);
        uv_timer_start(&listing->timer, on_timeout, LIST_TIMEOUT_MS, 0);
        uv_run(&loop, UV_RUN_DEFAULT);
    }
    if (listing->lacks_library)
        snprintf(listing->text, sizeof listing->text,
                 "a library that gpudsp-worker-cuda needs, such as cuFFT, is not installed");
    uv_close((uv_handle_t *)&listing->process, NULL);
    uv_close((uv_handle_t *)&listing->output, NULL);
    uv_close((uv_handle_t *)&listing->timer, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
}

static long read_pci_number(const char *device, const char *name)
{
    char path[PATH_MAX], text[32] = "";
    snprintf(path, sizeof path, "%s/%s", device, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    long number = fgets(text, sizeof text, file) ? strtol(text, NULL, 16) : 0;
    fclose(file);
    return number;
}

static bool gpu_is_installed(void)
{
    glob_t devices;
    bool found = access("/dev/nvidiactl", F_OK) == 0;
    if (glob("/sys/bus/pci/devices/*", 0, NULL, &devices) != 0)
        return found;
    for (size_t i = 0; i < devices.gl_pathc && !found; i++)
        found = read_pci_number(devices.gl_pathv[i], "vendor") == NVIDIA_VENDOR &&
                read_pci_number(devices.gl_pathv[i], "class") >> 16 == DISPLAY_CLASS;
    globfree(&devices);
    return found;
}

/* Adds the GPU of a line of the list, if it can be opened and has room for the least workspace. */
static void consider_gpu(char *line, int64_t least_bytes, struct discovery *found, struct error *unusable)
{
    const char *name = strsep(&line, "\t");
    strsep(&line, "\t");
    int64_t free_bytes = line ? strtoll(strsep(&line, "\t"), NULL, 10) : 0;
    const char *separator = *unusable->text ? "; " : "";
    if (line && *line) {
        error_append(unusable, "%s%s: %s", separator, name, line);
    } else if (free_bytes - RESERVED_BYTES < least_bytes) {
        error_append(unusable, "%s%s has only %s free", separator, name,
                     quantity_bytes_text(free_bytes).text);
    } else {
        snprintf(found->devices.names[found->devices.count++], DEVICE_NAME_BYTES, "%s", name);
        found->workspace_bytes = min64(found->workspace_bytes, free_bytes - RESERVED_BYTES);
    }
}

void discover_devices(const struct config *config, struct discovery *found, struct error *notice)
{
    char program[PATH_MAX] = "", *rest;
    struct gpu_list listing = {0};
    struct device_list *devices = &found->devices;
    struct error unusable = {0};
    io_path_beside_program(WORKER_FOLDER "gpudsp-worker-cuda", program);
    run_list(&listing, program);

    *found = (struct discovery){.workspace_bytes = config->workspace_bytes};
    char *line = strtok_r(listing.text, "\n", &rest);
    if (!listing.succeeded && gpu_is_installed())
        error_append(&unusable, "%s", line ? line : "gpudsp-worker-cuda --list failed");
    for (; listing.succeeded && line && devices->count < MOST_WORKERS; line = strtok_r(NULL, "\n", &rest))
        consider_gpu(line, config_least_workspace(config), found, &unusable);

    *notice = (struct error){0};
    if (*unusable.text)
        error_format(notice, -ENODEV, "%san NVIDIA GPU is installed but cannot be used (%s)",
                     devices->count ? "" : "running on the CPU: ", unusable.text);
    if (found->workspace_bytes < config->workspace_bytes)
        error_append(notice, "%sthe workspace is cut to %s, since a GPU has no more free",
                     *notice->text ? "; " : "", quantity_bytes_text(found->workspace_bytes).text);
    if (devices->count)
        return;
    cpu_set_t cores;
    devices->count = sched_getaffinity(0, sizeof cores, &cores) == 0
                         ? (int)min64(CPU_COUNT(&cores), MOST_WORKERS)
                         : MOST_WORKERS;
    for (int i = 0; i < devices->count; i++)
        snprintf(devices->names[i], DEVICE_NAME_BYTES, "cpu");
}
