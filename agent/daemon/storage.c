/* Verbs for limits, usage and shared folders. Their work is in storage/. */
#include "agent/daemon/storage/sharing.h"
#include "agent/daemon/storage/work.h"
#include "agent/daemon/verbs.h"
#include "base/names.h"

static bool on_space(struct ctx *c, struct call *call, const struct volume *volume, const char *lane, volume_work *work)
{
    struct space space;
    const char *name;

    return call_name(c, call, "name", &name) && space_named(c, volume, name, &space)
        && volume_run(c, call, space.volume, lane, work, &space);
}

static bool on_either_kind(struct ctx *c, struct call *call, const char *lane, volume_work *work)
{
    const struct volume *volume;

    return call_volume(c, call, &volume) && on_space(c, call, volume, lane, work);
}

bool verb_storage_read(struct ctx *c, struct call *call)
{
    const struct volume *volume;

    json_t *others = j_object(c);

    for (volume = folders.next; volume; volume = volume->next)
        j_set(others, volume->kind, volume->holds);
    j_set(call->result, "others", others);
    if (!call_volume(c, call, &volume))
        return false;
    /* The portal asks about folders whether the site has them or not. */
    return !*volume->quota.root || volume_run(c, call, volume, "read", usage_read, (void *)volume);
}

bool verb_storage_limit(struct ctx *c, struct call *call)
{
    return on_either_kind(c, call, "change", limit_set);
}

bool verb_storage_adopt(struct ctx *c, struct call *call)
{
    return on_either_kind(c, call, "read", space_adopt);
}

bool verb_storage_scan(struct ctx *c, struct call *call)
{
    return on_either_kind(c, call, "walk", space_scan);
}

bool verb_folder_check(struct ctx *c, struct call *call)
{
    return on_space(c, call, &folders, "look", folder_check);
}

bool verb_folder_ensure(struct ctx *c, struct call *call)
{
    struct space space;
    const char *name;

    if (!call_name(c, call, "name", &name) || !space_named(c, &folders, name, &space))
        return false;
    if (!space.dir.project && !name_is_valid(name)) /* an adopted one keeps the name that the site gave it */
        return refuse(c, "a new folder's name must be " NAME_RULE ".");
    /* The directory is asked outside the volume's child, whose silence would pass for a hung file system. */
    return sharing_prepare(c, call, &space) && volume_run(c, call, &folders, "change", folder_ensure, &space);
}

bool verb_folder_apply_acls(struct ctx *c, struct call *call)
{
    return on_space(c, call, &folders, "spread", folder_apply_acls);
}

bool verb_folder_delete(struct ctx *c, struct call *call)
{
    return on_space(c, call, &folders, "walk", folder_delete) && sharing_end(c, j_text(call->arguments, "name"));
}
