/* Lists of requests, and deciding several at once. */
#pragma once

#include "server/groups/groups.h"

enum { MAX_COMMENT_CHARACTERS = 4000 };

/* SQL: the one rule for who sees a request. */
#define REQUEST_IS_VISIBLE "(:admin OR request.person_id = :me OR request.team_id IN " TEAMS_I_LEAD ")"
#define SELECT_REQUESTS(columns)                                                                                       \
    "SELECT request.id, request.kind, request.state, summary, person.username AS user, team.name AS 'group',"          \
    " request.created_at, decided_at, " columns " FROM request JOIN person ON person.id = request.person_id"           \
    " LEFT JOIN team ON team.id = request.team_id WHERE " REQUEST_IS_VISIBLE

route_handler list_requests, show_inbox, approve_several, reject_several;
MUST_USE bool count_waiting(struct ctx *c, int64_t *count);
