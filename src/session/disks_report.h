// disks_report.h: what `calve disks` prints.
#pragma once

#include "state/disks/overview.h"

void disks_report_as_tables(const Overview *overview, Buffer *out); // The disks, then the shards.
void disks_report_as_json(const Overview *overview, Buffer *out);   // A line for each disk.
