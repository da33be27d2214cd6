#include "agent/logins.h"

#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    FIRST_ORDINARY_UID = 1000,
    NOBODY = 65534,
    MAX_ANCESTORS = 4096,
    MAX_SWEEPS = 50,
    SWEEP_SECONDS = 20,
    MAX_FILE_BYTES = 1 << 21
};

struct process {
    const char *name;
    int64_t parent, uid;
    bool is_dead;
};

/* Empty if the process has gone, or keeps it private. */
static struct bytes read_about(struct ctx *c, int64_t pid, const char *what)
{
    struct ctx step = ctx_child(c);
    struct bytes content = bytes_of("");

    if (file_read(&step, AT_FDCWD, text_format(&step, "/proc/%" PRId64 "/%s", pid, what), MAX_FILE_BYTES, &content))
        content.data = text_from(c, content.data, content.size);
    else
        content = bytes_of("");
    ctx_close(&step);
    return content;
}

static bool describe(struct ctx *c, int64_t pid, struct process *process)
{
    const char *status = read_about(c, pid, "status").data;
    const char *parent = strstr(status, "\nPPid:\t"), *uid = strstr(status, "\nUid:\t");

    if (!parent || !uid)
        return false;
    *process = (struct process){status + strlen("Name:\t"), strtoll(parent + strlen("\nPPid:\t"), NULL, 10),
                                strtoll(uid + strlen("\nUid:\t"), NULL, 10), strstr(status, "\nState:\tZ")};
    return true;
}

/* A user can give a process any name, so only root's ancestors count. A process that has left its parents, such as
 * tmux, is known by logind's slice, or without logind by what sshd put in its environment. */
static bool is_from_login(struct ctx *c, int64_t pid, struct process process)
{
    const char *slice = text_format(c, "/user-%" PRId64 ".slice/", process.uid);

    for (int depth = 0; depth < MAX_ANCESTORS && process.parent > 1 && describe(c, process.parent, &process); depth++) {
        if (process.uid == 0 && text_starts(process.name, "slurmstepd"))
            return false;
        if (process.uid == 0 && text_starts(process.name, "sshd"))
            return true;
    }

    const char *cgroups = read_about(c, pid, "cgroup").data;
    if (strstr(cgroups, slice))
        return true;
    if (strstr(cgroups, "/job_")) /* Slurm's; a job inherits the environment of the shell that submitted it */
        return false;

    struct bytes environment = read_about(c, pid, "environ");
    return memmem(environment.data, environment.size, "SSH_CONNECTION=", strlen("SSH_CONNECTION="));
}

/* All are chosen before any is killed, since that cuts its children off from their ancestors. False if none was. */
static bool sweep(struct ctx *c, uid_t uid)
{
    struct buffer chosen = buffer_new(c);
    DIR *processes = opendir("/proc");

    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        struct ctx step = ctx_child(c);
        struct process process;
        int64_t pid;

        if (text_to_int(entry->d_name, &pid) && describe(&step, pid, &process) && process.uid == uid && !process.is_dead
            && is_from_login(&step, pid, process))
            buffer_add_bytes(&chosen, &(pid_t){(pid_t)pid}, sizeof(pid_t));
        ctx_close(&step);
    }
    if (processes)
        closedir(processes);
    for (size_t at = 0; at < chosen.size; at += sizeof(pid_t)) {
        pid_t pid;

        memcpy(&pid, chosen.data + at, sizeof pid);
        kill(pid, SIGKILL);
    }
    return chosen.size;
}

/* Only the effective uid is the user's: a signal can reach no process of root's, and the user cannot stop this one. */
static int sweep_as(struct ctx *c, uid_t uid, gid_t gid)
{
    if (setgroups(0, NULL) != 0 || setresgid(gid, gid, gid) != 0 || setresuid(NOBODY, uid, NOBODY) != 0
        || prctl(PR_SET_DUMPABLE, 0) != 0)
        return EXIT_FAILURE;
    alarm(SWEEP_SECONDS);
    for (int round = 0; round < MAX_SWEEPS; round++) {
        if (!sweep(c, uid))
            return EXIT_SUCCESS;
        usleep(20000);
    }
    return EXIT_FAILURE;
}

bool logins_end(struct ctx *c, const char *username, uid_t uid)
{
    const struct passwd *entry = getpwnam(username);
    int status;

    if (uid < FIRST_ORDINARY_UID || uid == NOBODY || (entry && entry->pw_uid != uid))
        return true;

    gid_t gid = entry ? entry->pw_gid : uid; /* the directory may have deleted them */
    if (!entry && getpwuid(uid))
        return true;

    pid_t child = fork();
    if (child == 0)
        _exit(sweep_as(c, uid, gid));
    return (child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0)
        || fail(c, E_UNAVAILABLE, "Some processes of %s have not ended yet.", username);
}
