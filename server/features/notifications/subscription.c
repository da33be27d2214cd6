/* The link at the foot of job mail. It works without signing in, since the reader may have no account. */
#include "server/features/notifications/handlers.h"

#include "db/db.h"
#include "server/core/messages/recipient.h"

#define UNKNOWN_LINK "This link is not known. It may have been cut short when it was copied."

static bool set_stopped(struct ctx *c, const char *token, bool is_stopped)
{
    return subscription_set_stopped(c, token, is_stopped) || not_found(c, UNKNOWN_LINK);
}

bool show_subscription(struct ctx *c, struct request *r)
{
    json_t *subscription;

    return (db_row(c, "SELECT address, token, is_stopped FROM subscription WHERE token = ?", IN(path_text(r, "token")),
                   &subscription)
            || not_found(c, UNKNOWN_LINK))
        && reply_value(r, subscription);
}

bool change_subscription(struct ctx *c, struct request *r)
{
    const char *token = input_bytes(r, "token").data;

    return tx_begin(c) && tx_end(c, set_stopped(c, token, !input_flag(r, "resume")))
        && reply_done(r, text_format(c, "/unsubscribe/%s", url_encode(c, token)), NULL);
}

/* A mail program's own button (RFC 8058). */
bool unsubscribe_now(struct ctx *c, struct request *r)
{
    return tx_begin(c) && tx_end(c, set_stopped(c, path_text(r, "token"), true))
        && reply_value(r, OBJECT(c, {"is_stopped", J(YES)}));
}
