/* What messages give the portal. */
#include "server/core/portal/feature.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/core/messages/outbox.h"
#include "server/core/messages/recipient.h"

static int64_t kept_seconds;

static const struct setting settings[] = {{"retention", "messages", setting_retention, &kept_seconds, "365d"}, {0}};

static bool alert_admins(struct ctx *c, const char *subject, const char *cause)
{
    return message_admins(c, subject, text_format(c, "%s\n\n%s", cause, site_link(c, "/tasks")));
}

static bool start(struct ctx *c)
{
    task_alert = alert_admins;
    return true;
}

static bool follow_person(struct ctx *c, int64_t person_id, enum person_change change)
{
    return change != CREDENTIALS_VOIDED || recipient_set_slack(c, person_id, NULL);
}

const struct feature messages_feature = {
    .settings = settings,
    .tasks = TASKS(&send_mail_task, &send_job_mail_task, &send_job_slack_task),
    .retention = &(const struct retention){&kept_seconds, outbox_prune},
    .start = start,
    .person_changed = follow_person,
};
