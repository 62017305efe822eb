/*
 * The tool's values as JSON. They travel as MessagePack, which only a type gives meaning to:
 * "string", "number", "bool", ["list"|"set"|"map", TYPE], ["tuple", [TYPE]], ["object",
 * {NAME: TYPE}], or "dynamic" for a value that brings its own.
 */
#pragma once

#include "base/json.h"

/* Stands for a value that is known only after apply. It equals no real one. */
json_t *unknown_value(void);
bool is_unknown(const json_t *value);
bool is_wholly_known(const json_t *value);
/* Whether all that is at a JSON Pointer is known, or it is known that nothing is there. */
bool is_known_at(const json_t *value, const char *pointer);

struct unpacker {
    struct str rest;
    struct buf pointer; /* to what is being read, and after a failure to what is wrong */
    const char *fault;
};

/* Reads the start of a map. */
bool unpack_map(struct unpacker *in, size_t *count);
/* Reads a string, which then points into the input and may hold any bytes. */
bool unpack_text(struct unpacker *in, struct str *out);
/* A new value, or NULL with `fault` set. */
json_t *unpack_value(struct unpacker *in, const json_t *type);

void pack_map(struct buf *out, size_t count);
void pack_text(struct buf *out, struct str text);
/* NULL is null. A dynamic value gets the type that it would have as an HCL literal. */
void pack_value(struct buf *out, const json_t *type, const json_t *value);
