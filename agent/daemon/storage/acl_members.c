#include "agent/daemon/storage/acl_members.h"

#include "agent/daemon/managed.h"
#include "agent/daemon/record.h"
#include "base/names.h"

#include <acl/libacl.h>
#include <errno.h>
#include <sys/xattr.h>

enum { MAX_MEMBERS = 250 };

/* Someone whom the agent does not manage is left out rather than refused, so that a removal always goes through. */
static bool read_uids(struct ctx *c, const json_t *names, json_t **uids)
{
    const json_t *name;
    size_t i;

    *uids = j_array(c);
    json_array_foreach (names, i, name) {
        struct ctx step = ctx_child(c);
        int64_t uid = 0;

        if (!ctx_return(c, &step,
                        !name_is_usable(json_string_value(name))
                            || record_read(&step, "users", json_string_value(name), &uid)))
            return false;
        if (uid)
            j_push(*uids, uid);
    }
    return true;
}

bool read_acl_members(struct ctx *c, const struct call *call, struct acl_members *members)
{
    const char *group, *owner;
    struct unix_group team;
    int64_t owner_uid;

    if (!call_name(c, call, "group", &group) || !managed_group(c, group, &team)
        || !sharing_read(c, j_text(call->arguments, "name"), &members->sharing) || !call_name(c, call, "owner", &owner)
        || !managed_ever(c, owner) || !record_read(c, "users", owner, &owner_uid)
        || !read_uids(c, j_get(call->arguments, "writers"), &members->writers)
        || !read_uids(c, j_get(call->arguments, "readers"), &members->readers)
        || !read_uids(c, j_get(call->arguments, "former"), &members->former))
        return false;
    members->owner = (uid_t)owner_uid;
    members->has_acls = text_equal(members->sharing.way, BY_ACL);
    members->group = members->has_acls ? team.gid : members->sharing.gid;
    if (!members->has_acls && !members->group)
        return fail(c, E_UNAVAILABLE, "The folder's Unix group has not been set up yet.");
    return json_array_size(members->writers) + json_array_size(members->readers) <= MAX_MEMBERS
        || refuse(c, "a folder can have at most %d members.", MAX_MEMBERS);
}

bool uids_include(const json_t *uids, uid_t uid)
{
    for (size_t i = 0; i < json_array_size(uids); i++)
        if (json_integer_value(json_array_get(uids, i)) == uid)
            return true;
    return false;
}

static void free_acl(void *acl)
{
    acl_free(acl);
}

static void add_entries(struct buffer *text, const json_t *uids, const char *rights)
{
    for (size_t i = 0; rights && i < json_array_size(uids); i++)
        buffer_format(text, ",u:%lld:%s", json_integer_value(json_array_get(uids, i)), rights);
}

static const char *rights_in(mode_t bits)
{
    return (const char *[]){"---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"}[bits & 7];
}

bool build_acl(struct ctx *c, const struct acl_members *members, mode_t mode, const char *writers_rights,
               const char *readers_rights, acl_t *acl)
{
    struct buffer text = buffer_new(c);

    buffer_format(&text, "u::%s,g::---,m::%s,o::---", rights_in(mode >> 6), rights_in(mode >> 3));
    add_entries(&text, members->writers, writers_rights);
    add_entries(&text, members->readers, readers_rights);
    if (!(*acl = acl_from_text(text.data)))
        return fail_errno(c, E_INTERNAL, "acl_from_text");
    arena_defer(&c->arena, free_acl, *acl);
    return acl_valid(*acl) == 0 || refuse(c, "a member is named twice.");
}

bool has_acl(const char *path, acl_type_t type, acl_t wanted)
{
    acl_t present = acl_get_file(path, type);
    bool is_same = present && acl_cmp(present, wanted) == 0;

    acl_free(present);
    return is_same;
}

bool put_acl(const char *path, acl_type_t type, acl_t wanted)
{
    return has_acl(path, type, wanted) || acl_set_file(path, type, wanted) == 0;
}

bool drop_acls(const char *path)
{
    static const char *const names[] = {"system.posix_acl_access", "system.posix_acl_default"};

    for (size_t i = 0; i < COUNT(names) && acl_extended_file(path) == 1; i++)
        if (removexattr(path, names[i]) != 0 && errno != ENODATA)
            return false;
    return true;
}
