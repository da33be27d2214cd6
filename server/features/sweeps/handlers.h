#pragma once

#include "server/core/http/route.h"

route_handler show_new_sweep, preview_sweep, start_sweep;      /* start.c */
route_handler show_sweep, export_sweep_csv, export_sweep_json; /* table.c */
