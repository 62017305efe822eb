/* `tako form lint`: whether a Form is fit to be published. */
#include "base/schema_node.h"
#include "base/uri.h"
#include "cli/form/files.h"
#include "cli/form/markdown.h"
#include "cli/form/source.h"
#include "cli/output.h"
#include "wire/api.h"

#include <ctype.h>

/* What Host API v2 has every specification state. A cue starts a word of the heading. */
static const struct area {
    const char *heading, *cue;
} areas[] = {
    {"Purpose and ownership", "purpose"},
    {"Desired input", "desired"},
    {"Private inputs", "private input"},
    {"Observation, output and readiness", "observ"},
    {"Lifecycle, failures and recovery", "lifecycle"},
    {"References", "reference"},
    {"Interfaces and Bindings", "interface"},
    {"Artifacts", "artifact"},
    {"Unknown fields", "unknown field"},
};

const char *url_fault(const char *url)
{
    struct str line;
    struct str whole = {url, strlen(url)};
    struct semver version = semver_of_url(whole, &line);
    struct uri uri;

    if (!is_form_url(whole) || !uri_parse(&uri, whole))
        return "must be " FORM_URL_RULE;
    if (!version.text.ptr || line.ptr + line.len <= uri.path.ptr)
        return "must end in a version, as in https://forms.example.com/note/0.1.0/";
    if (version.numbers[0] == 0 && version.numbers[1] == 0)
        return "has a version below 0.1.0, where a line starts";
    for (const char *c = url; c < uri.path.ptr; c++)
        if (isupper((unsigned char)*c))
            return "must have its scheme and host in lower case, since URLs compare as strings";
    for (const char *c = uri.path.ptr; *c; c++)
        if (*c == '/' ? c[1] == '/' || c[1] == '.'
                      : !isalnum((unsigned char)*c) && !strchr("-._~+", *c))
            return "must have a path of letters, digits and -._~+, in parts that are not empty and "
                   "do not start with a dot";
    return NULL;
}

static void add_problem(json_t *problems, const char *file, char *message)
{
    json_array_append_new(problems, json_pack("{ss ss}", "file", file, "message", message));
    free(message);
}

static void check_descriptor(json_t *problems, const struct descriptor *descriptor)
{
    const char *fault = url_fault(descriptor->url);
    struct miss miss;

    if (fault)
        add_problem(problems, DESCRIPTOR_FILE, xasprintf("/url %s", fault));
    for (EACH_EDGE(edge, descriptor->schema->nodes))
        if (edge->node->fallback && !node_accepts(edge->node, edge->node->fallback, &miss))
            add_problem(problems, DESCRIPTOR_FILE,
                        xasprintf("/schema%s/default breaks its own schema", edge->node->location));
}

static int heading_level(const char *tag)
{
    return tag[0] == '<' && tag[1] == 'h' && isdigit((unsigned char)tag[2]) ? tag[2] - '0' : 0;
}

/* Whether the section that starts at this heading has text, beside that of its subheadings. */
static bool has_text(const char *heading)
{
    for (const char *at = heading; *at; at++) {
        int level = heading_level(at);

        if (level && level <= heading_level(heading) && at > heading)
            return false;
        if (level)
            at = strstr(at, "</h");
        if (*at == '<')
            at = strchr(at, '>');
        else if (!isspace((unsigned char)*at))
            return true;
    }
    return false;
}

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* Appends the words of some HTML: a space stands for each tag and each entity. */
static void put_words(struct buf *out, struct str html)
{
    for (const char *at = html.ptr; at < html.ptr + html.len; at++) {
        const char *end = *at == '<' ? strchr(at, '>') : *at == '&' ? strchr(at, ';') : NULL;

        buf_putc(out, end ? ' ' : *at);
        at = end ?: at;
    }
}

static bool has_cue(const char *title, const char *cue)
{
    for (const char *at = title; (at = strcasestr(at, cue)); at++)
        if (at == title || !isalpha((unsigned char)at[-1]))
            return true;
    return false;
}

static bool has_word(const char *words, const char *word)
{
    for (const char *at = words; (at = strstr(at, word)); at++)
        if ((at == words || !is_in_word(at[-1])) && !is_in_word(at[strlen(word)]))
            return true;
    return false;
}

/* A paragraph's line that starts with # and a no-break space. */
static bool has_false_heading(const char *html)
{
    for (const char *at = html; (at = strstr(at, "#\xc2\xa0")); at++) {
        const char *start = at;

        while (start > html && start[-1] == '#')
            start--;
        if (start > html && (start[-1] == '\n' || start[-1] == '>'))
            return true;
    }
    return false;
}

static void check_area(json_t *problems, const char *html, const struct area *area)
{
    bool found = false;

    for (const char *tag = html; (tag = strchr(tag, '<')); tag++) {
        if (heading_level(tag) < 2)
            continue;

        AUTO_FREE char *title = xstrndup(tag, (size_t)(strstr(tag, "</h") - tag));
        if (!has_cue(title, area->cue))
            continue;
        if (has_text(tag))
            return;
        found = true;
    }
    add_problem(problems, SPECIFICATION_FILE,
                found ? xasprintf("\"%s\" is empty; write \"None.\" if that is so", area->heading)
                      : xasprintf("there is no section \"## %s\"", area->heading));
}

static bool has_comment(const char *html)
{
    bool in_code = false;

    for (const char *at = html; (at = strpbrk(at, "<&")); at++) {
        in_code = (in_code || after_prefix(at, "<code")) && !after_prefix(at, "</code");
        if (!in_code && after_prefix(at, "&lt;!--"))
            return true;
    }
    return false;
}

static void check_specification(json_t *problems, const struct source *source)
{
    AUTO_BUF words = {0};
    const char *name;
    json_t *flags;

    put_words(&words, buf_str(&source->html));
    for (size_t i = 0; i < COUNT(areas); i++)
        check_area(problems, source->html.ptr, &areas[i]);
    if (has_false_heading(source->html.ptr))
        add_problem(problems, SPECIFICATION_FILE,
                    xstrdup("a no-break space after # keeps a line from being a heading"));
    if (has_comment(source->html.ptr))
        add_problem(problems, SPECIFICATION_FILE,
                    xstrdup("a <!-- comment --> would be published as text; remove it"));
    json_object_foreach((json_t *)source->contract.descriptor->private_inputs, name, flags)
        if (!has_word(buf_str(&words).ptr, name))
            add_problem(problems, SPECIFICATION_FILE,
                        xasprintf("the private input %s is not mentioned", name));
}

int source_load(struct source *out, struct session *session, const char *folder)
{
    AUTO_FREE char *descriptor = xasprintf("%s/" DESCRIPTOR_FILE, folder);
    AUTO_FREE char *specification = xasprintf("%s/" SPECIFICATION_FILE, folder);
    json_auto_t *result = json_pack("{s[]}", "problems");
    json_t *problems = json_object_get(result, "problems"), *problem;
    size_t i;

    if (!path_exists(descriptor) || is_folder(descriptor)) {
        error_set(&session->error, "%s is not a folder with a " DESCRIPTOR_FILE, folder);
        return hint(session, "`tako form new` makes one");
    }
    if (contract_load(&out->contract, descriptor, &session->error) < 0 ||
        text_read(&out->specification, specification, &session->error) < 0)
        return -1;
    markdown_render(&out->html, buf_str(&out->specification));
    check_descriptor(problems, out->contract.descriptor);
    check_specification(problems, out);
    if (!json_array_size(problems))
        return 0;
    if (session->format != FORMAT_TABLE)
        print_data(session->format, result);
    json_array_foreach(problems, i, problem)
        note(STYLE_PLAIN, "%s: %s", json_get_text(problem, "file"),
             json_get_text(problem, "message"));
    return error_set(&session->error, "the Form has %zu problem%s", i, i == 1 ? "" : "s");
}

void source_free(struct source *source)
{
    contract_free(&source->contract);
    buf_free(&source->specification);
    buf_free(&source->html);
}

static int run_lint(struct session *session)
{
    AUTO_SOURCE source = {0};

    if (source_load(&source, session, session->arg_count ? session->args[0] : ".") < 0)
        return -1;

    const char *url = json_get_text(source.contract.document, "url");
    json_auto_t *result = json_pack("{ss s[]}", "url", url, "problems");
    report(session, result, "%s has no problems.", url);
    return 0;
}

const struct command command_form_lint = {
    .name = "form lint",
    .arguments = "[DIR]",
    .summary = "Check a Form's descriptor, URL and specification",
    .description = "The URL must end in a version, and the specification must cover the nine areas "
                   "that Host API v2 requires. The driver is not run.",
    .examples = EXAMPLES({"The Form in this folder", "tako form lint"}),
    .run = run_lint,
};
