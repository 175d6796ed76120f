#include "daemon/worker/cuda_precompile.h"

#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/protocol.h"
#include "kernels/cuda/cuda.h"

void precompile_fft(int ordinal, int64_t size)
{
    char ordinal_text[16], size_text[24];
    char *arguments[] = {program_invocation_name, PRECOMPILE_FLAG, ordinal_text, size_text, NULL};
    snprintf(ordinal_text, sizeof ordinal_text, "%d", ordinal);
    snprintf(size_text, sizeof size_text, "%" PRId64, size);
    posix_spawn_file_actions_t files;
    pid_t child;
    if (posix_spawn_file_actions_init(&files) != 0)
        return;
    if (posix_spawn_file_actions_addclose(&files, WORKER_SOCKET_FD) == 0 &&
        posix_spawn(&child, "/proc/self/exe", &files, NULL, arguments, environ) == 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    posix_spawn_file_actions_destroy(&files);
}

int precompile_main(const char *ordinal, const char *size)
{
    struct cuda_lane lane = {.array_bytes = INT64_MAX};
    struct cuda_fft fft;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    list_init(&lane.fft_works);
    if (cudaSetDevice((int)strtol(ordinal, NULL, 10)) != cudaSuccess ||
        !cuda_fft_make(&lane, (int)strtol(size, NULL, 10), lane.stream, &fft))
        return EXIT_FAILURE;
    cuda_fft_destroy(&fft, lane.stream);
    return EXIT_SUCCESS;
}
