/* What stands around every page: the sidebar and the banners. */
#pragma once

#include "server/core/http/route.h"

/* work, resources, team, admin and personal, each a list of links; and is_personal, if the page is one of the last. */
json_t *frame_menu(struct request *r);
json_t *frame_banners(struct request *r);
