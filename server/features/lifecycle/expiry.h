/* End dates: their reminders, what happens when one comes, and the request to move one. */
#pragma once

#include "server/core/requests/requests.h"

extern struct worker expiry_worker;
/* Its details are `until`, `former_end` and, unless it is for the asker's own account, `group`. */
extern const struct request_kind renewal_kind;
