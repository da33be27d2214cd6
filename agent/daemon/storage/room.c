#include "agent/daemon/storage/room.h"

#include <stdlib.h>

enum { ROOM_BYTES = 16 << 20 };

static bool read_now(struct ctx *c, const struct room *room, struct quota_dir *now)
{
    *now = (struct quota_dir){room->space->dir.name, room->space->dir.project};
    return quota_read(c, &room->space->volume->quota, now, 1);
}

static bool is_on_loan(const struct room *room, const struct quota_dir *now)
{
    return room->loans
        && llabs(now->limit.bytes - room->lent_bytes) < room->space->volume->quota.backend->granule_bytes;
}

bool room_lend(struct ctx *c, struct room *room)
{
    const struct quota_volume *volume = &room->space->volume->quota;
    struct quota_dir now = {0};

    if (volume->backend->set && !read_now(c, room, &now))
        return false;
    if (!now.limit.bytes || now.limit.bytes >= now.used.bytes + ROOM_BYTES)
        return true;
    if (!is_on_loan(room, &now))
        room->own = now.limit;
    room->loans++;
    room->lent_bytes = now.used.bytes + ROOM_BYTES;
    return quota_set(c, volume, &now, (struct quota_amount){room->lent_bytes, now.limit.files});
}

bool room_take_back(struct ctx *c, struct room *room)
{
    struct quota_dir now;

    return read_now(c, room, &now)
        && (!is_on_loan(room, &now) || quota_set(c, &room->space->volume->quota, &now, room->own));
}
