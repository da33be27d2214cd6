/* A download outlives the call that starts it. Its process holds a lock on a file in the agent's state folder, and
 * leaves its outcome there; a file that is neither locked nor filled stands for a download that was killed. */
#include "agent/daemon/models/models.h"

#include "agent/daemon/settings.h"
#include "base/file.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>

/* The portal runs two downloads at a time, and collects each outcome. These limits hold whatever it does. */
enum { MAX_RUNNING = 4, MAX_JOB_FILES = 64, MAX_OUTCOME_BYTES = 8192 };

static const struct flock whole_file = {.l_type = F_WRLCK};

static const char *job_path(struct ctx *c, struct repo repo)
{
    return text_format(c, "%s/downloads/%s", config.state_folder, repo_folder(c, repo));
}

/* *pid is 0 when no process is at work. */
static bool open_job(struct ctx *c, struct repo repo, int *file, pid_t *pid)
{
    struct flock lock = whole_file;

    if (!file_make_folder(c, file_parent(c, job_path(c, repo)), 0700))
        return false;
    *file = file_own(c, open(job_path(c, repo), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (*file < 0 || fcntl(*file, F_GETLK, &lock) != 0)
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot open %s", job_path(c, repo));
    *pid = lock.l_type == F_UNLCK ? 0 : lock.l_pid;
    return true;
}

static bool give_up_root(struct ctx *c)
{
    const struct passwd *user = getpwnam(models_config.user);

    if (!user)
        return refuse(c, "there is no user %s.", models_config.user);
    uid_t uid = user->pw_uid;
    gid_t gid = user->pw_gid;
    return (initgroups(models_config.user, gid) == 0 && setresgid(gid, gid, gid) == 0 && setresuid(uid, uid, uid) == 0
            && prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        || fail_errno(c, E_UNAVAILABLE, "The agent cannot become %s", models_config.user);
}

/* Closing the descriptors that it inherited tells the caller that the lock is taken. */
static _Noreturn void run_job(struct ctx *c, const struct call *call, const struct hub_work *work, int file)
{
    if (setsid() < 0 || fcntl(file, F_SETLK, &whole_file) != 0)
        _exit(1);
    close_range(STDERR_FILENO + 1, (unsigned)file - 1, 0);
    closefrom(file + 1);

    bool ok = give_up_root(c) && download_run(c, work, call->arguments);
    json_t *outcome = OBJECT(c, {"state", J(ok ? "done" : "failed")}, {"cause", J(c->error.message)},
                             {"may_pass", J((bool)(c->error.code == E_UNAVAILABLE))},
                             {"revision", J(j_text(call->arguments, "revision"))});
    _exit(!file_write_fd(c, file, bytes_of(j_dump(c, outcome))));
}

static bool start_job(struct ctx *c, const struct call *call, const struct hub_work *work, int file)
{
    int started[2];
    pid_t child;
    char nothing;

    if (ftruncate(file, 0) != 0 || lseek(file, 0, SEEK_SET) != 0 || pipe2(started, O_CLOEXEC) != 0
        || (child = fork()) < 0)
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot start a download");
    if (child == 0)
        run_job(c, call, work, file);
    close(started[1]);
    return TEMP_FAILURE_RETRY(read(file_own(c, started[0]), &nothing, 1)) == 0
        || fail_errno(c, E_UNAVAILABLE, "The agent lost a download");
}

/* NULL unless a download of this commit has ended. */
static json_t *read_outcome(struct ctx *c, int file, const char *commit)
{
    struct bytes text;
    json_t *outcome;

    if (file_read_fd(c, file, MAX_OUTCOME_BYTES, &text) && j_parse(c, text, &outcome))
        return text_equal(j_text(outcome, "revision"), commit) ? outcome : NULL;
    recover(c);
    return NULL;
}

static bool forget_job(struct ctx *c, struct repo repo)
{
    return unlink(job_path(c, repo)) == 0 || fail_errno(c, E_UNAVAILABLE, "Cannot remove %s", job_path(c, repo));
}

/* A download whose outcome is dropped is only run again. */
static bool check_room(struct ctx *c, struct repo wanted)
{
    json_t *names, *name;
    int running = 0;
    size_t i;

    if (!tree_names(c, file_parent(c, job_path(c, wanted)), &names))
        return false;
    json_array_foreach (names, i, name) {
        const char *folder = json_string_value(name);
        struct repo repo;
        pid_t pid;
        int file;

        if (text_equal(folder, repo_folder(c, wanted)) || !repo_of_folder(c, folder, &repo))
            continue;
        if (!open_job(c, repo, &file, &pid) || (!pid && json_array_size(names) > MAX_JOB_FILES && !forget_job(c, repo)))
            return false;
        running += pid != 0;
    }
    return running < MAX_RUNNING || fail(c, E_UNAVAILABLE, "The agent runs %d downloads at most.", MAX_RUNNING);
}

bool job_advance(struct ctx *c, struct call *call, const struct hub_work *work)
{
    pid_t pid;
    int file;

    if (!open_job(c, work->repo, &file, &pid))
        return false;
    json_t *outcome = pid ? NULL : read_outcome(c, file, j_text(call->arguments, "revision"));
    if (outcome)
        return json_object_update(call->result, outcome) == 0 && forget_job(c, work->repo);
    j_set(call->result, "state", "running");
    return pid || (check_room(c, work->repo) && start_job(c, call, work, file));
}

bool job_stop(struct ctx *c, struct repo repo)
{
    pid_t pid;
    int file;

    if (!open_job(c, repo, &file, &pid))
        return false;
    if (pid > 0)
        kill(-pid, SIGKILL);
    return (fcntl(file, F_SETLKW, &whole_file) == 0 || fail_errno(c, E_UNAVAILABLE, "The download does not stop"))
        && forget_job(c, repo);
}
