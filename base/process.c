#include "base/process.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum { MAX_OUTPUT_BYTES = 16 << 20, MAX_VARIABLES = 64, COMPLAINT_BYTES = 500, LOOKS_PER_SECOND = 20 };

static const char *find_program(struct ctx *c, const char *name)
{
    for (char **folder = text_split(c, SYSTEM_PATH, ':'); *folder && *name != '/'; folder++) {
        const char *path = text_format(c, "%s/%s", *folder, name);

        if (access(path, X_OK) == 0)
            return path;
    }
    return *name == '/' ? name : NULL;
}

/* Vendors' tools keep root's login below root's home. Nobody else's home may configure what runs here. */
static const char *home_variable(struct ctx *c)
{
    const struct passwd *entry = geteuid() == 0 ? getpwuid(0) : NULL;

    return CONCAT(c, "HOME=", entry ? entry->pw_dir : "/nonexistent");
}

static bool spawn(struct ctx *c, const char *const *argv, const char *const *variables, int input, int output,
                  int errors, pid_t *pid)
{
    const char *environment[MAX_VARIABLES + 1] = {"PATH=" SYSTEM_PATH, "LC_ALL=C", home_variable(c)};
    const char *program = find_program(c, argv[0]);
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;

    if (!program)
        return fail(c, E_UNAVAILABLE, "The program %s is not installed.", argv[0]);
    for (; variables && *variables; variables++) {
        size_t i = 0;
        while (environment[i] && strncmp(environment[i], *variables, strcspn(*variables, "=") + 1) != 0)
            i++;
        if (i == MAX_VARIABLES)
            return fail(c, E_INTERNAL, "Too many variables for %s.", argv[0]);
        environment[i] = *variables;
    }
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawn_file_actions_init(&files);
    if (input < 0)
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    else
        posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, errors, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    int error = posix_spawn(pid, program, &files, &attributes, (char *const *)argv, (char *const *)environment);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return !error || fail(c, E_UNAVAILABLE, "Cannot run %s: %s", program, strerror(error));
}

/* Reads both pipes to their ends. False when the time or the room runs out first. */
static bool collect(struct pollfd pipes[2], struct buffer into[2], int64_t deadline_ms)
{
    char chunk[4096];

    while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
        int64_t left_ms = deadline_ms - clock_monotonic_ms();

        if (left_ms <= 0 || into[0].size + into[1].size > MAX_OUTPUT_BYTES
            || TEMP_FAILURE_RETRY(poll(pipes, 2, (int)left_ms)) <= 0)
            return false;
        for (int i = 0; i < 2; i++) {
            if (!pipes[i].revents)
                continue;
            ssize_t got = read(pipes[i].fd, chunk, sizeof chunk);
            if (got > 0)
                buffer_add_bytes(&into[i], chunk, (size_t)got);
            else
                pipes[i].fd = -1;
        }
    }
    return true;
}

bool process_run(struct ctx *c, const char *const *argv, int timeout_seconds, struct bytes *output)
{
    return process_run_with(c, argv, NULL, timeout_seconds, output);
}

/* `said` gets its output and its errors. `input` may be -1. */
static bool run(struct ctx *c, const char *const *argv, const char *const *variables, int input, int timeout_seconds,
                struct buffer said[2], int *status)
{
    int out[2] = {-1, -1}, err[2] = {-1, -1};
    pid_t pid = 0;
    bool started = ((pipe2(out, O_CLOEXEC) == 0 && pipe2(err, O_CLOEXEC) == 0) || fail_errno(c, E_UNAVAILABLE, "pipe"))
                && spawn(c, argv, variables, input, out[1], err[1], &pid);
    struct pollfd pipes[] = {{file_own(c, out[0]), POLLIN, 0}, {file_own(c, err[0]), POLLIN, 0}};

    close(out[1]);
    close(err[1]);
    if (!started)
        return false;
    bool finished = collect(pipes, said, clock_monotonic_ms() + INT64_C(1000) * timeout_seconds);
    if (!finished)
        kill(-pid, SIGKILL);
    if (TEMP_FAILURE_RETRY(waitpid(pid, status, 0)) < 0)
        return fail_errno(c, E_INTERNAL, "waitpid");
    return finished
        || fail(c, E_UNAVAILABLE, "%s was stopped: it ran for over %d seconds or wrote too much.", argv[0],
                timeout_seconds);
}

bool process_run_with(struct ctx *c, const char *const *argv, const char *const *variables, int timeout_seconds,
                      struct bytes *output)
{
    struct buffer said[] = {buffer_new(c), buffer_new(c)};
    int status = 0;

    if (!run(c, argv, variables, -1, timeout_seconds, said, &status))
        return false;
    if (output)
        *output = buffer_bytes(&said[0]);
    return status == 0
        || fail(c, E_UNAVAILABLE, "%s failed: %.500s", argv[0], text_trim(c, said[said[1].size ? 1 : 0].data));
}

bool process_converse(struct ctx *c, const char *const *argv, const char *const *variables, struct bytes input,
                      int timeout_seconds, const char **said, bool *has_succeeded)
{
    struct buffer parts[] = {buffer_new(c), buffer_new(c)};
    int file = file_own(c, memfd_create("input", MFD_CLOEXEC)), status = 0;

    if (file < 0 || pwrite(file, input.data, input.size, 0) != (ssize_t)input.size)
        return fail_errno(c, E_UNAVAILABLE, "Cannot hold the input of %s", argv[0]);
    if (!run(c, argv, variables, file, timeout_seconds, parts, &status))
        return false;
    *said = CONCAT(c, text_mend(c, parts[0].data, parts[0].size), text_mend(c, parts[1].data, parts[1].size));
    *has_succeeded = status == 0;
    return true;
}

bool process_run_to_end(struct ctx *c, const char *const *argv, bool (*show_life)(struct ctx *c))
{
    int output = file_own(c, memfd_create("output", MFD_CLOEXEC)), status = 0;
    char said[COMPLAINT_BYTES + 1] = "";
    pid_t pid = 0, ended;

    if (output < 0)
        return fail_errno(c, E_UNAVAILABLE, "Cannot hold the output of %s", argv[0]);
    if (!spawn(c, argv, NULL, -1, output, output, &pid))
        return false;
    for (int look = 0; !(ended = waitpid(pid, &status, WNOHANG)); look++) {
        if (look % LOOKS_PER_SECOND == 0 && !show_life(c))
            return false;
        usleep(1000000 / LOOKS_PER_SECOND);
    }
    if (ended < 0 || pread(output, said, COMPLAINT_BYTES, 0) < 0)
        return fail_errno(c, E_INTERNAL, "Cannot wait for %s", argv[0]);
    return status == 0
        || fail(c, E_UNAVAILABLE, "%s failed: %s", argv[0], text_trim(c, text_mend(c, said, strlen(said))));
}
