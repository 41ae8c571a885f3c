// default_names.h: the catalog and database that need not be named.
#pragma once

#define DEFAULT_CATALOG "default_catalog"
#define DEFAULT_DATABASE "default_database"

const char *name_for_people(const char *full_name); // Without them.
