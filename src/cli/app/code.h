/* What a Version needs to know of the app's code, read from its source without running it. */
#pragma once

#include "cli/app/config.h"

/* A zeroed one is empty. */
struct code {
    json_t *paths;    /* from the app's folder: `main`, then what it imports; none without `main` */
    json_t *handlers; /* as in a WorkerVersion */
    const char *place; /* FILE:LINE of the default export, or FILE */
    bool has_guessed_handlers;
};

#define AUTO_CODE CLEANUP(code_free) struct code

int code_read(struct code *code, const struct config *config);
void code_free(struct code *code);

/* unpublished.c */

/* Fails if the assets folder holds the Worker, and says what else it leaves out. */
int assets_check(const struct config *config);
/* The files and folders that the assets leave out, as open() takes them. */
json_t *unpublished_paths(const struct config *config);

/* handlers.c */

enum handler {
    HANDLER_FETCH,
    HANDLER_SCHEDULED,
    HANDLER_QUEUE,
    HANDLER_COUNT
};

extern const char *const handler_names[HANDLER_COUNT];

struct default_export {
    const char *place; /* in the source; NULL if none was seen */
    bool has[HANDLER_COUNT];
    bool is_known; /* it has no handlers but those */
    int spreads;   /* that have been followed */
};

struct default_export default_export_read(struct str source);
