/* `tako version`: Takoform's four version streams, none of which implies another. */
#include "cli/output.h"
#include "wire/api.h"

static int run_version(struct session *session)
{
    json_auto_t *about =
        json_pack("{ss sn ss sn}", "api", API_NAME, "form", "library", tako_version(), "provider");
    const char *const rows[][3] = {
        {"API lane", API_NAME, "what this tako speaks to a Host"},
        {"Form", "-", "each Form has its own: see `tako forms`"},
        {"Library", tako_version(), "this tako, and its libtako"},
        {"Provider", "-", "a release of its own: see `tofu version`"},
    };
    AUTO_TABLE table = {0};

    if (session->format != FORMAT_TABLE) {
        print_data(session->format, about);
        return 0;
    }
    table_start(&table, "STREAM,VERSION,OF");
    for (size_t i = 0; i < COUNT(rows); i++)
        for (size_t j = 0; j < COUNT(rows[i]); j++)
            table_add(&table, STYLE_PLAIN, "%s", rows[i][j]);
    table_print(&table);
    return 0;
}

const struct command command_version = {
    .name = "version",
    .summary = "Show the four version streams: API lane, Form, library and provider",
    .examples = EXAMPLES({"For a script", "tako version -o json"}),
    .run = run_version,
};
