/* The verbs of the shared model cache. */
#include "agent/daemon/models/models.h"

#include "agent/daemon/managed.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/verbs.h"
#include "base/file.h"

#include "agent/daemon/directory/access_groups.h"
#include "agent/daemon/storage/acl_members.h"
#include "agent/daemon/storage/volume.h"
#include <pwd.h>

#include <errno.h>
#include <sys/acl.h>

enum { MAX_SKIPPED = 1000 };

struct models_config models_config;

const struct setting model_settings[] = {
    {"models", "cache", setting_path, &models_config.cache, ""},
    {"models", "user", setting_text, &models_config.user, "gatehouse-models"},
    {"models", "client", setting_path, &models_config.client, "/opt/gatehouse-hf/bin/hf"},
    {"models", "endpoint", setting_url, &models_config.endpoint, "https://huggingface.co"},
    {"models", "token_file", setting_path, &models_config.token_file, ""},
    {"models", "environment_file", setting_path, &models_config.environment_file, ""},
    {"models", "readers", setting_acl_or_group, &models_config.uses_groups, "acl"},
    {"models", "model_folder", setting_path, &models_config.model_folder, ""},
    {"models", "dataset_folder", setting_path, &models_config.dataset_folder, ""},
    {0},
};

static uid_t uid_of(const char *name)
{
    const struct passwd *entry = getpwnam(name);

    return entry ? entry->pw_uid : 0;
}

static bool check_user(struct ctx *c)
{
    const char *others[] = {config.portal_user, config.helper_user, config.slurm_operator, config.slurm_user};
    uid_t uid = uid_of(models_config.user);

    for (size_t i = 0; i < COUNT(others); i++)
        if (!uid || uid == uid_of(others[i]))
            return refuse(c, "downloads need a user of their own. Run: useradd --system %s", models_config.user);
    return true;
}

static bool read_work(struct ctx *c, struct hub_work *work)
{
    *work = (struct hub_work){0};
    return (*models_config.cache || refuse(c, "this site has no model cache.")) && check_user(c)
        && hub_work_read(c, work);
}

static bool read_repo_work(struct ctx *c, const struct call *call, struct hub_work *work)
{
    if (!read_work(c, work))
        return false;
    work->repo = (struct repo){j_text(call->arguments, "type"), j_text(call->arguments, "repo")};
    return repo_is_valid(c, work->repo) || refuse(c, "a repository is a model or a dataset, named " REPO_RULE ".");
}

static bool try_client(struct ctx *c, struct call *call, void *work)
{
    if (faccessat(AT_FDCWD, models_config.cache, W_OK, AT_EACCESS) != 0)
        return fail(c, E_UNAVAILABLE, "%s cannot write to the cache (%m). Run: mkdir -p %s && chown -R %s: %s",
                    models_config.user, models_config.cache, models_config.user, models_config.cache);
    return client_run(c, work, j_split(c, "version", ' '));
}

bool verb_models_check(struct ctx *c, struct call *call)
{
    struct hub_work work;

    return !*models_config.cache || (read_work(c, &work) && run_as(c, models_config.user, call, try_client, &work));
}

/* Without a cache it sends nothing. */
bool verb_models_scan(struct ctx *c, struct call *call)
{
    struct hub_work work;

    return !*models_config.cache
        || ((j_get(call->arguments, "repo") ? read_repo_work(c, call, &work) : read_work(c, &work))
            && run_as(c, models_config.user, call, cache_scan, &work));
}

bool verb_models_look_up(struct ctx *c, struct call *call)
{
    struct hub_work work;

    return read_repo_work(c, call, &work)
        && (repo_is_revision(j_text(call->arguments, "revision")) || refuse(c, "that is not a revision."))
        && run_as(c, models_config.user, call, hub_look_up, &work);
}

bool verb_models_inventory(struct ctx *c, struct call *call)
{
    struct hub_work work;

    return read_repo_work(c, call, &work)
        && (repo_is_commit(j_text(call->arguments, "revision")) || refuse(c, "an inventory needs a commit."))
        && run_as(c, models_config.user, call, cache_inventory, &work);
}

static bool measure_progress(struct ctx *c, struct call *call, void *state)
{
    const struct hub_work *work = state;
    const char *blobs = path_join(c, repo_folder(c, work->repo), "blobs");

    j_set(call->result, "done_bytes",
          tree_bytes(c, path_join(c, download_stage(c, work->repo), blobs))
              - tree_bytes(c, path_join(c, models_config.cache, blobs)));
    return true;
}

bool verb_models_download(struct ctx *c, struct call *call)
{
    struct hub_work work;

    return read_repo_work(c, call, &work)
        && (repo_is_commit(j_text(call->arguments, "revision")) || refuse(c, "a download needs a commit."))
        && (json_array_size(j_get(call->arguments, "skipped")) <= MAX_SKIPPED
            || refuse(c, "a download can skip %d files at most.", MAX_SKIPPED))
        && job_advance(c, call, &work)
        && (!text_equal(j_text(call->result, "state"), "running")
            || run_as(c, models_config.user, call, measure_progress, &work));
}

static bool remove_stage(struct ctx *c, struct call *call, void *work)
{
    return tree_remove(c, download_stage(c, ((struct hub_work *)work)->repo));
}

bool verb_models_discard(struct ctx *c, struct call *call)
{
    struct hub_work work;

    return read_repo_work(c, call, &work) && job_stop(c, work.repo)
        && run_as(c, models_config.user, call, remove_stage, &work);
}

/* Only the client can free the cache-wide blobs that an adopted cache may have. */
static bool remove_files(struct ctx *c, struct call *call, void *state)
{
    const struct hub_work *work = state;
    json_t *words = j_split(c, "cache rm --yes", ' '), *shared;

    j_push(words, path_join(c, work->repo.type, work->repo.name));
    j_push(words, text_format(c, "--cache-dir=%s", models_config.cache));
    return tree_names(c, path_join(c, models_config.cache, "blobs"), &shared)
        && (!json_array_size(shared) || client_run(c, work, words))
        && tree_remove(c, path_join(c, models_config.cache, repo_folder(c, work->repo)));
}

bool verb_models_remove(struct ctx *c, struct call *call)
{
    struct hub_work work;

    return read_repo_work(c, call, &work) && run_as(c, models_config.user, call, remove_files, &work);
}

struct restriction {
    const char *folder;
    acl_t acl; /* NULL: it goes by this group, or with 0 is closed to all */
    gid_t gid;
};

/* An ACL from before the site changed its way would go on letting its users in. */
static bool give_to_group(const char *path, const struct stat *status, gid_t gid)
{
    if (!drop_acls(path))
        return false;
    if (status->st_gid != gid && (chmod(path, 0600) != 0 || (gid && lchown(path, (uid_t)-1, gid) != 0)))
        return false;
    return chmod(path, gid ? 0640 : 0600) == 0;
}

/* Folders stay open, because `hf cache ls` fails for anyone who cannot enter one of them. */
static bool restrict_file(struct ctx *c, const char *path, const struct stat *status, void *state)
{
    const struct restriction *restriction = state;

    if (S_ISLNK(status->st_mode) && text_ends(file_parent(c, path), "/blobs"))
        return fail(c, E_CONFLICT, "%s is shared with other repositories. Remove the entry and ask for it anew.", path);
    if (!S_ISREG(status->st_mode))
        return true;
    return (restriction->acl ? acl_set_file(path, ACL_TYPE_ACCESS, restriction->acl) == 0
                             : give_to_group(path, status, restriction->gid))
        || fail_errno(c, E_UNAVAILABLE, "Cannot set who may read %s", path);
}

static bool restrict_files(struct ctx *c, struct call *call, void *state)
{
    const struct restriction *restriction = state;

    return tree_walk(c, path_join(c, restriction->folder, "blobs"), restrict_file, state)
        && tree_walk(c, path_join(c, restriction->folder, "snapshots"), restrict_file, state);
}

/* While the group has someone whom it should not have, the files are closed to all. */
static bool set_reading_group(struct ctx *c, struct call *call, struct repo repo)
{
    struct access_group group = access_group_for(c, "model", CONCAT(c, repo.type, "/", repo.name));
    bool is_as_asked = access_group_ensure(c, &group, j_get(call->arguments, "users"));
    struct error cause = recover(c);
    struct restriction restriction = {path_join(c, models_config.cache, repo_folder(c, repo)), NULL,
                                      group.has_stranger ? 0 : group.gid};

    j_set(call->result, "unix_group", group.name);
    return run_as_in_group(c, models_config.user, restriction.gid, call, restrict_files, &restriction)
        && (is_as_asked || fail(c, cause.code, "%s", cause.message));
}

bool verb_models_set_readers(struct ctx *c, struct call *call)
{
    struct buffer text = buffer_new(c);
    struct hub_work work;
    json_t *each;
    size_t i;

    if (!read_repo_work(c, call, &work))
        return false;
    if (models_config.uses_groups)
        return set_reading_group(c, call, work.repo);
    buffer_add(&text, "u::rw-,g::---,m::r--,o::---");
    json_array_foreach (j_get(call->arguments, "users"), i, each) {
        const struct call one = {OBJECT(c, {"user", J(each)})};
        const char *name;

        if (!call_name(c, &one, "user", &name) || !managed_ever(c, name))
            return false;
        if (uid_of(name))
            buffer_format(&text, ",u:%u:r--", uid_of(name));
    }
    struct restriction restriction = {path_join(c, models_config.cache, repo_folder(c, work.repo)),
                                      acl_from_text(text.data)};
    bool ok = run_as(c, models_config.user, call, restrict_files, &restriction);
    acl_free(restriction.acl);
    return ok;
}
