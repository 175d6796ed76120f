#include "client/cli/probe.h"

#include <inttypes.h>
#include <limits.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "client/cli/common/session.h"

#define MOST_GPUS 64
#define CUDA_PREFIX "cuda:"

int probe_start(struct probe *probe, const json_t *devices, struct error *error)
{
    char program[PATH_MAX], *arguments[MOST_GPUS + 2] = {program};
    int count = 0, pair[2];
    *probe = (struct probe){0};
    for (size_t i = 0; i < json_array_size(devices) && count < MOST_GPUS; i++) {
        const char *id = status_text(json_array_get(devices, i), "id");
        if (strncmp(id, CUDA_PREFIX, strlen(CUDA_PREFIX)) == 0)
            arguments[++count] = (char *)id + strlen(CUDA_PREFIX);
    }
    if (count == 0)
        return 0;
    if (io_path_beside_program("../libexec/gpudsp/gpudsp-link-probe", program) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0 ||
        !(probe->answers = fdopen(pair[0], "r")))
        return error_from_errno(error, "cannot start the link probe");

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, pair[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, pair[1], STDOUT_FILENO);
    int number = posix_spawn(&probe->pid, program, &files, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    close(pair[1]);
    return number ? error_set(error, -number, "cannot start %s: %s", program, strerror(number)) : 0;
}

void probe_stop(struct probe *probe)
{
    if (probe->answers)
        fclose(probe->answers);
    if (probe->pid)
        waitpid(probe->pid, NULL, 0);
}

int probe_measure(struct probe *probe, int64_t up_bytes, int64_t down_bytes, double *seconds,
                  struct error *error)
{
    char line[64];
    if (dprintf(fileno(probe->answers), "%" PRId64 " %" PRId64 "\n", up_bytes, down_bytes) < 0 ||
        !fgets(line, sizeof line, probe->answers))
        return error_set(error, -EIO, "the link could not be measured");
    *seconds = strtod(line, NULL);
    return 0;
}
