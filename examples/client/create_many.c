/*
 * Creates the KeyValueEntries entry-0, entry-1 and so on, many at a time and under a journal. Kill
 * it at any moment and run it again: each entry is still made once.
 *
 *     ./create_many 1000 ./journal
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tako/tako.h>

struct totals {
    long made, present, failed;
};

static void count(const tako_operation *operation, const tako_error *error, void *payload)
{
    struct totals *totals = payload;

    (void)operation;
    if (!error) {
        totals->made++;
    } else if (strcmp(error->problem, "name_conflict") == 0) {
        totals->present++;
    } else {
        totals->failed++;
        fprintf(stderr, "%s\n", error->message);
    }
}

static int start_create(tako_client *client, long number, const tako_watch *watch,
                        tako_error *error)
{
    char name[32], text[64];
    tako_json *spec = NULL;

    snprintf(name, sizeof name, "entry-%ld", number);
    snprintf(text, sizeof text, "{\"key\": \"%s\", \"value\": \"\"}", name);

    int code = tako_json_parse(&spec, text, error);
    tako_change change = {TAKO_INIT,
                          .action = TAKO_CREATE,
                          .space = "default",
                          .name = name,
                          .form = "https://forms.publisher.example/key-value-entry/1.0.0",
                          .spec = spec};

    if (code == 0)
        code = tako_change_start(client, &change, watch, error);
    tako_json_free(spec);
    return code;
}

static int create_all(tako_client *client, long wanted, const tako_watch *watch, tako_error *error)
{
    int code = 0;

    for (const tako_intent *left = NULL; code == 0 && (left = tako_journal_next(client, left));)
        code = tako_journal_resume(client, left, NULL, watch, error);
    tako_client_run(client);
    for (long number = 0; code == 0 && number < wanted; number++)
        code = start_create(client, number, watch, error);
    tako_client_run(client);
    return code;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: create_many COUNT JOURNAL\n");
        return 2;
    }

    tako_client_options options = {TAKO_INIT, .host = getenv("TAKO_HOST"),
                                   .token = getenv("TAKO_TOKEN"), .ca_file = getenv("TAKO_CA")};
    struct totals totals = {0};
    tako_watch watch = {TAKO_INIT, .done = count, .payload = &totals};
    tako_client *client = NULL;
    tako_error error;
    int code = tako_client_new(&client, &options, &error);

    if (code == 0)
        code = tako_journal_open(client, argv[2], &error);
    if (code == 0)
        code = create_all(client, strtol(argv[1], NULL, 10), &watch, &error);
    if (code < 0)
        fprintf(stderr, "%s\n", error.message);
    printf("%ld made, %ld already there, %ld failed\n", totals.made, totals.present, totals.failed);
    tako_client_free(client);
    return code < 0 || totals.failed ? 1 : 0;
}
