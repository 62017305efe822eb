/*
 * ModuleWorker's rules for modules. workerd's own are looser, so static imports are checked here,
 * and import() is turned into a call of runtime/modules.js. For any thread.
 */
#pragma once

#include "base/embedded.h"
#include "base/json.h"

/* The generated module that can load a bundle's files. No path has a '#'. */
#define LOADER_MODULE "#loader"

/* Why a Version's code does not run. */
struct fault {
    const char *code; /* for an Operation */
    struct error error;
};

#define INVALID_MODULE "invalid_module"

/* Returns -1. */
int fault_set(struct fault *fault, const char *code, const char *format, ...) PRINTF(3, 4);

/* prepare.c. `types` has the media type of each of the bundle's paths. */

/* Checks a file, and replaces `content` with what workerd is to get. Lines stay as they are. */
int module_prepare(struct buf *content, const char *path, const json_t *types, struct fault *fault);
/* Appends the source of LOADER_MODULE. */
void module_write_loader(struct buf *out, json_t *types);

/* runtime.c. In workerd, runtime/events/a.js is the extension tako:events:a.js. */

extern const struct embedded runtime_files[];

void runtime_write_name(struct buf *out, const char *path);
/* Appends the file, with those names in its imports. */
void runtime_write_module(struct buf *out, const struct embedded *file);
/* Appends the source of the module that runtime/events.d.ts declares. */
void runtime_write_events(struct buf *out);
/* Appends the source of the main module, which joins the runtime to the entrypoint. */
void runtime_write_main(struct buf *out, const char *entrypoint);
/* Appends a JavaScript string that imports the bundle's file from anywhere. */
void module_write_specifier(struct buf *out, const char *path);
