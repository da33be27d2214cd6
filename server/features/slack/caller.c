#include "server/features/slack/slack.h"

#include "base/crypto.h"
#include "base/file.h"
#include "base/log.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/portal/events.h"

#define MAX_SKEW_SECONDS (5 * MINUTE)

static const char *signing_secret;

bool slack_read_signing_secret(struct ctx *c)
{
    struct bytes file;

    if (!*slack_app.signing_secret_file)
        return !slack_app.has_approval_buttons
            || fail(c, E_INVALID, "[slack] approval_buttons needs signing_secret_file.");
    if (!file_read(c, AT_FDCWD, slack_app.signing_secret_file, 4096, &file))
        return reword(c, "[slack] signing_secret_file: %s", c->error.message);
    signing_secret = text_trim(c, file.data);
    return *signing_secret
        || fail(c, E_INVALID, "[slack] signing_secret_file: %s is empty.", slack_app.signing_secret_file);
}

static const char *signature_of(struct ctx *c, const char *timestamp, struct bytes body)
{
    struct buffer content = buffer_new(c), signature = buffer_new(c);

    buffer_format(&content, "v0:%s:", timestamp);
    buffer_add_bytes(&content, body.data, body.size);

    struct bytes mac = crypto_hmac_sha256(c, bytes_of(signing_secret), buffer_bytes(&content));
    buffer_add(&signature, "v0=");
    for (size_t i = 0; i < mac.size; i++)
        buffer_format(&signature, "%02x", (unsigned char)mac.data[i]);
    return signature.data;
}

bool slack_verify(struct ctx *c, struct request *r)
{
    const char *timestamp = input_header(r, "x-slack-request-timestamp");
    int64_t sent_at;

    if (!signing_secret || !text_to_int(timestamp, &sent_at)
        || !secret_equal(input_header(r, "x-slack-signature"), signature_of(c, timestamp, input_body(r))))
        return fail(c, E_UNAUTHENTICATED, "This request does not carry Slack's signature.");
    return imaxabs(clock_now() - sent_at) <= MAX_SKEW_SECONDS
        || fail(c, E_UNAUTHENTICATED, "This request's timestamp is more than five minutes from the portal's clock.");
}

bool slack_act_as(struct ctx *c, const char *member_id)
{
    c->actor.address = text_format(c, "Slack %.30s", or_empty(member_id));
    return (db_one(c,
                   "SELECT id, username, is_admin FROM slack_link JOIN person ON id = person_id"
                   " WHERE member_id = ? AND state = 'active'",
                   IN(member_id), OUT(&c->actor.id, &c->actor.name, &c->actor.is_admin))
            && events_limit_rights(c))
        || (recover_from(c, E_NOT_FOUND)
            && fail(c, E_FORBIDDEN, "Your Slack account is not linked to an active account of %s. Link it at %s",
                    site.name, site_link(c, "/slack")));
}

const char *slack_complaint(struct ctx *c)
{
    struct error error = recover(c);

    if (error.code != E_INTERNAL)
        return error.message;
    log_error("Slack: %s", error.message);
    return "The portal has a fault. Its log holds the details for an admin.";
}
