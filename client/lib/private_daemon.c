/* A daemon for one client, on the other end of a socket pair. It ends when that closes. */
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/lib/client.h"

static int spawn(const char *program, int socket, pid_t *pid)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
    /* Holding our stdout would keep a pipeline from seeing its end. */
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    /* In a session of its own, Ctrl-C does not reach it, and the client can still finish its job. */
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &none);

    char *arguments[] = {(char *)program, "--private", NULL};
    int number = posix_spawnp(pid, program, &files, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return number ? fail(-number, "no daemon is running, and %s cannot be started: %s", program,
                         strerror(number))
                  : 0;
}

int private_daemon_start(const char *program, pid_t *pid)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_from_errno(&last_error, "cannot make a socket for a private daemon");
    int status = spawn(program, pair[1], pid);
    close(pair[1]);
    if (status < 0)
        close(pair[0]);
    return status < 0 ? status : pair[0];
}
