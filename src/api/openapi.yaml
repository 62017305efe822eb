# Served as JSON at /openapi.json. tests/host/test_openapi.py holds it to the route tables and to
# real answers. An anchor names a `$ref` where it first appears, so the components come first.
openapi: 3.1.0
info:
  title: Tako
  version: v2
  description: >-
    Takoform Host API v2 as Tako serves it, and Tako's own routes. HEAD works wherever GET does.
    An answer may gain members, so skip those that you do not know.
  license: {name: Apache-2.0, identifier: Apache-2.0}
externalDocs: {url: /docs/api}
security: [{token: []}]
tags:
  - {name: takoform, description: Host API v2}
  - {name: inspection, description: 'Forms, Operations, references and Spaces at a glance'}
  - {name: applications, description: 'Uploads, data, logs and the gateway'}
  - {name: access, description: 'Spaces, principals and tokens'}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  schemas:
    Name: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$'}
    Count: {type: integer, minimum: 0, maximum: 9007199254740991}
    Time: {type: string, format: date-time, pattern: 'Z$'}
    Digest: {description: SHA-256, type: string, pattern: '^[0-9a-f]{64}$'}
    FormUrl:
      description: Compared as a whole string, and never fetched.
      type: string
      pattern: '^https://[^?#]+$'
    Status: {type: string, enum: [queued, running, waiting_input, reconciling, succeeded, failed]}
    PrivateInputs:
      description: Secrets by name. No answer ever holds one.
      type: object
      additionalProperties: &text {type: string}
    Reason: {type: object, required: [code, message], properties: {code: *text, message: *text}}
    Selection:
      type: object
      required: [id, revision]
      properties: {id: &name {$ref: '#/components/schemas/Name'}, revision: *text}

    Problem:
      type: object
      required: [type, title, status, code, detail]
      properties:
        type: {type: string, const: 'about:blank'}
        title: *text
        status: {type: integer, minimum: 400, maximum: 599}
        code:
          type: string
          enum: [invalid_request, unauthenticated, forbidden, not_found, capability_unavailable,
                 method_not_allowed, name_conflict, generation_conflict, resource_busy,
                 idempotency_conflict, offering_changed, dependency_conflict,
                 private_inputs_conflict, private_inputs_unverifiable, operation_terminal,
                 cursor_expired, gone, request_too_large, unsupported_media_type, unsupported_form,
                 invalid_spec, capability_required, expected_generation_required, rate_limited,
                 internal_error, temporarily_unavailable]
        detail: {description: 'Names a field by its JSON Pointer, and what would do.', type: string}
        operationId: *name

    Discovery:
      type: object
      required: [api, baseUrl, documentation, authentication, capabilities, limits]
      properties:
        api: {type: string, const: forms.takoform.com/v2}
        baseUrl: &url {type: string, format: uri}
        documentation: *url
        authentication:
          type: object
          required: [schemes, documentation]
          properties: {schemes: &texts {type: array, items: *text}, documentation: *url}
        capabilities:
          type: object
          required: [offerings, previews, privateInputs]
          properties: {offerings: &flag {type: boolean}, previews: *flag, privateInputs: *flag}
        limits:
          type: object
          required: [maxRequestBytes, maxPageSize, replayWindowSeconds]
          properties:
            maxRequestBytes: &count {$ref: '#/components/schemas/Count'}
            maxPageSize: *count
            replayWindowSeconds: *count
    Support:
      type: object
      required: [form, supported, operations, privateInputs]
      properties:
        form: &form {$ref: '#/components/schemas/FormUrl'}
        supported: *flag
        operations: {type: array, items: {type: string, enum: [create, read, update, delete]}}
        privateInputs: *flag
    Offering:
      type: object
      required: [id, revision, form, label, description]
      properties:
        {id: *name, revision: *text, form: *form, label: *text, description: *text, termsUrl: *url}

    Create:
      <<: &envelope {type: object, additionalProperties: false}
      required: [form, space, name, spec]
      properties:
        form: *form
        space: *name
        name: *name
        offering: &selection {$ref: '#/components/schemas/Selection'}
        spec: &object {type: object}
        privateInputs: &secrets {$ref: '#/components/schemas/PrivateInputs'}
    Update:
      <<: *envelope
      required: [spec]
      properties: {spec: *object, privateInputs: *secrets}
    PreviewRequest:
      oneOf:
        - <<: *envelope
          required: [action, input]
          properties:
            action: {const: create}
            input: &create {$ref: '#/components/schemas/Create'}
        - <<: *envelope
          required: [action, uid, expectedGeneration, input]
          properties:
            action: {const: update}
            uid: *name
            expectedGeneration: *count
            input: &update {$ref: '#/components/schemas/Update'}
        - <<: *envelope
          required: [action, uid, expectedGeneration]
          properties: {action: {const: delete}, uid: *name, expectedGeneration: *count}
    Preview:
      type: object
      required: [valid, errors]
      properties:
        valid: *flag
        errors: {type: array, items: &reason {$ref: '#/components/schemas/Reason'}}

    Resource:
      type: object
      required: [uid, form, space, name, generation, observedGeneration, observedAt, phase, spec,
                 observed, output, lastOperation]
      properties:
        uid: *name
        form: *form
        space: *name
        name: *name
        offering: *selection
        generation: *count
        observedGeneration: *count
        observedAt: {type: [string, 'null'], format: date-time}
        phase: &phase {type: string, enum: [pending, idle, deleting, error]}
        spec: *object
        observed: *object
        output: *object
        lastOperation: *name
    Operation:
      type: object
      required: [id, resourceUid, action, generation, status, effect, createdAt, updatedAt,
                 retainUntil]
      properties: &operation-members
        id: *name
        resourceUid: *name
        action: {type: string, enum: [create, update, delete]}
        generation: *count
        status: &status {$ref: '#/components/schemas/Status'}
        effect: {type: string, enum: [none, partial, complete, unknown]}
        createdAt: &time {$ref: '#/components/schemas/Time'}
        updatedAt: *time
        retainUntil: *time
        error: *reason
        inputRequired:
          type: object
          required: [names, reason]
          properties: {names: *texts, reason: {type: string, enum: [expired, unavailable]}}

    AttributedOperation:
      description: An Operation, with who asked for it and who resolved it.
      type: object
      required: [id, resourceUid, action, generation, status, effect, createdAt, updatedAt,
                 retainUntil, space, principal]
      properties: {<<: *operation-members, space: *name, principal: *name, resolvedBy: *name}
    Resolution:
      oneOf:
        - {<<: *envelope, required: [outcome], properties: {outcome: {enum: [succeeded, retry]}}}
        - <<: *envelope
          required: [outcome, effect]
          properties: {outcome: {const: failed}, effect: {enum: [none, partial]}}
    Descriptor:
      externalDocs: {url: /docs/drivers}
      type: object
      required: [url, kind, schema]
      properties:
        url: *form
        kind: *text
        schema: {description: The JSON Schema of a spec., type: object}
        immutable: *texts
        unordered: *texts
        dnsNames: *texts
        references: {type: array, items: *object}
        privateInputs: *object
        documentation: {description: Markdown, type: string}
    Summary:
      description: A Resource without its documents.
      type: object
      required: [uid, space, name, form, generation, phase, lastOperation, drifted]
      properties:
        uid: *name
        space: *name
        name: {description: Null once it is deleted., type: [string, 'null']}
        formerName: *name
        form: *form
        generation: *count
        phase: *phase
        lastOperation: *name
        drifted: *flag
        operation: &attributed {$ref: '#/components/schemas/AttributedOperation'}
    Graph:
      type: object
      required: [nodes, edges, complete]
      properties:
        nodes: &summaries {type: array, items: {$ref: '#/components/schemas/Summary'}}
        edges:
          type: array
          items: {type: object, required: [from, to], properties: {from: *name, to: *name}}
        complete: *flag
    Tally:
      type: object
      required: [time, succeeded, failed]
      properties: {time: *time, succeeded: *count, failed: *count}
    Overview:
      type: object
      required: [forms, attention, operations]
      properties:
        forms:
          type: array
          items: {type: object, required: [form, count], properties: {form: *form, count: *count}}
        attention:
          type: object
          required: [error, drifted, reconciling, waiting_input]
          properties: {error: *count, drifted: *count, reconciling: *count, waiting_input: *count}
        operations:
          type: object
          required: [minutes, hours]
          properties:
            minutes: &tallies {type: array, items: {$ref: '#/components/schemas/Tally'}}
            hours: *tallies

    Gateway: {type: object, required: [port, domain], properties: {port: *count, domain: *text}}
    Digests: {type: array, maxItems: 2048, items: &digest {$ref: '#/components/schemas/Digest'}}
    Upload:
      type: object
      required: [url, sha256, byteSize]
      properties: {url: *url, sha256: *digest, byteSize: *count}
    Call:
      <<: *envelope
      required: [arguments]
      properties: {arguments: *object, bytes: &bytes {type: string, contentEncoding: base64}}
    CallResult: {type: object, properties: {result: {}, bytes: *bytes}}
    Classes:
      type: object
      required: [actors, workflows, methods]
      properties:
        actors: *texts
        workflows: *texts
        methods:
          description: For each exported class, which of an Actor's and a Workflow's methods it has.
          type: object
          additionalProperties: *texts
    Log:
      type: object
      required: [items, next]
      properties:
        items:
          type: array
          items:
            type: object
            required: [seq, time, level, version, message]
            properties:
              seq: *count
              time: *time
              level: {type: string, enum: [debug, info, warn, error]}
              version: *text
              message: *text
        next: *count
        silentNodes: &silent {description: How many nodes did not answer in time., type: integer}
    Traffic:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            type: object
            required: [worker, minutes]
            properties:
              worker: *name
              minutes:
                type: array
                items:
                  type: object
                  required: [time, requests, errors]
                  properties: {time: *time, requests: *count, errors: *count}
        silentNodes: *silent
    DomainProof:
      type: object
      required: [hostname, record, verified, finding, certificateSource]
      properties:
        hostname: *text
        record:
          type: object
          required: [name, type, value]
          properties: {name: *text, type: {type: string, const: TXT}, value: *text}
        verified: *flag
        finding: *text
        certificateSource: {type: [string, 'null'], enum: [files, acme, null]}

    Space: {type: object, required: [name], properties: {name: *name}}
    Grants:
      description: Permissions by Space.
      type: object
      additionalProperties: {type: array, items: {type: string, enum: [read, write, use]}}
    Principal:
      type: object
      required: [name, admin, grants]
      properties: &principal-members
        name: *name
        admin: *flag
        grants: &grants {$ref: '#/components/schemas/Grants'}
    Caller:
      type: object
      required: [host, name, admin, grants]
      properties:
        <<: *principal-members
        host: {description: Identifies the store. Only a restore changes it., type: string}
    Token: {type: object, required: [id, createdAt], properties: {id: *name, createdAt: *time}}
    NewToken: {type: object, required: [id, token], properties: {id: *name, token: *text}}

    ResourcePage:
      <<: &page {type: object, required: [items, nextCursor]}
      properties:
        items: {type: array, items: &resource {$ref: '#/components/schemas/Resource'}}
        nextCursor: &next {description: Null on the last page., type: [string, 'null']}
    OfferingPage:
      <<: *page
      properties:
        {items: {type: array, items: {$ref: '#/components/schemas/Offering'}}, nextCursor: *next}
    DescriptorPage:
      <<: *page
      properties:
        {items: {type: array, items: {$ref: '#/components/schemas/Descriptor'}}, nextCursor: *next}
    OperationPage:
      {<<: *page, properties: {items: {type: array, items: *attributed}, nextCursor: *next}}
    SummaryPage: {<<: *page, properties: {items: *summaries, nextCursor: *next}}
    SpacePage:
      <<: *page
      properties:
        items: {type: array, items: &a-space {$ref: '#/components/schemas/Space'}}
        nextCursor: *next
    PrincipalPage:
      <<: *page
      properties:
        items: {type: array, items: &a-principal {$ref: '#/components/schemas/Principal'}}
        nextCursor: *next
    TokenPage:
      <<: *page
      properties:
        {items: {type: array, items: {$ref: '#/components/schemas/Token'}}, nextCursor: *next}

  responses:
    Problem:
      description: A refusal, or a fault. After 500 or 503 a change may have been accepted.
      content: {application/problem+json: {schema: {$ref: '#/components/schemas/Problem'}}}
    Finished:
      description: The Operation, which has succeeded or failed.
      headers:
        Location: &location {description: The Operation's URL., required: true, schema: *url}
      content: &operation {application/json: {schema: {$ref: '#/components/schemas/Operation'}}}
    Accepted:
      description: The Operation, which is durable but unfinished.
      headers:
        Location: *location
        Retry-After: {description: Seconds., required: true, schema: {type: integer, minimum: 1}}
      content: *operation

paths:
  /.well-known/takoform/v2:
    get:
      tags: [takoform]
      operationId: discover
      summary: The API's root, capabilities and limits
      security: []
      responses:
        <<: &refused {default: {$ref: '#/components/responses/Problem'}}
        '200':
          description: Discovery.
          content: {application/json: {schema: {$ref: '#/components/schemas/Discovery'}}}

  /apis/forms.takoform.com/v2/support:
    get:
      tags: [takoform]
      operationId: getSupport
      summary: Whether the Host serves a Form
      parameters: [&needs-form {name: form, in: query, required: true, schema: *form}]
      responses:
        <<: *refused
        '200':
          description: The answer, also when it is no.
          content: {application/json: {schema: {$ref: '#/components/schemas/Support'}}}

  /apis/forms.takoform.com/v2/offerings:
    get:
      tags: [takoform]
      operationId: listOfferings
      summary: A Form's Offerings, or 404 while none is configured
      parameters:
        - *needs-form
        - &needs-space {name: space, in: query, required: true, schema: *name}
        - &limit
          name: limit
          in: query
          description: At most discovery's maxPageSize, which is the default.
          schema: {type: integer, minimum: 1}
        - &cursor
          name: cursor
          in: query
          description: The nextCursor of the page before, with the same filters.
          schema: *text
      responses:
        <<: *refused
        '200':
          description: A page, by id.
          content: {application/json: {schema: {$ref: '#/components/schemas/OfferingPage'}}}

  /apis/forms.takoform.com/v2/resources:
    get:
      tags: [takoform]
      operationId: listResources
      summary: The Resources that the caller may read
      parameters:
        - &by-space {name: space, in: query, schema: *name}
        - {name: name, in: query, schema: *name}
        - &by-form {name: form, in: query, schema: *form}
        - *limit
        - *cursor
      responses: &resources
        <<: *refused
        '200':
          description: A page of Resources.
          content: {application/json: {schema: {$ref: '#/components/schemas/ResourcePage'}}}
    post:
      tags: [takoform]
      operationId: createResource
      summary: Create a Resource
      parameters:
        - &key
          name: Idempotency-Key
          in: header
          required: true
          description: The same request with the same key gets the same Operation.
          schema: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._:-]{15,127}$'}
      requestBody: {required: true, content: {application/json: {schema: *create}}}
      responses: &changed
        <<: *refused
        '200': {$ref: '#/components/responses/Finished'}
        '202': {$ref: '#/components/responses/Accepted'}

  /apis/forms.takoform.com/v2/resources/{uid}:
    parameters: [&uid {name: uid, in: path, required: true, schema: *name}]
    get:
      tags: [takoform]
      operationId: getResource
      summary: Read a Resource
      responses:
        <<: *refused
        '200': {description: The Resource., content: {application/json: {schema: *resource}}}
    put:
      tags: [takoform]
      operationId: updateResource
      summary: Replace a Resource's whole spec
      parameters: &conditions
        - *key
        - {name: Takoform-Expected-Generation, in: header, required: true, schema: *count}
      requestBody: {required: true, content: {application/json: {schema: *update}}}
      responses: *changed
    delete:
      tags: [takoform]
      operationId: deleteResource
      summary: Delete a Resource that nothing refers to
      parameters: *conditions
      responses: *changed

  /apis/forms.takoform.com/v2/operations/{id}:
    parameters: [&id {name: id, in: path, required: true, schema: *name}]
    get:
      tags: [takoform]
      operationId: getOperation
      summary: Read an Operation
      responses: &an-operation
        {<<: *refused, '200': {description: The Operation., content: *operation}}

  /apis/forms.takoform.com/v2/operations/{id}/private-inputs:
    parameters: [*id]
    put:
      tags: [takoform]
      operationId: replenishPrivateInputs
      summary: Send an unfinished Operation's secrets again, all of them and unchanged
      requestBody:
        required: true
        content:
          application/json:
            schema:
              {<<: *envelope, required: [privateInputs], properties: {privateInputs: *secrets}}
      responses: *an-operation

  /apis/forms.takoform.com/v2/previews:
    post:
      tags: [takoform]
      operationId: preview
      summary: Check a change without making it
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/PreviewRequest'}}}
      responses:
        <<: *refused
        '200':
          description: The verdict.
          content: {application/json: {schema: {$ref: '#/components/schemas/Preview'}}}

  /apis/tako/v1/forms:
    get:
      tags: [inspection]
      operationId: listForms
      summary: The descriptors of the served Forms
      parameters: [*by-form, *limit, *cursor]
      responses:
        <<: *refused
        '200':
          description: A page, by URL.
          content: {application/json: {schema: {$ref: '#/components/schemas/DescriptorPage'}}}

  /apis/tako/v1/operations:
    get:
      tags: [inspection]
      operationId: listOperations
      summary: The Operations that the caller may see
      parameters:
        - {name: resource, in: query, description: A UID., schema: *name}
        - &by-status {name: status, in: query, schema: *status}
        - *by-space
        - *limit
        - *cursor
      responses:
        <<: *refused
        '200':
          description: A page, newest first.
          content: {application/json: {schema: {$ref: '#/components/schemas/OperationPage'}}}

  /apis/tako/v1/operations/{id}:
    parameters: [*id]
    get:
      tags: [inspection]
      operationId: getAttributedOperation
      summary: An Operation, with its Space and principal
      responses: &an-attributed
        <<: *refused
        '200': {description: The Operation., content: {application/json: {schema: *attributed}}}

  /apis/tako/v1/operations/{id}/resolve:
    parameters: [*id]
    post:
      tags: [inspection]
      operationId: resolveOperation
      summary: Settle a reconciling Operation on an admin's word
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Resolution'}}}
      responses: *an-attributed

  /apis/tako/v1/resources:
    get:
      tags: [inspection]
      operationId: listResourcesByPrefix
      summary: A Space's Resources whose names start with a prefix
      parameters:
        [*needs-space, {name: prefix, in: query, required: true, schema: *name}, *limit, *cursor]
      responses: *resources

  /apis/tako/v1/resources/{uid}/referrers:
    parameters: [*uid]
    get:
      tags: [inspection]
      operationId: listReferrers
      summary: The Resources that block this one's deletion
      parameters: &paged [*limit, *cursor]
      responses: *resources

  /apis/tako/v1/resources/{uid}/graph:
    parameters: [*uid]
    get:
      tags: [inspection]
      operationId: getGraph
      summary: What reaches a Resource by references, and what it reaches
      responses:
        <<: *refused
        '200':
          description: The Resource is the first node.
          content: {application/json: {schema: {$ref: '#/components/schemas/Graph'}}}

  /apis/tako/v1/spaces/{space}/overview:
    parameters: [&space {name: space, in: path, required: true, schema: *name}]
    get:
      tags: [inspection]
      operationId: getOverview
      summary: Counts of a Space's Resources, troubles and Operations
      responses:
        <<: *refused
        '200':
          description: The counts.
          content: {application/json: {schema: {$ref: '#/components/schemas/Overview'}}}

  /apis/tako/v1/spaces/{space}/resources:
    parameters: [*space]
    get:
      tags: [inspection]
      operationId: searchResources
      summary: Search a Space, in the order of names
      parameters:
        - {name: contains, in: query, description: 'A part of a name, in any case.', schema: *text}
        - *by-form
        - {name: state, in: query, schema: {type: string, enum: [error, drifted, busy]}}
        - *limit
        - *cursor
      responses: &summary-page
        <<: *refused
        '200':
          description: A page of summaries.
          content: {application/json: {schema: {$ref: '#/components/schemas/SummaryPage'}}}

  /apis/tako/v1/spaces/{space}/activity:
    parameters: [*space]
    get:
      tags: [inspection]
      operationId: listActivity
      summary: A summary for each Operation of a Space, newest first
      parameters: [*by-status, *limit, *cursor]
      responses: *summary-page

  /apis/tako/v1/gateway:
    get:
      tags: [applications]
      operationId: getGateway
      summary: Where this node serves applications
      responses:
        <<: *refused
        '200':
          description: The port, and the domain of Endpoints.
          content: {application/json: {schema: {$ref: '#/components/schemas/Gateway'}}}

  /apis/tako/v1/spaces/{space}/artifacts:
    parameters: [*space]
    post:
      tags: [applications]
      operationId: findMissingArtifacts
      summary: Which files a Space lacks
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *envelope
              required: [digests]
              properties: {digests: &digests {$ref: '#/components/schemas/Digests'}}
      responses:
        <<: *refused
        '200':
          description: Those to upload.
          content:
            application/json:
              schema: {type: object, required: [missing], properties: {missing: *digests}}

  /apis/tako/v1/spaces/{space}/artifacts/{digest}:
    parameters: [*space, {name: digest, in: path, required: true, schema: *digest}]
    put:
      tags: [applications]
      operationId: uploadArtifact
      summary: Upload a file
      requestBody: {required: true, content: {application/octet-stream: {}}}
      responses:
        <<: *refused
        '200':
          description: What a manifest names it by.
          content: {application/json: {schema: {$ref: '#/components/schemas/Upload'}}}

  /apis/tako/v1/resources/{uid}/calls/{method}:
    parameters: [*uid, {name: method, in: path, required: true, schema: *name}]
    post:
      tags: [applications]
      operationId: callBinding
      summary: Run a method of a Resource's binding
      externalDocs: {url: /docs/data}
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: '#/components/schemas/Call'}}
          application/octet-stream: {schema: {description: 'A Call on one line, then its bytes.'}}
      responses:
        <<: *refused
        '200':
          description: What the method gave.
          content:
            application/json: {schema: {$ref: '#/components/schemas/CallResult'}}
            application/octet-stream:
              schema: {description: 'A CallResult on one line, then its bytes.'}

  /apis/tako/v1/resources/{uid}/classes:
    parameters: [*uid]
    get:
      tags: [applications]
      operationId: getClasses
      summary: The Actor and Workflow classes that a WorkerVersion exports
      responses:
        <<: *refused
        '200':
          description: Their names.
          content: {application/json: {schema: {$ref: '#/components/schemas/Classes'}}}

  /apis/tako/v1/resources/{uid}/logs:
    parameters: [*uid]
    get:
      tags: [applications]
      operationId: readLog
      summary: A ModuleWorker's log
      parameters:
        - {name: after, in: query, description: The `next` of the answer before., schema: *count}
      responses:
        <<: *refused
        '200':
          description: Lines, oldest first.
          content: {application/json: {schema: {$ref: '#/components/schemas/Log'}}}

  /apis/tako/v1/spaces/{space}/traffic:
    parameters: [*space]
    get:
      tags: [applications]
      operationId: getTraffic
      summary: Each Worker's requests in the last hour
      responses:
        <<: *refused
        '200':
          description: Counts by the minute.
          content: {application/json: {schema: {$ref: '#/components/schemas/Traffic'}}}

  /apis/tako/v1/spaces/{space}/domain-proof:
    parameters: [*space]
    get:
      tags: [applications]
      operationId: getDomainProof
      summary: The DNS record that proves a host name
      parameters: [{name: hostname, in: query, required: true, schema: *text}]
      responses:
        <<: *refused
        '200':
          description: The record, and whether it is there.
          content: {application/json: {schema: {$ref: '#/components/schemas/DomainProof'}}}

  /apis/tako/v1/whoami:
    get:
      tags: [access]
      operationId: whoami
      summary: The token's principal
      responses:
        <<: *refused
        '200':
          description: The caller.
          content: {application/json: {schema: {$ref: '#/components/schemas/Caller'}}}

  /apis/tako/v1/spaces:
    get:
      tags: [access]
      operationId: listSpaces
      summary: The Spaces where the caller has a grant
      parameters: *paged
      responses:
        <<: *refused
        '200':
          description: A page, by name.
          content: {application/json: {schema: {$ref: '#/components/schemas/SpacePage'}}}

  /apis/tako/v1/spaces/{space}:
    parameters: [*space]
    put:
      tags: [access]
      operationId: putSpace
      summary: Make a Space, unless it exists
      requestBody: &no-members {required: true, content: {application/json: {schema: *envelope}}}
      responses:
        <<: *refused
        '200': {description: The Space., content: {application/json: {schema: *a-space}}}
    delete:
      tags: [access]
      operationId: deleteSpace
      summary: Delete an empty Space, with its grants and Operations
      responses: &deleted
        <<: *refused
        '200':
          description: It is gone.
          content: {application/json: {schema: {type: object, properties: {}}}}

  /apis/tako/v1/principals:
    get:
      tags: [access]
      operationId: listPrincipals
      summary: Every principal
      parameters: *paged
      responses:
        <<: *refused
        '200':
          description: A page, by name.
          content: {application/json: {schema: {$ref: '#/components/schemas/PrincipalPage'}}}

  /apis/tako/v1/principals/{principal}:
    parameters: [&principal {name: principal, in: path, required: true, schema: *name}]
    get:
      tags: [access]
      operationId: getPrincipal
      summary: Read a principal
      responses: &one-principal
        <<: *refused
        '200': {description: The principal., content: {application/json: {schema: *a-principal}}}
    put:
      tags: [access]
      operationId: putPrincipal
      summary: Make a principal, or replace its rights
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *envelope
              properties:
                admin: *flag
                grants: *grants
                expected:
                  type: object
                  description: >-
                    The principal as it was read, or `{}` for none. If it is otherwise now, the
                    answer is 409 `generation_conflict`.
      responses: *one-principal
    delete:
      tags: [access]
      operationId: deletePrincipal
      summary: Delete a principal, with its tokens
      responses: *deleted

  /apis/tako/v1/principals/{principal}/tokens:
    parameters: [*principal]
    get:
      tags: [access]
      operationId: listTokens
      summary: A principal's tokens, without their secrets
      parameters: *paged
      responses:
        <<: *refused
        '200':
          description: A page.
          content: {application/json: {schema: {$ref: '#/components/schemas/TokenPage'}}}
    post:
      tags: [access]
      operationId: createToken
      summary: Issue a token
      requestBody: *no-members
      responses:
        <<: *refused
        '200':
          description: The token, shown this once.
          content: {application/json: {schema: {$ref: '#/components/schemas/NewToken'}}}

  /apis/tako/v1/principals/{principal}/tokens/{id}:
    parameters: [*principal, *id]
    delete:
      tags: [access]
      operationId: deleteToken
      summary: Revoke a token
      responses: *deleted
