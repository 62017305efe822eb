/* terraform-provider-tako: the tool starts it, connects once, and hangs up when it is done. */
#include "provider/grpc.h"
#include "provider/provider.h"

#include <signal.h>
#include <stdio.h>

static int serve(const char *their_certificate, struct error *error)
{
    struct provider provider = provider_new();
    struct grpc_service service = {rpc_dispatch, provider_turn, provider_cancel, &provider};
    struct channel channel;
    int result = channel_open(&channel, their_certificate, error);

    if (result == 0)
        result = grpc_serve(&channel, &service, error);
    provider_end(&provider);
    channel_close(&channel);
    return result;
}

int main(int argc, char **argv)
{
    const char *their_certificate = getenv("PLUGIN_CLIENT_CERT");
    struct error error;

    if (argc == 2 && streq(argv[1], "--version")) {
        printf("terraform-provider-tako %s\n", tako_version());
        return EXIT_SUCCESS;
    }
    json_wipe_on_free();
    signal(SIGINT, SIG_IGN); /* Ctrl-C reaches the tool too, which then calls StopProvider */
    signal(SIGPIPE, SIG_IGN);
    if (!getenv("TF_PLUGIN_MAGIC_COOKIE"))
        error_set(&error, "this is a plugin for Terraform and OpenTofu; "
                          "`tako provider install` puts it where they find it");
    else if (!their_certificate)
        error_set(&error, "it speaks only TLS, so unset TF_DISABLE_PLUGIN_TLS");
    else if (serve(their_certificate, &error) == 0)
        return EXIT_SUCCESS;
    fprintf(stderr, "terraform-provider-tako: %s\n", error.message);
    return EXIT_FAILURE;
}
