/* From tako.yaml to the documents of a plan. */
#pragma once

#include "cli/app/app.h"
#include "cli/app/code.h"
#include "cli/app/retries.h"

struct expansion {
    struct app *app;
    const struct config *config;
    const struct code *code;
    struct plan *plan;
    /* Leaves out the Actors and Workflows that do not exist yet, and the migrations. */
    bool is_probe;
    /* Another Version keeps some of the traffic, and with it the attachments that there are. */
    bool is_partial;
};

/* classes.c */
/* Whether it is an Actor's or a Workflow's binding for which the app has no Resource yet. */
bool is_new_class(const struct app *app, const struct data_kind *kind, const char *binding);
bool config_has_new_class(const struct config *config, const struct app *app);
/* Fails if the binding has stored data under another class. */
int check_class_name(const struct expansion *expansion, const struct data_kind *kind,
                     const char *binding);
/*
 * Makes a Version of the new code, which gets no traffic, and checks that it has every class that
 * is needed. Returns the exit status of a run, or -1.
 */
int try_classes(struct expansion expansion);
/*
 * Checks that the new code has them, and has the code that serves export them too, without which
 * the Host would not make them. Returns the exit status of a run, or -1.
 */
int introduce_classes(const struct expansion *expansion);
/*
 * Deletes those that a plan made and that have had no traffic, and so are empty. A class name
 * never changes, so a mistyped one would stand in the way of the next deploy.
 */
int withdraw_classes(struct app *app, const struct plan *failed);

/* Plans the Worker, its data, its files and their Version, whose name and spec `out` borrows. */
int expand_version(struct share *out, const struct expansion *expansion);

/* attach.c. `spec` is the new Version's. */

/* Plans the crons, consumers and domains, and to detach all others. */
int expand_attachments(const struct expansion *expansion, const json_t *spec);
/* Fails unless it can serve the attachments that there are. */
int check_present_attachments(const struct expansion *expansion, const json_t *spec);

/* consent.c. Asks before the plan gives up the address, or a queue's messages. */
int confirm_losses(const struct expansion *expansion);

/* app_want() for what stands at `origin` in tako.yaml. */
void expand_want(const struct expansion *expansion, const char *origin, struct document document);
