/* A backup is a SQLite file. Whoever runs the command opens it, and only the data folder's owner opens the database:
 * so root can keep backups where the portal cannot reach them, and never follows a path that the portal could plant. */
#include "server/features/operations/operations.h"

#include "base/file.h"
#include "base/log.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/portal/events.h"
#include "server/core/portal/portal.h"
#include "server/features/operations/restore.h"
#include "server/features/sign_in/sign_in.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

enum { BLOCK_BYTES = 256 * 1024 };

static bool copy_file(struct ctx *c, int from, int to)
{
    char *block = NEW(c, char, BLOCK_BYTES);
    ssize_t size;

    while ((size = read(from, block, BLOCK_BYTES)) > 0)
        if (!file_write_fd(c, to, (struct bytes){block, (size_t)size}))
            return false;
    return (size == 0 && fsync(to) == 0) || fail_errno(c, E_UNAVAILABLE, "Copying failed");
}

static bool rename_durably(struct ctx *c, const char *from, const char *to)
{
    int folder = file_own(c, open(file_parent(c, to), O_RDONLY | O_DIRECTORY | O_CLOEXEC));

    return (rename(from, to) == 0 && fsync(folder) == 0) || fail_errno(c, E_UNAVAILABLE, "Cannot write %s", to);
}

/* Makes an empty, private file whose name starts with `stem`. */
static bool make_draft(struct ctx *c, const char *stem, char **path, int *fd)
{
    *path = text_format(c, "%s.draft-XXXXXX", stem);
    *fd = file_own(c, mkostemp(*path, O_CLOEXEC));
    return *fd >= 0 || fail_errno(c, E_UNAVAILABLE, "Cannot write in %s", file_parent(c, stem));
}

/* Below a folder of its own, the portal's user can make a path lead anywhere. Root goes there only as that user. */
static bool give_up_root_for(struct ctx *c, const char *path)
{
    struct stat data, folder;

    if (stat(portal.data_folder, &data) != 0)
        return fail_errno(c, E_UNAVAILABLE, "Cannot use the data folder %s", portal.data_folder);
    do {
        path = file_parent(c, path);
        if (stat(path, &folder) == 0 && folder.st_uid == data.st_uid)
            return portal_become_data_owner(c);
    } while (!text_equal(path, file_parent(c, path)));
    return true;
}

static bool check_is_whole(struct ctx *c)
{
    const char *verdict;

    return db_one(c, "PRAGMA main.integrity_check(1)", IN(), OUT(&verdict))
        && (text_equal(verdict, "ok") || fail(c, E_INVALID, "It is damaged: %s", verdict));
}

/* A database that awaits an upgrade is copied as it is. */
static bool bring_up_to_date(struct ctx *c)
{
    bool is_current;

    if (!db_is_current(c, db_migrations, &is_current))
        return false;
    return !is_current || events_prepare_backup(c);
}

/* The database is not upgraded first, so that a backup can be taken after a new version is installed. */
static bool write_snapshot(struct ctx *c, int out)
{
    char *path;
    int snapshot;

    if (!portal_become_data_owner(c) || !db_open(c, portal.database_path, false) || !check_is_whole(c)
        || !bring_up_to_date(c) || !make_draft(c, portal.database_path, &path, &snapshot))
        return false;

    bool ok = db_run(c, "VACUUM INTO ?", IN(path));
    unlink(path);
    return ok && copy_file(c, snapshot, out);
}

static bool write_snapshot_in_child(struct ctx *c, int out)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        struct ctx own = {0};
        bool ok = write_snapshot(&own, out);

        if (!ok)
            (void)fprintf(stderr, "gatehouse: %s: %s\n", portal.database_path, own.error.message);
        ctx_close(&own);
        _exit(!ok);
    }
    return (child > 0 && waitpid(child, &status, 0) == child && status == 0)
        || fail(c, E_UNAVAILABLE, "No backup was made.");
}

static bool check_target(struct ctx *c, const char *path)
{
    struct stat target, live;

    if (lstat(path, &target) != 0)
        return true;
    if (!S_ISREG(target.st_mode))
        return fail(c, E_INVALID, "%s is not a plain file. Name the file to write.", path);
    return stat(portal.database_path, &live) != 0 || live.st_dev != target.st_dev || live.st_ino != target.st_ino
        || fail(c, E_INVALID, "%s is the database itself.", path);
}

static bool note_backup(struct ctx *c, const char *path)
{
    return db_run(c, "REPLACE INTO last_backup VALUES (1, :now)", IN()) && audit(c, "site.backed_up", path, NULL);
}

bool command_backup(struct ctx *c, char **arguments)
{
    const char *path = arguments[0];
    char *draft;
    int out;

    if (!portal_read_config(c) || !give_up_root_for(c, path) || !check_target(c, path)
        || !make_draft(c, path, &draft, &out))
        return false;
    if (!write_snapshot_in_child(c, out) || !rename_durably(c, draft, path)) {
        unlink(draft);
        return false;
    }
    return (portal_become_data_owner(c) && db_open(c, portal.database_path, false) && tx_begin(c)
            && tx_end(c, note_backup(c, path)))
        || reword(c, "The backup is in %s, but the portal could not record it: %s", path, c->error.message);
}

static bool note_lost_key(struct ctx *c, json_t *report)
{
    if (c->error.code != E_CONFLICT)
        return false;
    j_push(report, recover(c).message);
    return true;
}

/* One restore runs at a time, so its draft has one name, and replaces what a killed restore has left. */
static bool make_restore_draft(struct ctx *c, char **path, int *fd)
{
    *path = CONCAT(c, portal.database_path, ".draft");
    unlink(CONCAT(c, *path, "-journal"));
    unlink(CONCAT(c, *path, "-wal"));
    unlink(CONCAT(c, *path, "-shm"));
    unlink(*path);
    *fd = file_own(c, open(*path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    return *fd >= 0 || fail_errno(c, E_UNAVAILABLE, "Cannot write in %s", portal.data_folder);
}

static bool prepare_draft(struct ctx *c, const char *draft, const char *source, json_t *report, bool *has_old_database)
{
    bool is_ours;

    return db_open(c, draft, false) && check_is_whole(c)
        && db_one(c, "SELECT count(*) = 3 FROM sqlite_schema WHERE name IN ('person', 'ssh_key', 'audit')", IN(),
                  OUT(&is_ours))
        && (is_ours || fail(c, E_INVALID, "It is not a backup of Gatehouse."))
        && db_migrate(c, source, db_migrations, false) && restore_gather_facts(c, has_old_database) && tx_begin(c)
        && tx_end(c, audit(c, "site.restored", source, NULL) && restore_reconcile(c, *has_old_database, report))
        && (seal_check(c) || note_lost_key(c, report)) && db_script(c, "PRAGMA main.wal_checkpoint(TRUNCATE)");
}

static bool move_if_there(struct ctx *c, const char *from, const char *to)
{
    return rename(from, to) == 0 || errno == ENOENT || fail_errno(c, E_UNAVAILABLE, "Cannot move %s", from);
}

/* Makes a sound database whole without its log, so that a restore that is killed after moving the log loses nothing. */
static void empty_log(struct ctx *c)
{
    struct ctx step = ctx_child(c);

    if (!db_open(&step, portal.database_path, false) || !db_script(&step, "PRAGMA wal_checkpoint(TRUNCATE)"))
        log_warning("%s", step.error.message);
    ctx_close(&step);
}

/* The old database is kept with its log. It has its own name too, until the new one takes that in one step. */
static bool swap_in(struct ctx *c, const char *draft)
{
    const char *live = portal.database_path, *kept = NULL;

    for (int number = 1; !kept || access(kept, F_OK) == 0; number++)
        kept = text_format(c, "%s.replaced-%d", live, number);
    if (access(live, F_OK) == 0)
        printf("Keeping the present database as %s\n", kept);
    unlink(text_format(c, "%s-shm", live));
    return move_if_there(c, text_format(c, "%s-wal", live), text_format(c, "%s-wal", kept))
        && (link(live, kept) == 0 || move_if_there(c, live, kept)) && rename_durably(c, draft, live);
}

bool command_restore(struct ctx *c, char **arguments)
{
    const char *source = arguments[0];
    char *draft;

    if (!portal_read_config(c) || !give_up_root_for(c, source))
        return false;

    int in = file_own(c, open(source, O_RDONLY | O_CLOEXEC)), out;
    if (in < 0)
        return fail_errno(c, E_NOT_FOUND, "Cannot read %s", source);
    if (!portal_become_data_owner(c) || !(portal_lock_data(c) || reword(c, "%s Stop it first.", c->error.message))
        || !make_restore_draft(c, &draft, &out))
        return false;

    struct ctx step = ctx_child(c);
    json_t *report = j_array(c);
    bool has_old_database = false;
    if (!ctx_return(c, &step,
                    copy_file(&step, in, out) && prepare_draft(&step, draft, source, report, &has_old_database))) {
        unlink(draft);
        return reword(c, "%s was not restored, and nothing has changed. %s", source, c->error.message);
    }
    if (has_old_database) /* any other is never written: it may be what is broken */
        empty_log(c);
    return swap_in(c, draft)
        && printf("%s%sRestored %s. Everyone must sign in again.\n", j_join(c, report, "\n"),
                  json_array_size(report) ? "\n" : "", source)
               > 0;
}
