# The documents of Host API v2, and a fixture. Responses may have members that are not named here.
properties:
  Support:
    type: object
    required: [form, supported, operations, privateInputs]
    properties:
      form: {type: string}
      supported: {type: boolean}
      operations: {type: array, items: {enum: [create, read, update, delete]}, uniqueItems: true}
      privateInputs: {type: boolean}

  Resource: &resource
    type: object
    required: [uid, form, space, name, generation, observedGeneration, observedAt, phase, spec,
               observed, output, lastOperation]
    properties:
      uid: &name {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$'}
      form: {type: string}
      space: *name
      name: *name
      offering:
        type: object
        required: [id, revision]
        properties: {id: *name, revision: &word {type: string, minLength: 1}}
      generation: &generation {type: integer, minimum: 1, maximum: 9007199254740991}
      observedGeneration: {type: integer, minimum: 0}
      observedAt:
        type: [string, 'null']
        pattern: &rfc3339 '^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d(\.\d+)?Z$'
      phase: {enum: [pending, idle, deleting, error]}
      spec: {type: object}
      observed: {type: object}
      output: {type: object}
      lastOperation: *name

  Resources:
    type: object
    required: [items, nextCursor]
    properties:
      items: {type: array, items: *resource}
      nextCursor: {type: [string, 'null']}

  Offerings:
    type: object
    required: [items, nextCursor]
    properties:
      items:
        type: array
        items:
          type: object
          required: [id, revision, form, label, description]
          properties:
            id: *name
            revision: *word
            form: {type: string}
            label: {type: string}
            description: {type: string}
            termsUrl: {type: string, pattern: '^[Hh][Tt][Tt][Pp][Ss]://[^/]'}
      nextCursor: {type: [string, 'null']}

  Operation:
    type: object
    required: [id, resourceUid, action, generation, status, effect, createdAt, updatedAt,
               retainUntil]
    properties:
      id: *name
      resourceUid: *name
      action: {enum: [create, update, delete]}
      generation: *generation
      status: {enum: [queued, running, waiting_input, reconciling, succeeded, failed]}
      effect: {enum: [none, unknown, partial, complete]}
      createdAt: &time {type: string, pattern: *rfc3339}
      updatedAt: *time
      retainUntil: *time
      error: &error
        type: object
        required: [code, message]
        properties: {code: {type: string}, message: {type: string}}
      inputRequired:
        type: object
        required: [names, reason]
        properties:
          names: {type: array, items: {type: string}}
          reason: {enum: [expired, unavailable]}

  OperationState:
    allOf:
      - if: {properties: {status: {const: succeeded}}}
        then: {properties: {effect: {const: complete}}}
      - if: {properties: {status: {const: failed}}}
        then: {properties: {effect: {enum: [none, partial]}}, required: [error]}
      - if: {properties: {status: {enum: [queued, running, waiting_input, succeeded]}}}
        then: {properties: {error: false}}
      - if: {properties: {status: {const: waiting_input}}}
        then: {required: [inputRequired]}

  Preview:
    type: object
    required: [valid, errors]
    properties:
      valid: {type: boolean}
      errors: {type: array, items: *error}
    if: {properties: {valid: {const: true}}}
    then: {properties: {errors: {maxItems: 0}}}

  Problem:
    type: object
    required: [type, title, status, code]
    properties:
      type: {const: 'about:blank'}
      title: {type: string}
      status: {type: integer}
      code: *word
      detail: {type: string}
      operationId: *name

  Fixture:
    type: object
    required: [form, spec]
    additionalProperties: false
    properties:
      form: &form {type: string, format: uri, pattern: '^https://[^/?#@]+(/[^?#]*)?$'}
      spec: {type: object}
      update: {anyOf: [{type: object}, {const: false}]}
      invalid: {type: object}
      partial: {type: object}
      repair: {type: object}
      privateInputs: &inputs
        type: object
        minProperties: 1
        additionalProperties: {type: [string, object]}
      needs:
        type: array
        items:
          type: object
          required: [name, form, spec]
          additionalProperties: false
          properties:
            name: *name
            form: *form
            spec: {type: object}
            privateInputs: *inputs
            blocked: {type: boolean}
    dependentRequired: {repair: [partial]}
