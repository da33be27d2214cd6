#pragma once

#include "server/core/http/route.h"

/* A job's priority by factor, its steps and Slurm's own fields. It asks Slurm each time. */
route_handler show_report;
