/* `groups`: nodes with commands and resources of their own. Each group is read as a task. */
#include "server/features/submit/dstack/parts.h"

#include <stdlib.h>

enum { MAX_GROUPS = 20 };

/* A service's only group says what the service itself would. */
static bool read_replica_group(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    if (value->first->next)
        return tree_fail(c, value,
                         "a service here is one job behind one address, so it can have only one group. "
                         "Run several groups as a task.");
    for (const struct tree *member = value->first->first; member; member = member->next) {
        struct tree renamed = *member;

        renamed.key = text_equal(member->key, "count") ? "replicas" : member->key;
        if (!text_equal(member->key, "name") && !dstack_read_key(c, &renamed, task))
            return false;
    }
    return true;
}

static bool read_node_group(struct ctx *c, const struct tree *item, const struct dstack_task *task,
                            struct dstack_task *group)
{
    *group = *task;
    group->nodes = 1, group->groups = NULL, group->group_count = 0;
    group->commands = j_array(c), group->ports = j_array(c);
    group->resources = (struct dstack_resources){.gpu_names = j_array(c)};
    group->lines = j_own(c, json_copy(task->lines));
    if (!tree_has_only(c, item, "a group", "name nodes resources commands ports"))
        return false;
    for (const struct tree *member = item->first; member; member = member->next)
        if (!text_equal(member->key, "name") && !dstack_read_key(c, member, group))
            return false;
    return json_array_size(group->commands) || task->image || tree_fail(c, item, "this group has no commands.");
}

bool dstack_read_groups(struct ctx *c, const struct tree *root, const struct tree *value, struct dstack_task *task)
{
    size_t count = 0;

    for (const struct tree *item = value->first; item; item = item->next, count++)
        if (item->kind != TREE_MAP)
            return tree_fail(c, item, "each of %s must be a map, with keys such as commands and resources.",
                             value->key);
    if (value->kind != TREE_LIST || count > MAX_GROUPS)
        return tree_fail(c, value, "%s must be a list of at most %d groups.", value->key, MAX_GROUPS);
    if (!count)
        return true;
    for (const struct tree *other = root->first; other; other = other->next) {
        if (other == value || other->kind == TREE_NULL)
            continue;
        if (text_has_word("nodes commands ports entrypoint replicas scaling", other->key))
            return tree_fail(c, other, "%s cannot stand beside %s.", other->key, value->key);
        if (text_equal(other->key, "resources"))
            dstack_warn(c, task, other, "resources is ignored: each group has its own.");
    }
    j_set(task->lines, "groups", value->line);
    task->resources = (struct dstack_resources){.gpu_names = j_array(c)};
    if (task->type == DSTACK_SERVICE)
        return read_replica_group(c, value, task);

    struct dstack_task *groups = NEW(c, struct dstack_task, count), *group = groups;
    int64_t nodes = 0;
    for (const struct tree *item = value->first; item; item = item->next, group++) {
        if (!read_node_group(c, item, task, group))
            return false;
        nodes += group->nodes;
        task->takes_arguments |= group->takes_arguments;
    }
    task->groups = groups, task->group_count = count, task->nodes = nodes;
    return true;
}

static bool take_index(const char **text, const char *before, int64_t *index)
{
    size_t digits = text_starts(*text, before) ? strspn(*text + strlen(before), DIGITS) : 0;

    if (!digits || digits > 6)
        return false;
    *index = strtoll(*text + strlen(before), NULL, 10);
    *text += strlen(before) + digits;
    return true;
}

bool dstack_read_address(struct ctx *c, const struct tree *at, const char *reference, struct dstack_task *task,
                         struct buffer *command)
{
    const char *rest = reference;
    int64_t group, node;

    if (task->type != DSTACK_TASK || !take_index(&rest, "groups[", &group) || !take_index(&rest, "].nodes[", &node)
        || !text_equal(rest, "].IP_ADDRESS"))
        return tree_fail(c, at, "%.60s must be written as groups[0].nodes[0].IP_ADDRESS, in a task.", reference);

    const char *mark = text_format(c, "DSTACK_ADDRESS_%" PRId64 "_%" PRId64, group, node);
    j_push(task->addresses,
           OBJECT(c, {"mark", J(mark)}, {"group", J(group)}, {"node", J(node)}, {"line", J(at->line)}));
    buffer_format(command, "@%s@", mark);
    return true;
}

bool dstack_mark_addresses(struct ctx *c, const struct dstack_task *task, json_t *marks)
{
    json_t *address;
    size_t i;

    json_array_foreach (task->addresses, i, address) {
        size_t group = (size_t)j_int(address, "group");
        int64_t rank = j_int(address, "node");

        if (group >= task->group_count || rank >= task->groups[group].nodes)
            return fail(c, E_INVALID,
                        "Line %" PRId64 ": the task has no groups[%zu].nodes[%" PRId64 "]. Both count from 0.",
                        j_int(address, "line"), group, rank);
        while (group--)
            rank += task->groups[group].nodes;
        j_set(marks, j_text(address, "mark"),
              text_format(c, "\"$(sed -n %" PRId64 "p <<<\"$DSTACK_NODES_IPS\")\"", rank + 1));
    }
    return true;
}
