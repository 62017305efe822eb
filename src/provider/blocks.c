#include "provider/blocks.h"

#define STRING "\"string\""
#define NUMBER "\"number\""
#define DYNAMIC "\"dynamic\""
#define LIST(type) "[\"list\"," type "]"
#define TEXT(name) "\"" name "\":" STRING
#define OBJECT(members) "[\"object\",{" members "}]"
#define ATTRIBUTES(...) ((const struct attribute[MAX_ATTRIBUTES + 1]){__VA_ARGS__, {0}})

#define FORM "The Form's exact URL, or Kind@version for an Edge Form."
#define SPACE "The Space; by default the provider's."
#define FROM_THE_HOST                                                                              \
    {"host", STRING, COMPUTED, "The origin of the Host that has the Resource."},                   \
        {"generation", NUMBER, COMPUTED, "Rises with each change that the Host accepts."},         \
        {"phase", STRING, COMPUTED, "idle, pending, deleting or error."},                          \
        {"observed", DYNAMIC, COMPUTED, "What the Host last saw of the real thing."},              \
    {                                                                                              \
        "output", DYNAMIC, COMPUTED, "What the Form gives to its users, such as an address."       \
    }

const struct block provider_block = {
    "tako",
    "Any Host of Takoform Host API v2. Settings default to the TAKO_* variables, and then to the "
    "context that `tako login` saved.",
    ATTRIBUTES({"host", STRING, OPTIONAL, "The Host's origin, https://NAME[:PORT]; TAKO_HOST."},
               {"token", STRING, OPTIONAL | SENSITIVE, "TAKO_TOKEN."},
               {"ca", STRING, OPTIONAL, "A file of PEM certificates to trust; TAKO_CA."},
               {"space", STRING, OPTIONAL, "For blocks that name none; TAKO_SPACE, or default."},
               {"retry_for", STRING, OPTIONAL, "How long a failed request is repeated; 30s."}),
};

const struct block resource_block = {
    "tako_resource",
    "A Resource of any Form.",
    ATTRIBUTES(
        {"form", STRING, REQUIRED, FORM},
        {"name", STRING, REQUIRED, "Unique in the Space, across Forms."},
        {"space", STRING, OPTIONAL | COMPUTED, SPACE},
        {"offering", STRING, OPTIONAL | COMPUTED,
         "An Offering's id; needed unless there is just one, and it has no terms."},
        {"spec", DYNAMIC, OPTIONAL | COMPUTED,
         "An object, as the Form defines it; by default an empty one."},
        {"private_inputs", "[\"map\"," STRING "]", OPTIONAL | WRITE_ONLY,
         "Secrets, which are never stored."},
        {"private_inputs_version", STRING, OPTIONAL, "Change it to send private_inputs again."},
        {"timeouts", OBJECT(TEXT("create") "," TEXT("update") "," TEXT("delete")), NESTED,
         "How long to wait for the Host; 30m each."},
        {"uid", STRING, COMPUTED, "What other Resources refer to."}, FROM_THE_HOST),
};

const struct block resource_data_block = {
    "tako_resource",
    "An existing Resource, by its UID or by its name.",
    ATTRIBUTES({"uid", STRING, OPTIONAL | COMPUTED, "Give either this or name."},
               {"name", STRING, OPTIONAL | COMPUTED, "Give either this or uid."},
               {"space", STRING, OPTIONAL | COMPUTED, SPACE},
               {"form", STRING, OPTIONAL | COMPUTED, "If given, any other Form is an error."},
               {"offering", STRING, COMPUTED, "Its Offering's id."},
               {"spec", DYNAMIC, COMPUTED, "Its spec."}, FROM_THE_HOST),
};

#define OFFERING                                                                                   \
    OBJECT(TEXT("id") "," TEXT("revision") "," TEXT("label") "," TEXT("description") "," TEXT(     \
        "terms_url"))

const struct block offerings_data_block = {
    "tako_offerings",
    "The Offerings of a Form in a Space.",
    ATTRIBUTES({"form", STRING, REQUIRED, FORM}, {"space", STRING, OPTIONAL | COMPUTED, SPACE},
               {"offerings", LIST(OFFERING), COMPUTED, "By id; empty on a Host without any."}),
};

const struct block artifact_data_block = {
    "tako_artifact",
    "Uploads a local folder for a WorkerBundle, a StaticAssetBundle or a SQLiteMigrationSet.",
    ATTRIBUTES({"form", STRING, REQUIRED, FORM}, {"space", STRING, OPTIONAL | COMPUTED, SPACE},
               {"folder", STRING, REQUIRED, "Where the files are."},
               {"entrypoint", STRING, OPTIONAL, "For a WorkerBundle, its main module's path."},
               {"paths", LIST(STRING), OPTIONAL, "The files; by default all but dotfiles."},
               {"artifact", OBJECT(TEXT("url") "," TEXT("sha256")), COMPUTED,
                "The value for a spec's artifact. The same files always give the same one."}),
};

const json_t *attribute_type(const struct attribute *attribute)
{
    static json_t *parsed;
    struct error never;

    if (!parsed)
        parsed = json_object();
    if (!json_object_get(parsed, attribute->type))
        json_object_set_new(parsed, attribute->type,
                            json_parse(str_of(attribute->type), 0, &never));
    return json_object_get(parsed, attribute->type);
}
