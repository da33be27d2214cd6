/* Takes events from gatehouse-mail. One that comes twice changes nothing, so a replay is harmless. */
#include "server/features/notifications/handlers.h"

#include "base/crypto.h"
#include "base/log.h"
#include "db/db.h"
#include "notify/signature.h"
#include "server/core/mirror/mirror.h"
#include "server/features/notifications/events.h"
#include "server/features/notifications/routing.h"
#include "server/features/notifications/settings.h"
#include "server/features/notifications/workers.h"

static bool check_signature(struct ctx *c, struct request *r)
{
    const char *given = input_header(r, SIGNATURE_HEADER), *right;

    return (given || fail(c, E_UNAUTHENTICATED, "This address is for gatehouse-mail, which signs what it sends."))
        && (*notification_config.mailprog_secret_file
            || fail(c, E_UNAUTHENTICATED, "The portal's config has no mailprog_secret_file under [notifications]."))
        && signature_of(c, notification_config.mailprog_secret_file, input_body(r), &right)
        && (secret_equal(given, right)
            || fail(c, E_UNAUTHENTICATED,
                    "The signature is wrong. gatehouse-mail and the portal need the same secret."));
}

static bool take_calls(struct ctx *c, const json_t *calls, bool *has_lone_job)
{
    json_t *call;
    size_t i;

    json_array_foreach (calls, i, call) {
        struct event event = {0};

        /* Refusing it would block the spool behind it. */
        if (!slurm_mail_read(c, call, &event.slurm))
            log_warning("gatehouse-mail sent \"%.200s\": %s", or_empty(j_text(call, "subject")), recover(c).message);
        else if (!route_by_script(c, &event, or_empty(j_text(call, "recipients"))))
            return false;
        *has_lone_job |= !event.array_id;
    }
    return true;
}

bool take_slurm_mail(struct ctx *c, struct request *r)
{
    bool has_lone_job = false;
    json_t *body;

    if (!check_signature(c, r) || !j_parse(c, input_body(r), &body))
        return false;

    json_t *calls = j_get(body, "calls");
    if (!json_is_array(calls))
        return fail_field(c, "calls", "Calls must be a list.");
    if (!(tx_begin(c) && tx_end(c, take_calls(c, calls, &has_lone_job))))
        return false;
    if (has_lone_job)
        mirror_wake(); /* its message waits for the mirror's figures */
    worker_wake(&detail_fetcher);
    return reply_value(r, OBJECT(c, {"taken", J((int64_t)json_array_size(calls))}));
}
