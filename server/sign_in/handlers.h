/* The handlers in routes.c's table. Private to this feature. */
#pragma once

#include "server/http/route.h"

/* sign_in.c */
route_handler show_home, sign_in, sign_out, send_reset_link, show_reset, reset_password;
/* account.c */
route_handler show_account, change_password, ask_to_change_email, show_email_change, change_email;
