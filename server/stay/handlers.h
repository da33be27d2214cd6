#pragma once

#include "db/task.h"
#include "server/http/route.h"

route_handler show_renewal_form, ask_to_renew;
route_handler show_login_check, publish_again;
route_handler list_mailings, send_mailing;
extern const struct task_kind mailing_task;
