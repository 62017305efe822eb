#include "engine/contracts.h"

/* Undoes descriptor_write_contract(), which writes both lists as objects. */
struct descriptor *contract_descriptor(const struct form_record *form)
{
    struct error error;
    json_auto_t *contract = json_parse(form->contract, JSON_WRAPPED, &error);
    json_t *immutable = json_array(), *references = json_array(), *value;
    const char *path;

    json_object_foreach(json_object_get(contract, "immutable"), path, value)
        json_array_append_new(immutable, json_string(path));
    json_object_foreach(json_object_get(contract, "references"), path, value)
        json_array_append_new(references, json_pack("{ss sO}", "path", path, "form", value));
    json_object_set_new(contract, "immutable", immutable);
    json_object_set_new(contract, "references", references);
    return contract ? descriptor_new(contract, &error) : NULL;
}
