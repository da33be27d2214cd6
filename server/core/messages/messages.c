#include "server/core/messages/messages.h"

#include "db/db.h"
#include "notify/html.h"
#include "notify/slack.h"
#include "server/core/http/site.h"
#include "server/core/messages/outbox.h"
#include "server/core/messages/recipient.h"

bool message_address(struct ctx *c, const char *address, const char *subject, const char *text)
{
    const char *body = text_format(c, "%s\n\n-- \n%s, %s", text, site.name, site.url);

    return outbox_add_email(c, address, text_format(c, "[%s] %s", site.name, subject), body,
                            html_letter(c, subject, body, site.url));
}

static bool tell(struct ctx *c, int64_t id, const char *subject, const char *text, bool needs_email)
{
    struct recipient recipient;

    if (!recipient_get(c, id, &recipient))
        return false;

    bool by_slack = recipient.slack && text_has_word(recipient.choices.channels, "slack");
    bool by_email =
        needs_email || !by_slack || text_has_word(recipient.choices.channels, "email") || !slack_section_holds(c, text);
    if (by_email && !message_address(c, recipient.email, subject, text))
        return false;
    return !by_slack || outbox_add_direct_message(c, &recipient, subject, text, !by_email);
}

bool message_person(struct ctx *c, int64_t id, const char *subject, const char *text)
{
    return tell(c, id, subject, text, false);
}

bool message_alert(struct ctx *c, int64_t id, const char *subject, const char *text)
{
    return tell(c, id, subject, text, true);
}

bool message_admins(struct ctx *c, const char *subject, const char *text)
{
    json_t *admins, *admin;
    size_t i;

    if (!db_column(c, "SELECT id FROM person WHERE is_admin AND state = 'active' AND id <> :me", IN(), &admins))
        return false;
    json_array_foreach (admins, i, admin)
        if (!message_person(c, json_integer_value(admin), subject, text))
            return false;
    return true;
}

bool message_leads(struct ctx *c, int64_t id, const char *subject, const char *text)
{
    json_t *leads, *lead;
    size_t i;

    if (!db_column(c,
                   "SELECT person_id FROM member JOIN person ON person.id = person_id"
                   " WHERE team_id = ? AND role <> 'member' AND state = 'active'",
                   IN(id), &leads))
        return false;
    json_array_foreach (leads, i, lead)
        if (json_integer_value(lead) != c->actor.id && !message_person(c, json_integer_value(lead), subject, text))
            return false;
    return json_array_size(leads) || message_admins(c, subject, text);
}
