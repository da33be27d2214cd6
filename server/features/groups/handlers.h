#pragma once

#include "server/core/http/route.h"

route_handler add_member, remove_member, set_role, show_join_form, ask_to_join;
route_handler list_invitations, invite, withdraw_invitation, accept_invitation, decline_invitation;
