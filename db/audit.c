#include "db/audit.h"

#include "db/db.h"

bool audit(struct ctx *c, const char *action, const char *subject, const char *detail)
{
    return db_run(c,
                  "INSERT INTO audit (created_at, actor, address, action, subject, detail)"
                  " VALUES (:now, :actor, :address, :action, :subject, :detail)",
                  IN(NAMED(actor, c->actor.name ? c->actor.name : "(portal)"), or_empty(c->actor.address), action,
                     subject, or_empty(detail)));
}

/* Ids rise with time, so the oldest rows are found without an index. */
bool audit_prune(struct ctx *c, int64_t before, int64_t count)
{
    return db_run(c,
                  "DELETE FROM audit WHERE id IN (SELECT id FROM audit ORDER BY id LIMIT :count)"
                  " AND created_at < :before",
                  IN(count, before));
}
