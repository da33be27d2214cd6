/* A connection to the site's LDAP server, always over TLS with its certificate checked. */
#pragma once

#include "agent/daemon/verb.h"

struct session;
typedef bool session_work(struct ctx *c, struct call *call, struct session *session);

/* Checks the settings and loads the library, if the config names a server. */
MUST_USE bool sessions_start(struct ctx *c);

/* Runs `work`, bound as the configured user, in a child that has given up root. A server that cannot be reached or
 * that stops answering is E_UNAVAILABLE. */
MUST_USE bool in_session(struct ctx *c, struct call *call, session_work *work);

/* The entries below `base` that match. Each has its `dn`, and a list for each of the `attributes` (spaces between). */
MUST_USE bool session_search(struct ctx *c, struct session *session, const char *base, const char *filter,
                             const char *attributes, json_t **entries);
/* The one account with this name, which name_is_valid accepts, or NULL. */
MUST_USE bool session_find_user(struct ctx *c, struct session *session, const char *name, const char *attributes,
                                json_t **entry);
const char *entry_value(const json_t *entry, const char *attribute); /* the first, or NULL */

/* Each member of `attributes` is a text or a list of texts. */
MUST_USE bool session_add(struct ctx *c, struct session *session, const char *dn, json_t *attributes);
/* Adding a value that is there, or deleting one that is not, succeeds. */
enum change { ADD_VALUES, DELETE_VALUES, REPLACE_VALUES };
MUST_USE bool session_change(struct ctx *c, struct session *session, const char *dn, enum change change,
                             json_t *attributes);

/* Binds anew, as someone else. A password that the server turns down is E_UNAUTHENTICATED. */
MUST_USE bool session_bind(struct ctx *c, struct session *session, const char *dn, const char *password);
