#include "package/names.h"

#include <locale.h>
#include <pthread.h>
#include <wctype.h>

static const char annotations[] =
    "x-takoform-target-formrefs x-takoform-required-interface x-takoform-required-entrypoint "
    "x-takoform-binding x-takoform-standard-services x-takoform-discriminator "
    "x-takoform-fieldPolicy";

#define REGULAR_NOUNS                                                                              \
    "credential secret password passphrase token authorization bearer oauth cookie operator "      \
    "account target provider backend region zone placement price pricing sku billing invoice "     \
    "payment quota sla subscription entitlement code exec executable command script bytecode "     \
    "wasm plugin"
#define IRREGULAR_NOUNS "capacity currency tax binary"

static const char compounds[] = "apikey privatekey sshkey sshprivatekey signingkey serviceoffering "
                                "backendmanager managerid manageridentifier";
static const char tails[] =
    " id ids identifier identifiers ref refs name names value values pem material fingerprint "
    "header path file config configuration label labels";
static const char flat_names[] = REGULAR_NOUNS
    " " IRREGULAR_NOUNS
    " credentials secrets passwords tokens cookies operators accounts targets regions zones prices "
    "skus invoices payments currencies taxes quotas subscriptions entitlements commands scripts "
    "plugins accesstoken accountid activecapacity adapter adaptercode authheader "
    "authorizationheader backendid bearertoken billingaccount billingplan connectionstring "
    "credentialid credentialids credentialname credentialref credentialrefs credentialvalue "
    "currencycode idtoken implementationid invoiceid monthlyprice oauthclient oauthclientid "
    "oauthclientsecret oidcclientsecret operatorid operatorpolicy paymentid paymentmethod "
    "paymentmethods poolid priceid providerconfig providerid providername refreshtoken "
    "regioncapacity regionid runtimecode secretid secretids secretname secretref secretrefs "
    "secretvalue selectedimplementation servicelevelagreement sessioncookie sessiontoken slapolicy "
    "sourcecode supportpolicy targetid targetpool targetpoolid taxcode taxrate tokenid tokenref "
    "unitprice validationcode webassembly zoneid";

/* Sets of what is forbidden. A phrase is a word, or two with a '-' between. */
static json_t *phrases, *flat_forms;
static locale_t unicode;

enum sort {
    OTHER,
    DIGIT,
    UPPER,
    LOWER,
    CASELESS
};

struct character {
    enum sort sort;
    char folded; /* its lower case, or '?' if that is not ASCII */
};

static struct character ascii[0x80];

static enum sort sort_of(uint32_t c)
{
    if (iswdigit_l(c, unicode))
        return DIGIT;
    if (!iswalpha_l(c, unicode))
        return OTHER;
    return iswupper_l(c, unicode) ? UPPER : iswlower_l(c, unicode) ? LOWER : CASELESS;
}

static struct character character_of(uint32_t c)
{
    wint_t lower = towlower_l(c, unicode);

    return (struct character){sort_of(c), lower < COUNT(ascii) ? (char)lower : '?'};
}

/* Adds `start` and then one word of each list, in every way. A leading space is an empty word. */
static void add_all(json_t *set, const char *start, const char *const *lists)
{
    if (!*lists) {
        set_add(set, str_of(start));
        return;
    }
    for (const char *word = *lists, *end; *word; word = end + (*end == ' ')) {
        end = strchrnul(word, ' ');
        AUTO_FREE char *longer = xasprintf("%s%.*s", start, (int)(end - word), word);

        add_all(set, longer, lists + 1);
    }
}

#define ADD_ALL(set, ...) add_all(set, "", (const char *[]){__VA_ARGS__, NULL})

static void prepare(void)
{
    phrases = json_object();
    ADD_ALL(phrases, REGULAR_NOUNS " implementation", " s");
    ADD_ALL(phrases, IRREGULAR_NOUNS " capacities currencies taxes binaries");
    ADD_ALL(phrases, "api- private- ssh- signing-", "key keys");
    ADD_ALL(phrases, "service-offering backend-manager", " s");
    ADD_ALL(phrases, "manager- managers-", "id identifier", " s");
    flat_forms = json_object();
    ADD_ALL(flat_forms, compounds, " s", tails);
    ADD_ALL(flat_forms, flat_names);
    if (!(unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL)))
        abort();
    for (uint32_t c = 0; c < COUNT(ascii); c++)
        ascii[c] = character_of(c);
}

/* Takes a character from `rest`. */
static struct character take_character(struct str *rest)
{
    uint32_t c = rest->len ? (unsigned char)*rest->ptr : 0;
    size_t len = c < COUNT(ascii) ? rest->len > 0 : utf8_decode(*rest, &c);

    *rest = (struct str){rest->ptr + len, rest->len - len};
    return c < COUNT(ascii) ? ascii[c] : character_of(c);
}

static bool starts_word(enum sort before, enum sort sort, struct str rest)
{
    if (before == OTHER || (before == DIGIT) != (sort == DIGIT))
        return true;
    return sort == UPPER &&
           (before == LOWER || (before == UPPER && take_character(&rest).sort == LOWER));
}

struct search {
    const json_t *desired; /* the properties of desiredSchema, if an exception may apply */
    const json_t *tops[2]; /* the object and the list in which it does */
    struct buf at, flat, words;
    struct error *error;
};

static void search_free(struct search *s)
{
    buf_free(&s->at);
    buf_free(&s->flat);
    buf_free(&s->words);
}

static bool is_forbidden(struct search *s, struct str name)
{
    enum sort before = OTHER;

    buf_truncate(&s->flat, 0);
    buf_truncate(&s->words, 0);
    while (name.len) {
        struct character c = take_character(&name);

        if (c.sort != OTHER) {
            if (s->words.len && starts_word(before, c.sort, name))
                buf_putc(&s->words, '-');
            buf_putc(&s->words, c.folded);
            buf_putc(&s->flat, c.folded);
        }
        before = c.sort;
    }
    const char *word = buf_str(&s->words).ptr, *previous = word;
    for (const char *end; *word; previous = word, word = end + (*end == '-')) {
        end = strchrnul(word, '-');
        if (json_object_getn(phrases, word, end - word) ||
            (previous != word && json_object_getn(phrases, previous, end - previous)))
            return true;
    }
    return json_object_get(flat_forms, buf_str(&s->flat).ptr) != NULL;
}

static bool holds_reference(const json_t *node)
{
    const char *name;
    json_t *child;

    if (!node)
        return false;
    json_object_foreach(json_object_get(node, "properties"), name, child)
        if (holds_reference(child))
            return true;
    return shape_check("plainReference", node, NULL) == 0 ||
           holds_reference(json_object_get(node, "items"));
}

static bool is_tagged_union(const json_t *node)
{
    const char *tag = json_get_text(node, "x-takoform-discriminator");
    json_auto_t *seen = json_object();
    json_t *branch;
    size_t i;

    if (!tag || shape_check("taggedUnion", node, NULL) < 0)
        return false;
    json_array_foreach(json_object_get(node, "oneOf"), i, branch) {
        struct str value =
            member_str(json_object_get(json_object_get(branch, "properties"), tag), "const");

        if (!value.ptr || !set_add(seen, value) ||
            !json_names(json_object_get(branch, "required"), tag) || !holds_reference(branch))
            return false;
    }
    return true;
}

static bool is_exception(const json_t *properties, struct str name)
{
    const json_t *node = json_object_getn(properties, name.ptr, name.len);

    if (str_equal(name, STR("command")))
        return shape_check("command", node, NULL) == 0;
    if (str_equal(name, STR("concurrencyTarget")))
        return shape_check("concurrencyTarget", node, NULL) == 0 &&
               json_number_value(json_object_get(node, "minimum")) <=
                   json_number_value(json_object_get(node, "maximum"));
    return str_equal(name, STR("target")) &&
           (shape_check("plainReference", node, NULL) == 0 || is_tagged_union(node));
}

static int check_name(struct search *s, const json_t *holder, struct str name)
{
    if (!is_forbidden(s, name) || word_among(name, annotations) ||
        ((holder == s->tops[0] || holder == s->tops[1]) && is_exception(s->desired, name)))
        return 0;
    return error_set(s->error,
                     "%.500s: the name policy forbids \"%.200s\": portable data holds no "
                     "credentials, placement, prices or code",
                     s->at.ptr, name.ptr);
}

/* `lists` is how far down arrays list names: 1 at `required`, 2 at `dependentRequired`. */
static int check_value(struct search *s, const json_t *value, int lists)
{
    size_t parent = s->at.len, i;
    const char *key;
    json_t *child;

    json_object_foreach((json_t *)value, key, child) {
        int below = streq(key, "required") || lists == 2 ? 1
                    : streq(key, "dependentRequired")    ? 2
                                                         : 0;

        json_pointer_add(&s->at, str_of(key));
        if (check_name(s, value, str_of(key)) < 0 || check_value(s, child, below) < 0)
            return -1;
        buf_truncate(&s->at, parent);
    }
    json_array_foreach(value, i, child) {
        buf_putc(&s->at, '/');
        buf_put_int(&s->at, (int64_t)i);
        if ((lists == 1 && json_is_string(child) ? check_name(s, value, json_str(child))
                                                 : check_value(s, child, 0)) < 0)
            return -1;
        buf_truncate(&s->at, parent);
    }
    return 0;
}

static int check(const json_t *value, const json_t *schema, const json_t *object,
                 const json_t *list, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CLEANUP(search_free)
    struct search s = {
        .desired = json_object_get(schema, "properties"), .tops = {object, list}, .error = error};

    pthread_once(&once, prepare);
    return check_value(&s, value, 0);
}

int names_check_definition(const json_t *definition, struct error *error)
{
    const json_t *schema = json_object_get(definition, "desiredSchema");

    return check(definition, schema, json_object_get(schema, "properties"),
                 json_object_get(schema, "required"), error);
}

int names_check_payload(const json_t *payload, const json_t *desired_schema, struct error *error)
{
    return check(payload, desired_schema, payload, NULL, error);
}
