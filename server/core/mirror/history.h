/* What a reader of the mirror's sums must know. The tables are described in db/mirror/. */
#pragma once

/* The scope of the sums whose parts are accounts. */
#define WHOLE_CLUSTER "*"

/* For how long share_day is kept, and cluster_load is kept by the hour. */
enum { SHARE_HISTORY_DAYS = 30, HOURLY_DAYS = 35 };
