/*
 * Creates one KeyValueEntry on the Host in TAKO_HOST, TAKO_TOKEN and TAKO_CA, and prints it.
 *
 *     cc create.c $(pkg-config --cflags --libs tako) -o create
 *     ./create hello '{"key": "greeting", "value": "welcome"}'
 */
#include <stdio.h>
#include <stdlib.h>
#include <tako/tako.h>

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: create NAME SPEC\n");
        return 2;
    }

    tako_client_options options = {TAKO_INIT, .host = getenv("TAKO_HOST"),
                                   .token = getenv("TAKO_TOKEN"), .ca_file = getenv("TAKO_CA")};
    tako_change change = {TAKO_INIT, .action = TAKO_CREATE, .space = "default", .name = argv[1],
                          .form = "https://forms.publisher.example/key-value-entry/1.0.0"};
    tako_client *client = NULL;
    tako_json *spec = NULL;
    tako_operation *operation = NULL;
    tako_resource *resource = NULL;
    tako_error error;
    int code = tako_json_parse(&spec, argv[2], &error);

    change.spec = spec;
    if (code == 0)
        code = tako_client_new(&client, &options, &error);
    if (code == 0)
        code = tako_change_run(&operation, client, &change, NULL, &error);
    if (code == 0)
        code = tako_resource_get(&resource, client, operation->resource_uid, &error);
    if (code == 0)
        printf("%s holds %s\n", resource->uid, tako_json_text(resource->observed, "/value"));
    else
        fprintf(stderr, "%s\n", error.message);

    tako_resource_free(resource);
    tako_operation_free(operation);
    tako_client_free(client);
    tako_json_free(spec);
    return code == 0 ? 0 : 1;
}
