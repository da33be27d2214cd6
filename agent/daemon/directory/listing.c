#include "agent/daemon/directory/listing.h"

#include "agent/daemon/directory/session.h"
#include "agent/daemon/settings.h"
#include "base/names.h"

static bool send_text(struct ctx *c, struct call *call, const char *text)
{
    return call_sink(call).write(c, call, bytes_of(text));
}

bool listing_begin(struct ctx *c, struct call *call)
{
    return send_text(c, call, "{\"items\":[");
}

static bool listing_add(struct ctx *c, struct call *call, const json_t *item)
{
    return send_text(c, call, text_format(c, "%s,", j_dump(c, item)));
}

bool listing_add_each(struct ctx *c, struct call *call, const json_t *names,
                      bool (*describe)(struct ctx *c, const char *name, json_t *item, void *state), const char *kind,
                      void *state)
{
    json_t *name;
    size_t i;

    json_array_foreach (names, i, name) {
        struct ctx step = ctx_child(c);
        json_t *item = OBJECT(&step, {"kind", J(kind)}, {"name", J(name)});

        if (!ctx_return(c, &step,
                        describe(&step, or_empty(json_string_value(name)), item, state)
                            && listing_add(&step, call, item)))
            return false;
    }
    return true;
}

static bool describe_entry(struct ctx *c, const char *name, json_t *item, void *session)
{
    json_t *entry = NULL;

    if (name_is_usable(name) && !session_find_user(c, session, name, "displayName cn mail sshPublicKey", &entry)
        && !recover_from(c, E_CONFLICT))
        return false;
    if (entry) {
        j_set(item, "full_name", entry_value(entry, entry_value(entry, "displayName") ? "displayName" : "cn"));
        j_set(item, "email", entry_value(entry, "mail"));
        j_set(item, "keys", j_get(entry, "sshPublicKey"));
    }
    return true;
}

/* One search for each name, since servers cap the size of a reply. */
static bool send_entries(struct ctx *c, struct call *call, struct session *session)
{
    return listing_add_each(c, call, call->arguments, describe_entry, "entry", session);
}

bool listing_add_entries(struct ctx *c, struct call *call, json_t *names)
{
    return !*config.ldap.url || in_session(c, &(struct call){names, call->result, call->client}, send_entries);
}

bool listing_end(struct ctx *c, struct call *call)
{
    return send_text(c, call, "{}]}");
}
