/* An admin's correction of someone's name or email address. */
#pragma once

#include "server/core/http/route.h"

route_handler show_details_form, correct_details;
