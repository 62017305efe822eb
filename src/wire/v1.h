/*
 * The words of Host API v1, and how its records are told from v2's. The engine keeps them under
 * Spaces and Form keys that v2's grammars rule out, so the lane costs no column and no index.
 */
#pragma once

#include "base/json.h"
#include "wire/api.h"

#define V1_API_NAME "forms.takoform.com/v1"
#define V1_ROOT "/apis/" V1_API_NAME
#define V1_DISCOVERY_PATH "/.well-known/takoform/v1"
/* Below EXTENSION_ROOT. */
#define V1_EXTENSION "/lanes/v1"
#define V1_OPERATION_PREFIX "op_"

/* Before a Space's name, it names that Space's twin in the lane. It sorts after every name. */
#define V1_MARK "~"
/* Starts what the engine knows a v1 target by, in place of a URL. */
#define V1_TARGET "takoform-v1:"
#define V1_DATABASE V1_TARGET "SQLiteDatabase"

static inline bool is_v1_space(const char *space)
{
    return space[0] == V1_MARK[0];
}

/* The name that people and grants use. */
static inline const char *plain_space(const char *space)
{
    return space + is_v1_space(space);
}

static inline bool is_v1_target(const char *key)
{
    return key && after_prefix(key, V1_TARGET);
}

/* Whether a valid FormRef or Definition is in a group of Takoform's own, and so nobody else's. */
static inline bool v1_is_takoforms(const json_t *form)
{
    const char *group = json_get_text(form, "apiVersion");

    for (const char *dot; !streq(group, "takoform.com"); group = dot + 1)
        if (!(dot = strchr(group, '.')))
            return false;
    return true;
}

/* The parts of a valid artifact manifest, of any kind. */

static inline json_t *v1_manifest_entries(const json_t *manifest)
{
    return json_object_get(manifest, "modules") ?: json_object_get(manifest, "files");
}

static inline const char *v1_entry_path(const json_t *entry)
{
    return json_get_text(entry, "name") ?: json_get_text(entry, "path");
}

static inline const char *v1_entry_sha256(const json_t *entry)
{
    return after_prefix(json_get_text(entry, "digest"), "sha256:");
}
