/* What the files of handlers share. */
#pragma once

#include "server/core/http/route.h"
#include "server/features/storage/spaces.h"

/* The space that the path's :id names, if the actor may see it. */
MUST_USE bool path_space(struct request *r, struct space *space);

route_handler list_quotas, show_adopt, adopt_space, end_grant_now, repair_space, set_base, extend_folder, delete_folder;
MUST_USE bool count_needing_admin(struct ctx *c, int64_t *count);
