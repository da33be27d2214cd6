/* The part of spaces.h that answers the core. */
#include "server/features/storage/spaces.h"

#include "db/db.h"
#include "server/features/storage/folders.h"

bool spaces_add_to_handover(struct ctx *c, int64_t person_id, json_t *value)
{
    json_t *spaces;

    if (!db_rows(c,
                 "SELECT id, kind, name, path, owner_id IS :person_id AS is_owner, iif(read_at, used_bytes,"
                 " NULL) AS used_bytes, iif(read_at, used_files, NULL) AS used_files FROM space"
                 " WHERE owner_id = :person_id OR id IN (SELECT space_id FROM space_member"
                 " WHERE person_id = :person_id AND access = 'write') ORDER BY kind <> 'home', is_owner DESC, name",
                 IN(person_id), &spaces))
        return false;
    j_set(value, "spaces", spaces);
    return true;
}

bool spaces_follow_restore(struct ctx *c)
{
    json_t *homes, *folders, *id;
    size_t i;

    if (!db_column(c,
                   "SELECT id FROM space_status JOIN fact_space USING (kind, name)"
                   " WHERE kind = 'home' AND limit_bytes IS NOT total_limit_bytes",
                   IN(), &homes)
        || !db_column(c, "SELECT id FROM space WHERE kind = 'folder' AND state IN ('open', 'closed')", IN(), &folders))
        return false;
    json_array_foreach (folders, i, id)
        if (!task_remove(c, &delete_folder_task, json_integer_value(id)))
            return false;
    return task_add_each(c, &follow_base_task, homes) && task_add_each(c, &sync_folder_task, folders)
        && task_add_each(c, &apply_acls_task, folders);
}
