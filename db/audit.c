#include "db/audit.h"

#include "db/db.h"

bool audit(struct ctx *c, const char *action, const char *subject, const char *detail)
{
    return db_run(
        c, "INSERT INTO audit (created_at, actor, address, action, subject, detail) VALUES (:now, ?, ?, ?, ?, ?)",
        IN(c->actor.name ? c->actor.name : "(portal)", or_empty(c->actor.address), action, subject, or_empty(detail)));
}
