#include "server/cli/commands.h"

#include "base/file.h"
#include "base/names.h"
#include "db/db.h"
#include "notify/mail.h"
#include "server/core/accounts/password.h"
#include "server/core/accounts/people.h"
#include "server/core/http/site.h"
#include "server/core/portal/portal.h"

#include <pwd.h>
#include <stdio.h>

#define OPTIONS "--url --username --email --full-name --data --listen"

static bool read_options(struct ctx *c, char **arguments, json_t *options)
{
    for (; *arguments; arguments += 2) {
        if (!text_has_word(OPTIONS, *arguments))
            return fail(c, E_INVALID, "init has no option %s. Its options are: " OPTIONS, *arguments);
        if (text_is_empty(arguments[1]) || text_has_control(arguments[1], ""))
            return fail(c, E_INVALID, "%s needs a value of printable text.", *arguments);
        j_set(options, *arguments + 2, arguments[1]);
    }
    return (name_is_valid(j_text(options, "username")) || fail(c, E_INVALID, "--username needs " NAME_RULE "."))
        && (mail_address_is_valid(or_empty(j_text(options, "email")))
            || fail(c, E_INVALID, "--email needs an address such as name@example.org."));
}

static const char *config_text(struct ctx *c, const json_t *options)
{
    return text_format(c,
                       "# Settings of the Gatehouse portal. `gatehouse settings` lists them all.\n\n"
                       "[site]\nname = Gatehouse\nurl = %s\ndata_folder = %s\n\n"
                       "[http]\nlisten = %s\n"
                       "# The TLS proxy in front of the portal, whose X-Forwarded-For is believed.\n"
                       "%strusted_proxies = 127.0.0.1 ::1\n\n"
                       "[mail]\nserver = smtp://127.0.0.1:25\nfrom = %s\n\n"
                       "[ssh]\n# The login node, if its name is not the portal's.\n# host = login.example.org\n",
                       j_text(options, "url"), j_text(options, "data"), j_text(options, "listen"),
                       text_starts(j_text(options, "url"), "https:") ? "" : "# ", j_text(options, "email"));
}

static bool check_url_agrees(struct ctx *c, const char *url)
{
    return !url || strcasecmp(url, text_ends(url, "/") ? CONCAT(c, site.url, "/") : site.url) == 0
        || fail(c, E_CONFLICT, "%s has the url %s. Change it there, or leave --url out.", portal.config_path, site.url);
}

static bool ensure_config(struct ctx *c, const json_t *options)
{
    if (access(portal.config_path, F_OK) == 0) {
        printf("Keeping the config %s\n", portal.config_path);
        return portal_read_config(c) && check_url_agrees(c, j_text(options, "url"));
    }
    if (!j_text(options, "url"))
        return fail(c, E_INVALID, "--url needs the portal's address, such as https://cluster.example.org.");
    if (!file_make_folder(c, file_parent(c, portal.config_path), 0755)
        || !file_create(c, portal.config_path, bytes_of(config_text(c, options)), 0644))
        return false;
    if (portal_read_config(c))
        return printf("Wrote the config %s\n", portal.config_path) > 0;
    unlink(portal.config_path);
    return reword(c, "The options do not make a valid config, so none was written. %s", c->error.message);
}

static bool ensure_data_folder(struct ctx *c)
{
    if (access(portal.data_folder, F_OK) == 0)
        return true;

    const struct passwd *owner = geteuid() == 0 ? getpwnam("gatehouse") : NULL;
    return file_make_folder(c, portal.data_folder, 0700)
        && (!owner || chown(portal.data_folder, owner->pw_uid, owner->pw_gid) == 0
            || fail_errno(c, E_UNAVAILABLE, "Cannot give %s to the user gatehouse", portal.data_folder));
}

static bool add_first_admin(struct ctx *c, struct person *admin, const char *hash)
{
    bool has_admin;

    return db_one(c, "SELECT count(*) FROM person WHERE is_admin", IN(), OUT(&has_admin))
        && (!has_admin
            || fail(c, E_CONFLICT, "This site has an admin already. `gatehouse password set USER` resets a password."))
        && people_add(c, admin, hash) && people_adopt_account(c, admin->id, 0, NULL)
        && people_set_admin(c, admin, true, &has_admin);
}

bool command_init(struct ctx *c, char **arguments)
{
    json_t *options = OBJECT(c, {"data", J("/var/lib/gatehouse")}, {"listen", J("127.0.0.1:8080")},
                             {"full-name", J("Administrator")});
    const char *password, *hash;

    if (!read_options(c, arguments, options) || !ask_for_password(c, &password) || !password_hash(c, password, &hash))
        return false;

    struct person admin = {.username = j_text(options, "username"),
                           .full_name = j_text(options, "full-name"),
                           .email = j_text(options, "email")};
    return ensure_config(c, options) && ensure_data_folder(c) && portal_open(c, true) && tx_begin(c)
        && tx_end(c, add_first_admin(c, &admin, hash))
        && printf("Made the admin %s. Start the portal, and sign in at %s\n", admin.username, site.url) > 0;
}
