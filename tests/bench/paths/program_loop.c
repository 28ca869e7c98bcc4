#include "tests/bench/clock.h"
#include "tests/bench/paths/loops.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

static bool run_program(char *const *arguments, const posix_spawn_file_actions_t *actions)
{
    pid_t child;
    int status;
    return posix_spawn(&child, arguments[0], actions, NULL, arguments, environ) == 0
        && waitpid(child, &status, 0) == child && status == 0;
}

double rcs_bench_program(char *const *arguments, int calls)
{
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return -1;
    bool ok = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) == 0;
    double start = clock_seconds();
    for (int done = 0; ok && done < calls; done++)
        ok = run_program(arguments, &actions);
    double seconds = clock_seconds() - start;
    posix_spawn_file_actions_destroy(&actions);
    return ok ? seconds / calls : -1;
}
