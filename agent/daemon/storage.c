/* Verbs for limits, usage and shared folders. Their work is in storage/. */
#include "agent/daemon/storage/verbs.h"

static bool on_space(struct ctx *c, struct call *call, const struct volume *volume, const char *lane, volume_work *work)
{
    struct space space;
    const char *name;

    return call_name(c, call, "name", &name) && space_named(c, volume, name, &space)
        && volume_run(c, call, volume, lane, work, &space);
}

static bool on_either_kind(struct ctx *c, struct call *call, const char *lane, volume_work *work)
{
    const struct volume *volume;

    return call_volume(c, call, &volume) && on_space(c, call, volume, lane, work);
}

static bool read_usage(struct ctx *c, struct call *call)
{
    const struct volume *volume;

    /* The portal asks about folders whether the site has them or not. */
    return call_volume(c, call, &volume)
        && (!*volume->quota.root || volume_run(c, call, volume, "read", usage_read, (void *)volume));
}

static bool set_limit(struct ctx *c, struct call *call)
{
    return on_either_kind(c, call, "change", limit_set);
}

static bool adopt(struct ctx *c, struct call *call)
{
    return on_either_kind(c, call, "read", space_adopt);
}

static bool scan(struct ctx *c, struct call *call)
{
    return on_either_kind(c, call, "walk", space_scan);
}

static bool check_folder(struct ctx *c, struct call *call)
{
    return on_space(c, call, &folders, "look", folder_check);
}

static bool ensure_folder(struct ctx *c, struct call *call)
{
    return on_space(c, call, &folders, "change", folder_ensure);
}

static bool spread_members(struct ctx *c, struct call *call)
{
    return on_space(c, call, &folders, "spread", folder_spread);
}

static bool delete_folder(struct ctx *c, struct call *call)
{
    return on_space(c, call, &folders, "walk", folder_delete);
}

static const struct verb verbs[] = {
    {"storage.read", read_usage, .is_frequent = true},
    {"storage.limit", set_limit},
    {"storage.adopt", adopt},
    {"storage.scan", scan},
    {"folder.check", check_folder},
    {"folder.ensure", ensure_folder},
    {"folder.spread", spread_members},
    {"folder.delete", delete_folder},
    {0},
};

const struct module storage_module = {verbs, volume_settings, volumes_start};
