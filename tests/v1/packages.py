"""Small Form Packages that the tests make, and the public ones where they are present."""

import json
from dataclasses import dataclass

from client.test_package import VECTORS, digest
from client.test_trust_signer import canonical

GROUP = "lane.test.example"
EDGE = "edge.forms.takoform.com"
NAME = "^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$"
DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
FIXED = ["create", "read", "delete", "import", "observe"]
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
LINK = {"apiVersion": "interfaces.takoform.com/v1alpha1", "name": "test.link", "version": "1.0.0",
        "schemaDigest": digest(b"link")}


@dataclass
class Package:
    files: dict
    target: str = None

    def __post_init__(self):
        index = json.loads(self.files["package-index.json"])
        self.subject, self.ref = canonical(index), index["formRef"]
        self.digest = digest(self.subject)
        self.group, self.kind = self.ref["apiVersion"], self.ref["kind"]
        self.definition = json.loads(self.files["definition.json"])

    def named(self, name):
        return {"apiVersion": self.group, "kind": self.kind, "name": name}

    def save(self, folder):
        for path, text in self.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(text.encode())
        return folder


def pack(definition, target=None, **fixtures):
    files = {"definition.json": json.dumps(definition), **fixtures}
    types = {"definition.json": "application/vnd.takoform.form-definition.v1+json"}
    index = {
        "apiVersion": "packages.forms.takoform.com/v1alpha5", "kind": "FormPackage",
        "formRef": {**{key: definition[key] for key in ("apiVersion", "kind", "definitionVersion")},
                    "schemaDigest": digest(canonical(definition))},
        "definitionPath": "definition.json",
        "files": [{"path": path, "mediaType": types.get(path, "application/json"),
                   "size": len(text.encode()), "digest": digest(text.encode())}
                  for path, text in sorted(files.items())]}
    return Package({**files, "package-index.json": json.dumps(index)}, target)


def closed(required=(), **properties):
    return {"type": "object", "additionalProperties": False, "properties": properties,
            **({"required": list(required)} if required else {})}


def each(item):
    return {"type": "array", "items": item}


def make(kind, schema=None, target=None, **members):
    return pack({"apiVersion": GROUP, "kind": kind, "definitionVersion": "0.1.0", "title": kind,
                 "role": "identity", "requiresHostApi": "forms.takoform.com/v1",
                 "desiredSchema": {**DIALECT, **(schema or closed())},
                 "lifecycleCapabilities": [*FIXED, "update"], **members}, target)


def reference(kind, contract):
    """`contract` is an Interface, or the one Package that it accepts."""
    annotation = ({"x-takoform-target-formrefs": [contract.ref]} if isinstance(contract, Package)
                  else {"x-takoform-required-interface": contract})
    return {**closed(["apiVersion", "kind", "name"], apiVersion={**TEXT, "const": GROUP},
                     kind={**TEXT, "const": kind},
                     name={**TEXT, "minLength": 1, "maxLength": 63, "pattern": NAME}), **annotation}


def artifact(target):
    return make(target, closed(["manifestDigest"], manifestDigest=TEXT), target, role="revision",
                lifecycleCapabilities=FIXED)


NOTE_SCHEMA = closed(value=TEXT, colour={**TEXT, "default": "red"})
NOTE = make("Note", NOTE_SCHEMA, immutableFields=["/colour"], description="A note.",
            outputSchema={**DIALECT, **closed(["address"], address=TEXT)},
            constraints=[{"kind": "hostAssigned", "output": "/address"}])
NEXT_NOTE = make("Note", NOTE_SCHEMA, definitionVersion="0.2.0")
DRAFT = make("Draft", NOTE_SCHEMA, role="revision", lifecycleCapabilities=FIXED)
STONE = make("Stone", NOTE_SCHEMA, lifecycleCapabilities=["create", "read", "delete"])
NODE = make("Node", closed(next=reference("Node", LINK)), providedInterfaces=[LINK],
            constraints=[{"kind": "acyclic", "reference": "/next"}])
TO_NODE = reference("Node", LINK)
RULES = make("Rules", closed(
    ["low", "high"], low={**NUMBER, "default": 0}, high={**NUMBER, "default": 9},
    parts=each(closed(["id", "weight"], id=NUMBER, weight=NUMBER)), label=TEXT, slot=TEXT,
    minted=TEXT, owner=TO_NODE, left=TO_NODE, right=TO_NODE, anchor=TO_NODE, members=each(TO_NODE),
    either={"oneOf": [reference("Note", NOTE), TO_NODE]},
    services={**each({**closed(), "properties": {"name": TEXT, "required": {"type": "boolean"}}}),
              "x-takoform-standard-services": "standards.takoform.com/v1"},
    handler={**TO_NODE, "x-takoform-required-entrypoint": "fetch"},
), constraints=[
    {"kind": "orderedPair", "references": ["/low", "/high"]},
    {"kind": "sum", "list": "/parts", "member": "weight", "total": 100},
    {"kind": "uniqueBy", "list": "/parts", "member": "id"},
    {"kind": "claim", "property": "/label"},
    {"kind": "hostAssigned", "output": "/minted"},
    {"kind": "exclusive", "reference": "/owner", "keyedBy": "/slot"},
    {"kind": "distinctPair", "references": ["/left", "/right"]},
    {"kind": "uniquePair", "references": ["/left", "/right"]},
    {"kind": "sameResolvedTarget", "anchor": "/anchor", "members": "/members/*",
     "through": "/next"},
])

BUNDLE, ASSETS, SET = map(artifact, ("WorkerBundle", "StaticAssetBundle", "SQLiteMigrationSet"))
DATABASE = make("SQLiteDatabase", target="SQLiteDatabase")
APPLICATION = make("SQLiteMigrationApplication", closed(
    ["database", "migrationSet"], database=reference(DATABASE.kind, DATABASE),
    migrationSet=reference(SET.kind, SET)), "SQLiteMigrationApplication")

DRIVEN = [NOTE, NEXT_NOTE, DRAFT, STONE, NODE, RULES]
BUILT_IN = [BUNDLE, ASSETS, SET, DATABASE, APPLICATION]


def read(name):
    folder = VECTORS / "packages" / name
    return Package({str(path.relative_to(folder)): path.read_bytes().decode()
                    for path in folder.rglob("*") if path.is_file()})


CORPUS = {path.name.removeprefix("corpus-"): read(f"v1alpha5/{path.name}")
          for path in VECTORS.glob("packages/v1alpha5/corpus-*")}


def released_application(database, migration_set):
    """The released Definition, made from its predecessor's. The Host checks its digest."""
    earlier = read("v1alpha4/sqlite-migration-application")
    definition = earlier.definition
    definition.update(apiVersion=EDGE, requiresHostApi="forms.takoform.com/v1",
                      constraints=[{"kind": "exclusive", "reference": "/database"}])
    for key, package in ("database", database), ("migrationSet", migration_set):
        node = definition["desiredSchema"]["properties"][key]
        node["properties"]["apiVersion"]["const"] = EDGE
        node["properties"]["name"]["pattern"] = NAME
        node["x-takoform-target-formrefs"] = [package.ref]
    fixtures = {path: text.replace(f"{EDGE}/v1beta1", EDGE)
                for path, text in earlier.files.items() if path.startswith("fixtures/")}
    return pack(definition, **fixtures)


def corpus_node(pair):
    """What the corpus's pairs refer to, which is not among the public packages."""
    left = pair.definition["desiredSchema"]["properties"]["left"]
    return make("ConstraintNode", apiVersion=pair.group,
                providedInterfaces=[left["x-takoform-required-interface"]])


NODE_OF_CORPUS = [corpus_node(CORPUS["constraint-unique-pair"])] if CORPUS else []
