#include "agent/daemon/models/models.h"

#include "base/file.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { MAX_FILE_BYTES = 16384, TAIL_BYTES = 8192, EXIT_CANNOT_RUN = 127 };

bool hub_work_read(struct ctx *c, struct hub_work *work)
{
    struct bytes token = bytes_of(""), environment = bytes_of("");

    if ((*models_config.token_file && !file_read(c, AT_FDCWD, models_config.token_file, MAX_FILE_BYTES, &token))
        || (*models_config.environment_file
            && !file_read(c, AT_FDCWD, models_config.environment_file, MAX_FILE_BYTES, &environment)))
        return fail(c, E_UNAVAILABLE, "%s", recover(c).message);
    const char *trimmed = text_trim(c, token.data);
    work->token = *trimmed ? trimmed : NULL;
    work->variables = j_array(c);
    for (char **line = text_split(c, environment.data, '\n'); *line; line++)
        if (**line != '#' && strchr(*line, '='))
            j_push(work->variables, text_trim(c, *line));
    return !text_has_control(trimmed, "")
        || fail(c, E_UNAVAILABLE, "%s must hold the token alone.", models_config.token_file);
}

static void set_environment(struct ctx *c, const struct hub_work *work)
{
    json_t *variable;
    size_t i;

    clearenv();
    json_array_foreach (work->variables, i, variable)
        putenv(text_copy(c, json_string_value(variable)));
    setenv("PATH", "/usr/bin:/bin", 1);
    setenv("LC_ALL", "C.UTF-8", 1);
    setenv("NO_COLOR", "1", 1);
    setenv("HOME", work_path(c, "home"), 1);
    setenv("HF_HOME", work_path(c, "home"), 1);
    setenv("HF_ENDPOINT", models_config.endpoint, 1);
    setenv("HF_HUB_DISABLE_SHARED_BLOBS", "1", 1);
    setenv("HF_HUB_DISABLE_PROGRESS_BARS", "1", 1);
    setenv("HF_HUB_DISABLE_UPDATE_CHECK", "1", 1);
    setenv("HF_HUB_DISABLE_TELEMETRY", "1", 1);
    if (work->token)
        setenv("HF_TOKEN", work->token, 1);
}

static _Noreturn void become_client(struct ctx *c, const struct hub_work *work, const json_t *arguments, int output)
{
    char **argv = NEW(c, char *, json_array_size(arguments) + 2);
    uid_t uid = geteuid();

    argv[0] = text_copy(c, models_config.client);
    for (size_t i = 0; i < json_array_size(arguments); i++)
        argv[i + 1] = text_copy(c, json_string_value(json_array_get(arguments, i)));
    set_environment(c, work);
    if (setresuid(uid, uid, uid) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && chdir("/") == 0
        && dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0
        && dup2(output, STDERR_FILENO) >= 0) {
        closefrom(STDERR_FILENO + 1);
        execv(argv[0], argv);
    }
    _exit(EXIT_CANNOT_RUN);
}

/* The client's last "Error:" paragraph, or else the last line of its traceback. */
static const char *complaint(struct ctx *c, int output, const char *token)
{
    char *tail = NEW(c, char, TAIL_BYTES + 1);
    ssize_t size = pread(output, tail, TAIL_BYTES, MAX(0, lseek(output, 0, SEEK_END) - TAIL_BYTES));
    char *text = text_trim(c, text_mend(c, tail, (size_t)MAX(size, 0)));
    char *start = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;

    for (char *at = text; token && (at = strstr(at, token)); at += strlen(token))
        memset(at, '*', strlen(token));
    for (char *at = text; (at = strstr(at, "Error: ")); at++)
        start = at + strlen("Error: ");
    for (char *at = start; (at = strchr(at, '\n'));)
        *at = ' ';
    return text_mend(c, start, MIN(strlen(start), 500));
}

bool client_run(struct ctx *c, const struct hub_work *work, const json_t *arguments)
{
    int output = file_own(c, memfd_create("hf", MFD_CLOEXEC)), status; /* in memory, since the disk may be full */
    pid_t child = output < 0 ? -1 : fork();

    if (child == 0)
        become_client(c, work, arguments, output);
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot start a process");
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_CANNOT_RUN)
        return fail(c, E_NOT_FOUND,
                    "The hf client cannot be run from %s. Run /usr/lib/gatehouse/install-hf-client (in a clone, "
                    "scripts/install-hf-client), or set [models] "
                    "client in agent.conf.",
                    models_config.client);
    return status == 0 || fail(c, E_UNAVAILABLE, "%s", complaint(c, output, work->token));
}
