#include "cli/command.h"

/* Each line names a `const struct command command_NAME`, in the order of `tako help`. */
#define TABLE(HEADING, COMMAND)                                                                    \
    HEADING("Hosts")                                                                               \
    COMMAND(login)                                                                                 \
    COMMAND(logout)                                                                                \
    COMMAND(whoami)                                                                                \
    COMMAND(context_list)                                                                          \
    COMMAND(context_use)                                                                           \
    HEADING("Applications")                                                                        \
    COMMAND(init)                                                                                  \
    COMMAND(deploy)                                                                                \
    COMMAND(versions)                                                                              \
    COMMAND(rollback)                                                                              \
    COMMAND(logs)                                                                                  \
    COMMAND(domain_record)                                                                         \
    COMMAND(domain_check)                                                                          \
    COMMAND(undeploy)                                                                              \
    HEADING("Forms")                                                                               \
    COMMAND(forms)                                                                                 \
    COMMAND(explain)                                                                               \
    COMMAND(offerings)                                                                             \
    HEADING("Resources")                                                                           \
    COMMAND(create)                                                                                \
    COMMAND(get)                                                                                   \
    COMMAND(list)                                                                                  \
    COMMAND(update)                                                                                \
    COMMAND(delete)                                                                                \
    COMMAND(wait)                                                                                  \
    COMMAND(history)                                                                               \
    COMMAND(resume)                                                                                \
    HEADING("Manifests")                                                                           \
    COMMAND(plan)                                                                                  \
    COMMAND(apply)                                                                                 \
    COMMAND(destroy)                                                                               \
    COMMAND(export)                                                                                \
    HEADING("Queues")                                                                              \
    COMMAND(queue_status)                                                                          \
    COMMAND(queue_peek)                                                                            \
    COMMAND(queue_send)                                                                            \
    HEADING("KV namespaces and buckets")                                                           \
    COMMAND(kv_list)                                                                               \
    COMMAND(kv_get)                                                                                \
    COMMAND(kv_put)                                                                                \
    COMMAND(kv_delete)                                                                             \
    COMMAND(kv_export)                                                                             \
    COMMAND(kv_load)                                                                               \
    COMMAND(bucket_list)                                                                           \
    COMMAND(bucket_get)                                                                            \
    COMMAND(bucket_put)                                                                            \
    COMMAND(bucket_delete)                                                                         \
    COMMAND(bucket_export)                                                                         \
    COMMAND(bucket_load)                                                                           \
    HEADING("Databases")                                                                           \
    COMMAND(sql_query)                                                                             \
    COMMAND(sql_execute)                                                                           \
    COMMAND(sql_run)                                                                               \
    COMMAND(sql_schema)                                                                            \
    COMMAND(sql_ledger)                                                                            \
    COMMAND(sql_export)                                                                            \
    COMMAND(sql_load)                                                                              \
    HEADING("Workflows")                                                                           \
    COMMAND(workflow_list)                                                                         \
    COMMAND(workflow_inspect)                                                                      \
    COMMAND(workflow_result)                                                                       \
    COMMAND(workflow_create)                                                                       \
    COMMAND(workflow_send)                                                                         \
    COMMAND(workflow_terminate)                                                                    \
    HEADING("Authoring")                                                                           \
    COMMAND(form_new)                                                                              \
    COMMAND(form_lint)                                                                             \
    COMMAND(form_diff)                                                                             \
    COMMAND(form_publish)                                                                          \
    COMMAND(ledger_record)                                                                         \
    COMMAND(ledger_retire)                                                                         \
    COMMAND(ledger_freeze)                                                                         \
    COMMAND(ledger_verify)                                                                         \
    HEADING("Packages")                                                                            \
    COMMAND(package_build)                                                                         \
    COMMAND(package_verify)                                                                        \
    COMMAND(package_snapshot)                                                                      \
    COMMAND(package_canonical)                                                                     \
    COMMAND(package_checkpoint)                                                                    \
    COMMAND(package_advance)                                                                       \
    HEADING("Host API v1")                                                                         \
    COMMAND(package_install)                                                                       \
    COMMAND(package_list)                                                                          \
    COMMAND(package_revoke)                                                                        \
    COMMAND(v1_list)                                                                               \
    COMMAND(v1_get)                                                                                \
    COMMAND(v1_delete)                                                                             \
    HEADING("Administration")                                                                      \
    COMMAND(spaces_list)                                                                           \
    COMMAND(spaces_create)                                                                         \
    COMMAND(spaces_delete)                                                                         \
    COMMAND(principals_list)                                                                       \
    COMMAND(principals_set)                                                                        \
    COMMAND(principals_delete)                                                                     \
    COMMAND(tokens_list)                                                                           \
    COMMAND(tokens_create)                                                                         \
    COMMAND(tokens_revoke)                                                                         \
    COMMAND(resolve)                                                                               \
    HEADING("Tools")                                                                               \
    COMMAND(provider_install)                                                                      \
    COMMAND(conform)                                                                               \
    COMMAND(completion)                                                                            \
    COMMAND(complete)                                                                              \
    COMMAND(man)                                                                                   \
    COMMAND(help)                                                                                  \
    COMMAND(version)

#define NOTHING(text)
#define DECLARATION(name) extern const struct command command_##name;
#define HEADING_ROW(text) {.heading = text},
#define COMMAND_ROW(name) {.command = &command_##name},

TABLE(NOTHING, DECLARATION)

const struct row command_table[] = {TABLE(HEADING_ROW, COMMAND_ROW){0}};

const struct flag global_flags[] = {
    {"space", 's', "SPACE", "the Space to work in", false},
    {"context", 0, "CONTEXT", "use this saved context, whatever TAKO_HOST says", false},
    {"output", 'o', "table|json|yaml", "the format of the output", false},
    {"yes", 'y', NULL, "answer yes to any question", false},
    {"help", 'h', NULL, "show help", false},
    {0},
};

const struct command *command_next(const struct row **row)
{
    while ((*row)->heading)
        ++*row;
    return (*row)->command ? (*row)++->command : NULL;
}

const char *command_under(const struct command *command, const char *group)
{
    const char *rest = after_prefix(command->name, group);

    if (!rest || !*group || !*rest)
        return rest;
    return *rest == ' ' ? rest + 1 : NULL;
}

json_t *command_words(const char *group)
{
    json_t *words = json_object();
    const struct command *command;

    for (const struct row *row = command_table; (command = command_next(&row));) {
        const char *rest = command_under(command, group);

        if (rest)
            json_object_setn(words, rest, strcspn(rest, " "), json_null());
    }
    return words;
}

json_t *flag_names(const struct command *command)
{
    const struct flag *lists[] = {command ? command->flags : NULL, global_flags};
    json_t *names = json_object();

    for (size_t i = 0; i < COUNT(lists); i++) {
        for (const struct flag *flag = lists[i]; flag && flag->name; flag++) {
            AUTO_FREE char *name = xasprintf("--%s", flag->name);

            json_object_set(names, name, json_null());
        }
    }
    return names;
}

char *command_usage(const struct command *command)
{
    return xasprintf("tako %s %s%s[flags]", command->name,
                     command->arguments ? command->arguments : "", command->arguments ? " " : "");
}

char *flag_usage(const struct flag *flag)
{
    char letter[] = {'-', flag->letter, ',', '\0'};

    return xasprintf("%3s --%s%s%s", flag->letter ? letter : "", flag->name, flag->value ? " " : "",
                     flag->value ? flag->value : "");
}
