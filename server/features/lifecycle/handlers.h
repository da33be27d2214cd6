#pragma once

#include "server/core/http/route.h"

route_handler show_renewal_form, ask_to_renew;
