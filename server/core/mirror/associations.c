#include "server/core/mirror/associations.h"

#include "db/db.h"

/* An empty list admits all. So does one that only keeps some out, to whoever is not among those. */
static bool admits(struct ctx *c, const json_t *list, const json_t *mine)
{
    bool has_welcome = false, is_welcome = false;
    json_t *each;
    size_t i;

    json_array_foreach (list, i, each) {
        const char *name = json_string_value(each);

        if (*name == '-' && j_includes(mine, name + 1))
            return false;
        has_welcome = has_welcome || *name != '-';
        is_welcome = is_welcome || j_includes(mine, name);
    }
    return is_welcome || !has_welcome;
}

bool cluster_my_reservations(struct ctx *c, json_t **names)
{
    json_t *users, *accounts, *groups, *rows, *row;
    size_t i;

    *names = j_array(c);
    if (!db_column(c, "SELECT username FROM my_cluster_name", IN(), &users)
        || !db_column(c, "SELECT DISTINCT above FROM my_account_line", IN(), &accounts)
        || !db_column(c, "SELECT coalesce(unix_group, name) FROM team WHERE gid AND id IN my_team", IN(), &groups)
        || !db_rows(c,
                    "SELECT name, access_json FROM mirror.reservation WHERE ends_at > :now AND access_json <> '{}'"
                    " ORDER BY starts_at",
                    IN(), &rows))
        return false;
    json_array_foreach (rows, i, row)
        if (admits(c, j_get(row, "access.users"), users) && admits(c, j_get(row, "access.accounts"), accounts)
            && admits(c, j_get(row, "access.groups"), groups))
            j_push(*names, j_text(row, "name"));
    return true;
}

bool cluster_choices(struct ctx *c, struct cluster_choices *choices)
{
    return db_column(c,
                     "SELECT name FROM mirror.partition WHERE iif(EXISTS (SELECT 1 FROM my_association),"
                     " name IN (SELECT partition FROM my_choice), name IN visible_partition) ORDER BY rowid",
                     IN(), &choices->partitions)
        && db_column(c, "SELECT DISTINCT qos FROM my_choice ORDER BY qos", IN(), &choices->qos)
        && cluster_my_reservations(c, &choices->reservations);
}

bool cluster_my_associations(struct ctx *c, struct associations *associations)
{
    json_t *rows, *row;
    size_t i;

    if (!db_rows(c,
                 "SELECT account, partition, default_qos, qos_json, is_default FROM my_association"
                 " ORDER BY is_default DESC, account, partition",
                 IN(), &rows))
        return false;
    *associations = (struct associations){NEW(c, struct association, json_array_size(rows) + 1), json_array_size(rows)};
    json_array_foreach (rows, i, row)
        associations->items[i] =
            (struct association){j_text(row, "account"), j_text(row, "partition"), j_text(row, "default_qos"),
                                 j_get(row, "qos"), j_bool(row, "is_default")};
    return true;
}

static const struct db_field limit_fields[] = {
    FIELD(struct held_limit, reason),
    FIELD(struct held_limit, holder),
    FIELD(struct held_limit, is_own),
    FIELD(struct held_limit, amount),
    {0},
};

/* An account's Max limits come down to its users' associations. Its Grp limits hold for all below it together. */
bool association_limits(struct ctx *c, const struct association *association, struct held_limits *limits)
{
    return db_structs(c,
                      "SELECT reason, holder, username <> '' AS is_own, amount FROM mirror.slurm_limit"
                      " WHERE reason GLOB 'Assoc*' AND iif(username = '', reason GLOB 'AssocGrp*'"
                      " AND holder IN (SELECT above FROM my_account_line WHERE account = :account),"
                      " username IN my_cluster_name AND holder = :account AND partition = :partition)"
                      " ORDER BY is_own DESC, holder <> :account, rowid",
                      IN(association->account, association->partition), limit_fields, limits);
}

bool qos_limits(struct ctx *c, const char *qos, struct held_limits *limits)
{
    return db_structs(c,
                      "SELECT reason, holder, false AS is_own, amount FROM mirror.slurm_limit"
                      " WHERE reason NOT GLOB 'Assoc*' AND holder = ? ORDER BY rowid",
                      IN(qos), limit_fields, limits);
}
