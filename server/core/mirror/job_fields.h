/* How a row of the view job_summary becomes a struct job. */
#pragma once

#include "db/db.h"

extern const struct db_field job_fields[];
