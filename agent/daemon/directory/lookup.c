#include "agent/daemon/directory/lookup.h"

#include <grp.h>
#include <pwd.h>

int lookup_gids(const char *username, gid_t gids[MAX_USER_GROUPS])
{
    const struct passwd *entry = getpwnam(username);

    return entry ? getgrouplist(username, entry->pw_gid, gids, &(int){MAX_USER_GROUPS}) : 0;
}

bool is_in_group(const char *username, const char *group)
{
    const struct group *entry = getgrnam(group);
    gid_t gids[MAX_USER_GROUPS];

    if (!entry)
        return false;
    gid_t wanted = entry->gr_gid;
    for (int count = lookup_gids(username, gids); count-- > 0;)
        if (gids[count] == wanted)
            return true;
    return false;
}

json_t *lookup_members(struct ctx *c, const char *group)
{
    const struct group *entry = getgrnam(group);
    json_t *names = j_array(c);

    for (size_t i = 0; entry && entry->gr_mem[i]; i++)
        j_push(names, entry->gr_mem[i]);
    return names;
}
