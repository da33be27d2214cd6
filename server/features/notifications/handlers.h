/* The handlers that routes.c takes from its neighbours. */
#pragma once

#include "server/core/http/route.h"

route_handler take_slurm_mail;                                         /* intake.c */
route_handler list_my_messages, list_deliveries, retry_delivery;       /* messages.c */
route_handler show_subscription, change_subscription, unsubscribe_now; /* subscription.c */
