/* What an import does for each person once they have their rows. A later run does whatever this one did not. */
#include "server/features/import/import.h"

#include "agent/client.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/directory.h"
#include "server/core/accounts/people.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/features/storage/storage.h"

enum { INVITATION_DAYS = 14 };

static bool send_keys(struct ctx *c, const json_t *user)
{
    json_t *keys;

    return db_rows(c, "SELECT type, blob, expires_at AS expires FROM ssh_key WHERE person_id = ? ORDER BY id",
                   IN(j_int(user, "id")), &keys)
        && agent_call(c, "keys.publish",
                      OBJECT(c, {"user", J(j_text(user, "name"))}, {"keys", J(keys)}, {"is_file_only", J(YES)}), NULL);
}

static bool publish_keys(struct ctx *c, struct import *import, const json_t *user)
{
    if (j_bool(user, "has_key_file"))
        return true;
    if (!import->is_dry_run && !send_keys(c, user))
        return false;
    import->counts.key_files++;
    import_say(&import->changes, "file    %s/%s", j_text(import->site, "key_folder"), j_text(user, "name"));
    return true;
}

static bool adopt_home(struct ctx *c, struct import *import, const json_t *user)
{
    bool is_adopted;

    if (!db_one(c, "SELECT count(*) FROM space WHERE kind = 'home' AND name = ?", IN(j_text(user, "name")),
                OUT(&is_adopted)))
        return false;
    if (is_adopted)
        return true;
    if (!j_bool(user, "is_home_in_root")) {
        import_say(&import->notes,
                   "Home not adopted: %s. It is not directly in home_root, or in a [volume] that holds homes.",
                   j_text(user, "home"));
    } else if (!import->is_dry_run && !storage_adopt_home(c, j_int(user, "id"), j_text(user, "name"))) {
        import_say(&import->notes, "Home not adopted: %s. %s", j_text(user, "home"), recover(c).message);
    } else {
        import->counts.homes++;
        import_say(&import->changes, "home    %s, keeping its limit", j_text(user, "home"));
    }
    return true;
}

static bool mail_invitation(struct ctx *c, const json_t *user, const char *email)
{
    int64_t id = j_int(user, "id");
    struct buffer text = buffer_new(c);
    const char *url;

    buffer_format(&text,
                  "The cluster now has a web portal, where you can follow your jobs, manage your SSH keys and ask for "
                  "storage. Your account %s and your files stay as they are.\n\n",
                  j_text(user, "name"));
    if (directory_takes_passwords())
        buffer_format(&text, "Sign in with that username and your usual password:\n%s", site_link(c, "/sign-in"));
    else if (people_password_link(c, id, INVITATION_DAYS * DAY, &url))
        buffer_format(&text, "Choose a password for the portal. The link works once, for %d days.\n%s", INVITATION_DAYS,
                      url);
    else
        return false;
    if (j_text(user, "home"))
        buffer_format(&text, "\n\nThen check that the SSH keys which you use are listed:\n%s", site_link(c, "/keys"));
    return message_address(c, email, "Your account is in the new portal", text.data)
        && db_run(c, "UPDATE imported_person SET invited_at = :now WHERE person_id = ?", IN(id))
        && audit(c, "person.invited", j_text(user, "name"), NULL);
}

static bool invite(struct ctx *c, struct import *import, const json_t *user)
{
    const char *email = j_text(user, "email");

    /* A dry run has undone the rows of new people. */
    if (!(import->is_dry_run && j_bool(user, "is_new"))
        && !db_one(c,
                   "SELECT email FROM imported_person JOIN person ON id = person_id"
                   " WHERE id = ? AND invited_at IS NULL AND password_hash IS NULL",
                   IN(j_int(user, "id")), OUT(&email)))
        return recover_from(c, E_NOT_FOUND);
    if (!import->is_dry_run && !(tx_begin(c) && tx_end(c, mail_invitation(c, user, email))))
        return false;
    import->counts.invitations++;
    import_say(&import->changes, "invite  %s <%s>", j_text(user, "name"), email);
    return true;
}

static bool for_each_person(struct ctx *c, struct import *import, json_t *people,
                            bool (*work)(struct ctx *c, struct import *import, const json_t *user))
{
    const char *name;
    json_t *user;

    json_object_foreach (people, name, user) {
        struct ctx step = ctx_child(c);

        if (!ctx_return(c, &step, !j_int(user, "id") || work(&step, import, user)))
            return false;
    }
    return true;
}

bool import_finish(struct ctx *c, struct import *import)
{
    if (!for_each_person(c, import, import->users, publish_keys))
        return false;
    if (import->takes_homes && !for_each_person(c, import, import->users, adopt_home))
        return false;
    return !import->invites
        || (for_each_person(c, import, import->users, invite) && for_each_person(c, import, import->admins, invite));
}
