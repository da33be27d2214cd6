#include "server/features/operations/restore.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/portal/events.h"
#include "server/core/portal/portal.h"

bool restore_reconcile(struct ctx *c, bool has_old_database, json_t *report)
{
    const char *second = has_old_database ? "/restore_with_old.sql" : "/restore_without_old.sql";
    json_t *sentence;
    size_t i;

    for (const struct embedded_file *file = server_sql; file->name; file++)
        if ((text_ends(file->name, "/restore.sql") || text_ends(file->name, second))
            && !db_script_column(c, file->content.data, report))
            return false;
    json_array_foreach (report, i, sentence)
        if (!audit(c, "site.reconciled", "restore", json_string_value(sentence)))
            return false;
    return events_restored(c);
}
