"""Looking at what a Host holds."""

import hashlib
import json
from pathlib import Path
from typing import Any

from .api import Api, unique
from .apps import ASSETS, upload
from .host import Host


def fresh() -> bytes:
    """Bytes that no Space has."""
    return unique().encode()


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def blob(host: Host, content: bytes) -> Path:
    return host.data / "blobs/artifacts" / digest(content)


def missing(api: Api, *contents: bytes) -> list[bytes]:
    known = {digest(content): content for content in contents}
    body = {"digests": [digest(content) for content in contents]}
    answer = api.ext("POST", f"/spaces/{api.space}/artifacts", body).ok()
    return [known[each] for each in answer["missing"]]


def listing(api: Api, manifest: Any) -> dict[str, Any]:
    """The spec for a manifest, which is bytes or a JSON value."""
    text = manifest if isinstance(manifest, bytes) else json.dumps(manifest).encode()
    return {"artifact": upload(api, text)}


def failure(api: Api, spec: Any, form: str = ASSETS) -> str:
    """The code and message of a create that must fail and leave nothing."""
    op = api.wait(api.create(form, spec), "failed")
    resource = api.get(op["resourceUid"])
    assert (op["effect"], resource["observed"], resource["output"]) == ("none", {}, {})
    return f"{op['error']['code']}: {op['error']['message']}"


def remove(api: Api, resource: Any) -> None:
    api.wait(api.delete(resource["uid"], api.get(resource["uid"])["generation"]))
