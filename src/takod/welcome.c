#include "takod/welcome.h"

#include "apps/apps.h"
#include "wire/api.h"

#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._:-"

#define FIRST_RESOURCE                                                                             \
    "{\"form\":\"https://forms.publisher.example/key-value-entry/1.0.0\",\"space\":\"default\","   \
    "\"name\":\"hello\",\"spec\":{\"key\":\"hello\",\"value\":\"world\"}}"

/* One word for a shell, quoted if it needs to be. */
static char *shell_word(const char *start, const char *end)
{
    AUTO_FREE char *word = xasprintf("%s%s", start, end);
    AUTO_BUF quoted = {0};

    if (strspn(word, PLAIN) == strlen(word))
        return TAKE(word);
    buf_putc(&quoted, '\'');
    for (const char *c = word; *c; c++)
        buf_put(&quoted, *c == '\'' ? STR("'\\''") : (struct str){c, 1});
    buf_putc(&quoted, '\'');
    return buf_take(&quoted);
}

/* The CLI beside this program, unless both are installed where a shell looks. */
static char *cli_command(void)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    const char *folder = self ? dirname(self) : "/usr/bin";

    return after_prefix(folder, "/usr/") ? xstrdup("tako") : shell_word(folder, "/tako");
}

/* A cluster's later nodes have none, and an operator may have moved it. */
static char *token_file(const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s/admin.token", folder);

    return access(path, F_OK) == 0 ? shell_word(path, "") : xstrdup("YOUR_TOKEN_FILE");
}

void welcome_print(const struct config *config, const char *origin)
{
    AUTO_FREE char *absolute = realpath(config->data_folder, NULL);
    const char *folder = absolute ? absolute : config->data_folder;
    AUTO_FREE char *ca = shell_word(folder, "/ca.pem");
    AUTO_FREE char *token = token_file(folder);
    AUTO_FREE char *host = shell_word(origin, "");
    AUTO_FREE char *resources = shell_word(origin, API_ROOT "/resources");
    AUTO_FREE char *cli = cli_command();
    bool own_ca = !config->tls_certificate;

    printf("Tako is ready at %s\n", origin);
    printf("Applications are served at https://NAME.%s:%d\n",
           json_string_value(apps_setting("/gateway/domain")), apps.gateway_port);
    if (config->example_forms && json_array_size(config->settings.offerings) == 0)
        printf("\nCreate a first Resource:\n  curl%s%s -H \"Authorization: Bearer $(cat %s)\""
               " -H 'Idempotency-Key: my-first-resource' -H 'Content-Type: application/json'"
               " -d '" FIRST_RESOURCE "' %s\n",
               own_ca ? " --cacert " : "", own_ca ? ca : "", token, resources);
    printf("\nLog in with the CLI:\n  %s login %s%s%s --token-file %s\n", cli, host,
           own_ca ? " --ca " : "", own_ca ? ca : "", token);
    printf("\nOr open the console, and sign in with the token in %s:\n  %s/console/\n", token,
           origin);
    printf("\nOnce logged in, put a first app on HTTPS:\n  %s init my-app && %s deploy my-app\n",
           cli, cli);
    fflush(stdout);
}
