/* gatehouse-logins: on a login node, ends the SSH sessions of the people whom the agent has listed as suspended. */
#include "agent/logins.h"
#include "base/file.h"
#include "base/log.h"
#include "base/names.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>

enum { PERIOD_SECONDS = 2, EXIT_USAGE = 2 };

static bool is_roots(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && status.st_uid == 0 && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* " 0 70001 ": the owners of the processes here, so that a long list of closed accounts costs little. */
static const char *uids_present(struct ctx *c)
{
    struct buffer uids = buffer_new(c);
    DIR *processes = opendir("/proc");
    struct stat status;

    for (const struct dirent *entry; processes && (entry = readdir(processes));)
        if (fstatat(dirfd(processes), entry->d_name, &status, 0) == 0 && status.st_uid)
            buffer_format(&uids, " %u", status.st_uid);
    if (processes)
        closedir(processes);
    return uids.data;
}

static bool end_if_present(struct ctx *c, int folder, const char *name, const char *present)
{
    struct bytes content;
    int64_t uid;

    if (!file_read(c, folder, name, 32, &content))
        return recover_from(c, E_NOT_FOUND);
    if (!text_to_int(text_trim(c, content.data), &uid) || uid > UINT32_MAX)
        return fail(c, E_INVALID, "The file %s holds no uid.", name);
    return !text_has_word(present, text_of_int(c, uid)) || logins_end(c, name, (uid_t)uid);
}

static bool end_listed(struct ctx *c, const char *key_folder)
{
    int keys = file_own(c, open(key_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC));

    if (keys < 0)
        return fail_errno(c, E_UNAVAILABLE, "Cannot open %s", key_folder);

    int folder = file_own(c, openat(keys, SUSPENDED_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (folder < 0)
        return errno == ENOENT || fail_errno(c, E_UNAVAILABLE, "Cannot open %s/" SUSPENDED_FOLDER, key_folder);
    if (!is_roots(keys) || !is_roots(folder))
        return fail(c, E_INVALID, "%s must belong to root and be writable by root alone.", key_folder);

    const char *present = uids_present(c);
    DIR *names = fdopendir(fcntl(folder, F_DUPFD_CLOEXEC, 0));
    for (const struct dirent *entry; names && (entry = readdir(names));) {
        struct ctx step = ctx_child(c);

        if (name_is_usable(entry->d_name) && !end_if_present(&step, folder, entry->d_name, present))
            log_warning("%s", step.error.message);
        ctx_close(&step);
    }
    return names ? closedir(names) == 0 : fail_errno(c, E_UNAVAILABLE, "Cannot read %s", key_folder);
}

int main(int argc, char **argv)
{
    if (argc != 2 || *argv[1] != '/' || geteuid() != 0) {
        (void)fputs("usage, as root: gatehouse-logins KEY_FOLDER\n", stderr);
        return EXIT_USAGE;
    }
    for (bool was_failing = false;; sleep(PERIOD_SECONDS)) {
        struct ctx c = {0};
        bool ok = end_listed(&c, argv[1]);

        if (!ok && !was_failing)
            log_warning("%s", c.error.message);
        was_failing = !ok;
        ctx_close(&c);
    }
}
