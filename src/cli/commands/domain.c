/* `tako domain`: the proof that a host name is the caller's. */
#include "cli/domain_proof.h"
#include "cli/output.h"

static void show_record(struct session *session, const json_t *proof)
{
    report(session, proof, "%s", domain_record_line(session, proof));
}

static void note_if_uncertified(const json_t *proof)
{
    if (!json_get_text(proof, "certificateSource"))
        note(STYLE_YELLOW, "The Host has " NO_CERTIFICATE ".", text_or_empty(proof, "/hostname"));
}

static int run_record(struct session *session)
{
    json_auto_t *proof = domain_proof_fetch(session, session->args[0]);

    if (!proof)
        return -1;
    show_record(session, proof);
    note(STYLE_DIM,
         "Add that to your zone, and point %s itself at the Host. As the Host sees it, %s.",
         text_or_empty(proof, "/hostname"), text_or_empty(proof, "/finding"));
    note_if_uncertified(proof);
    return 0;
}

static int run_check(struct session *session)
{
    json_auto_t *proof = domain_proof_fetch(session, session->args[0]);

    if (!proof)
        return -1;
    note_if_uncertified(proof);
    if (json_is_true(json_object_get(proof, "verified"))) {
        report(session, proof, "The Host sees that %s is yours.",
               text_or_empty(proof, "/hostname"));
        return 0;
    }
    show_record(session, proof);
    error_set(&session->error, "the Host does not see this record: %s",
              text_or_empty(proof, "/finding"));
    return hint(session, "add it to your zone; a new record may take some minutes to be seen");
}

const struct command command_domain_record = {
    .name = "domain record",
    .arguments = "HOSTNAME",
    .summary = "Print the DNS record that proves a host name is yours",
    .description =
        "A custom domain is refused until this TXT record is there. It is written as a line of a "
        "zone file, and holds for you alone, on this Host.",
    .examples = EXAMPLES(
        {"Before adding it to `domains` in tako.yaml", "tako domain record shop.example.com"}),
    .run = run_record,
};

const struct command command_domain_check = {
    .name = "domain check",
    .arguments = "HOSTNAME",
    .summary = "Say whether the Host sees that record",
    .description = "The Host looks the record up now. The exit status is 0 only if it is there.",
    .examples =
        EXAMPLES({"Deploy once it is", "tako domain check shop.example.com && tako deploy"}),
    .run = run_check,
};
