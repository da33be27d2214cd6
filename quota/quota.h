/* Directory quotas: one file per file system, behind this interface. */
#pragma once
