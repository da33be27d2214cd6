/* The handlers in routes.c's table. Private to this feature. */
#pragma once

#include "server/core/http/route.h"

/* sign_in.c */
route_handler show_home, show_sign_in, sign_in, show_challenge, answer_challenge, sign_out;
route_handler send_reset_link, show_reset, reset_password;
/* Answers alike whether or not someone has this username or email. */
MUST_USE bool mail_reset_link(struct ctx *c, const char *login);

/* account.c */
route_handler show_account, change_password, ask_for_first_password, ask_to_change_email, show_email_change;
route_handler change_email;
/* has_password, has_directory, sso (the provider's name), sso_label and second_factor_at. */
MUST_USE bool describe_ways_in(struct ctx *c, int64_t person_id, json_t **ways);

/* factor_pages.c */
route_handler show_factor, turn_factor_on, turn_factor_off, renew_recovery_codes, show_ways_in, reset_factor;

/* browsers.c */
route_handler list_sessions, end_session, end_other_sessions;
