/* Describing the blocks to the tool. */
#include "provider/data.h"

enum {
    NESTING_SINGLE = 1
};

static SchemaAttribute *describe_attribute(struct rpc *rpc, const struct attribute *attribute)
{
    SchemaAttribute *out = RPC_NEW(rpc, SchemaAttribute, SCHEMA_ATTRIBUTE__INIT);

    out->name = pool_text(&rpc->pool, attribute->name);
    out->type = pool_text(&rpc->pool, attribute->type);
    out->description = pool_text(&rpc->pool, attribute->description);
    out->required = (attribute->flags & REQUIRED) != 0;
    out->optional = (attribute->flags & OPTIONAL) != 0;
    out->computed = (attribute->flags & COMPUTED) != 0;
    out->sensitive = (attribute->flags & SENSITIVE) != 0;
    out->write_only = (attribute->flags & WRITE_ONLY) != 0;
    return out;
}

static SchemaNestedBlock *describe_nested(struct rpc *rpc, const struct attribute *attribute)
{
    SchemaNestedBlock *out = RPC_NEW(rpc, SchemaNestedBlock, SCHEMA_NESTED_BLOCK__INIT);
    const json_t *type = attribute_type(attribute);
    AUTO_BUF attributes = {0};
    const char *name;
    json_t *member;

    json_object_foreach(json_array_get(type, 1), name, member)
        pointers_add(&attributes, describe_attribute(
                                      rpc, &(struct attribute){name, "\"string\"", OPTIONAL, ""}));
    out->name = pool_text(&rpc->pool, attribute->name);
    out->nesting = NESTING_SINGLE;
    out->block = RPC_NEW(rpc, SchemaBlock, SCHEMA_BLOCK__INIT);
    out->block->description = pool_text(&rpc->pool, attribute->description);
    out->block->attributes = rpc_array(rpc, &out->block->n_attributes, &attributes);
    return out;
}

static NamedSchema *describe(struct rpc *rpc, const struct block *block, int64_t version)
{
    NamedSchema *out = RPC_NEW(rpc, NamedSchema, NAMED_SCHEMA__INIT);
    SchemaBlock *body = RPC_NEW(rpc, SchemaBlock, SCHEMA_BLOCK__INIT);
    AUTO_BUF attributes = {0};
    AUTO_BUF nested = {0};

    for (const struct attribute *attribute = block->attributes; attribute->name; attribute++)
        if (attribute->flags & NESTED)
            pointers_add(&nested, describe_nested(rpc, attribute));
        else
            pointers_add(&attributes, describe_attribute(rpc, attribute));
    body->description = pool_text(&rpc->pool, block->description);
    body->attributes = rpc_array(rpc, &body->n_attributes, &attributes);
    body->blocks = rpc_array(rpc, &body->n_blocks, &nested);
    out->name = pool_text(&rpc->pool, block->name);
    out->schema = RPC_NEW(rpc, Schema, SCHEMA__INIT);
    out->schema->version = version;
    out->schema->block = body;
    return out;
}

int schemas_describe(struct rpc *rpc)
{
    SchemaResponse *response = rpc->response;
    AUTO_BUF resources = {0};
    AUTO_BUF sources = {0};

    pointers_add(&resources, describe(rpc, &resource_block, STATE_VERSION));
    for (const struct data_source *source = data_sources; source->block; source++)
        pointers_add(&sources, describe(rpc, source->block, 0));
    response->provider = describe(rpc, &provider_block, 0)->schema;
    response->resources = rpc_array(rpc, &response->n_resources, &resources);
    response->data_sources = rpc_array(rpc, &response->n_data_sources, &sources);
    response->abilities = RPC_NEW(rpc, ProviderAbilities, PROVIDER_ABILITIES__INIT);
    response->abilities->schema_may_be_cached = true;
    return 0;
}
