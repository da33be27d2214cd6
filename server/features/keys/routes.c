#include "server/features/keys/keys.h"

#include "base/file.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/http/visitor.h"
#include "server/core/portal/feature.h"
#include "server/features/client/client.h"
#include "server/features/keys/github.h"
#include "server/features/keys/own_keys.h"
#include "server/features/keys/publish.h"

#include <glob.h>

static struct {
    const char *host, *alias, *host_keys;
    int64_t port;
} ssh;

static bool setting_url_or_off(struct ctx *c, const char *value, void *target)
{
    return setting_url(c, text_equal(value, "off") ? "" : value, target)
        || reword(c, "%s, or be off", c->error.message);
}

static const struct setting settings[] = {
    {"ssh", "host", setting_text, &ssh.host, ""},
    {"ssh", "port", setting_count, &ssh.port, "22"},
    {"ssh", "alias", setting_text, &ssh.alias, "cluster"},
    {"ssh", "host_keys", setting_path, &ssh.host_keys, "/etc/ssh/ssh_host_*_key.pub"},
    {"github", "url", setting_url_or_off, &github_url, "https://github.com"},
    {0},
};

static bool list_keys(struct ctx *c, struct request *r)
{
    struct table keys;
    json_t *progress;

    if (!db_table(c, "SELECT * FROM my_key ORDER BY id DESC", IN(), &keys)
        || !db_row(c,
                   "SELECT home IS NOT NULL OR person.state <> 'active' AS has_account,"
                   " task.id IS NOT NULL AS is_publishing, error IS NOT NULL AS is_delayed FROM person"
                   " LEFT JOIN task_progress task ON kind = ? AND subject_id = person.id WHERE person.id = :me",
                   IN(publish_keys_task.name), &progress))
        return false;
    json_object_update(r->view, progress);
    j_set(r->view, "has_github", (bool)(*github_url && r->visitor->is_active));
    return reply_whole_list(r, keys);
}

static bool add_key(struct ctx *c, struct request *r)
{
    struct public_key key;
    int64_t expires_at, id;
    struct person me;
    json_t *added;

    return (!r->visitor->is_active || people_me_on_cluster(c, &me)) && input_key(r, &key)
        && input_future(r, "expires_at", &expires_at) && keys_count_addition(c)
        && keys_add(c, c->actor.id, &key, expires_at, &id)
        && db_row(c, "SELECT * FROM my_key WHERE id = ?", IN(id), &added)
        && reply_created(r, added, "/keys", "The key is added.");
}

static bool remove_key(struct ctx *c, struct request *r)
{
    int64_t id;

    return path_int(r, "id", &id) && keys_remove(c, id)
        && reply_done(r, "/keys",
                      "The key is being taken off the login nodes. Shells that are already open stay open.");
}

static json_t *host_fingerprints(struct ctx *c)
{
    json_t *found = j_array(c);
    glob_t paths;

    if (glob(ssh.host_keys, 0, NULL, &paths) != 0)
        return found;
    for (char **path = paths.gl_pathv; *path; path++) {
        struct public_key key;
        struct bytes file;

        if (file_read(c, AT_FDCWD, *path, 16384, &file) && key_parse(c, file, &key))
            j_push(found, OBJECT(c, {"type", J(key.type)}, {"fingerprint", J(key.fingerprint)}));
        recover(c);
    }
    globfree(&paths);
    return found;
}

const char *keys_login_host(struct ctx *c)
{
    const char *authority = strstr(site.url, "//") + 2;

    return *ssh.host ? ssh.host : text_from(c, authority, strcspn(authority, ":"));
}

int64_t keys_login_port(void)
{
    return ssh.port;
}

static bool show_connect(struct ctx *c, struct request *r)
{
    const char *host = keys_login_host(c);
    const char *config =
        text_format(c, "Host %s\n    HostName %s\n    Port %" PRId64 "\n    User %s\n    ServerAliveInterval 60\n",
                    ssh.alias, host, ssh.port, c->actor.name);
    json_t *mine;

    if (!db_row(c,
                "SELECT home IS NOT NULL AS has_account, EXISTS (SELECT 1 FROM my_key"
                " WHERE is_expired IS NOT 1) AS has_key FROM person WHERE id = :me",
                IN(), &mine))
        return false;
    json_object_update(r->view, mine);
    j_set(r->view, "wheel_url", client_wheel_url(c));
    return reply_value(r, OBJECT(c, {"host", J(host)}, {"port", J(ssh.port)}, {"alias", J(ssh.alias)},
                                 {"user", J(c->actor.name)}, {"ssh_config", J(config)},
                                 {"host_keys", J(host_fingerprints(c))}));
}

const struct scope keys_scope = {"keys", "Add and remove SSH keys, which gives a shell as you"};

static const struct route routes[] = {
    {GET, "/connect", SIGNED_IN, show_connect, "keys/connect", .menu = "Connect", .menu_group = MENU_PERSONAL,
     .menu_also = "/login-check"},
    {GET, "/keys", APPLICANT, list_keys, "keys/index", .menu = "SSH keys", .menu_group = MENU_PERSONAL},
    {POST, "/keys", APPLICANT, add_key, .form = "/keys", .scope = &keys_scope, .pool = HASHES,
     .needs_recent_sign_in = true},
    {GET, "/keys/github", SIGNED_IN, show_github_keys, "keys/github", .form = "/keys", .pool = OUTSIDE, .writes = true},
    {POST, "/keys/import", SIGNED_IN, import_keys, .form = "/keys/github", .scope = &keys_scope, .pool = HASHES,
     .needs_recent_sign_in = true},
    {DELETE, "/keys/:id", APPLICANT, remove_key, .scope = &keys_scope},
    {0},
};

const struct feature keys_feature = {
    .settings = settings,
    .routes = routes,
    .tasks = TASKS(&publish_keys_task, &revoke_keys_task, &end_sessions_task),
    .scopes = SCOPES(&keys_scope),
    .person_changed = keys_follow_person,
    .restored = keys_follow_restore,
};
