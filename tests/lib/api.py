"""A client for tests. It never retries, and it checks each response against the contract."""

import http.client
import json
import select
import ssl
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Iterator, Optional
from urllib.parse import quote, urlencode, urlsplit

from .contract import EXTENSION, TERMINAL, V2, Response, check_response
from .waiting import PATIENCE, eventually

ENTRY = "https://forms.publisher.example/key-value-entry/1.0.0"
GREETING = "https://forms.publisher.example/rendered-greeting/1.0.0"


def unique() -> str:
    """Fit for a name or an Idempotency-Key."""
    return uuid.uuid4().hex


def ref(resource: Any) -> dict[str, str]:
    return {"resourceUid": resource["uid"]}


class Connection(http.client.HTTPSConnection):
    def __del__(self) -> None:
        self.close()


@dataclass
class Api:
    """One token and a default Space. Each thread that uses it keeps a connection of its own."""

    origin: str
    tls: ssl.SSLContext = field(repr=False)
    token: Optional[str] = field(repr=False)
    space: str = "default"
    principal: str = "admin"
    local: threading.local = field(default_factory=threading.local, init=False, repr=False)

    def but(self, **changes: Any) -> "Api":
        """A copy with another token or space, and its own connections."""
        return replace(self, **changes)

    def connection(self) -> Connection:
        """This thread's connection, opened anew if the Host has closed it."""
        if not hasattr(self.local, "connection"):
            self.local.connection = Connection(urlsplit(self.origin).netloc, context=self.tls,
                                               timeout=PATIENCE)
        connection: Connection = self.local.connection
        if connection.sock:
            poll = select.poll()
            poll.register(connection.sock, select.POLLIN)
            if poll.poll(0):
                connection.close()
        return connection

    def request(self, method: str, target: str, body: Any = None, *, key: Optional[str] = None,
                generation: Any = None, query: Any = None, headers: Any = None) -> Response:
        """Sends bytes as they are and other bodies as JSON. A header set to None is left out.

        A broken connection raises OSError or http.client.HTTPException.
        """
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        if query:
            target += "?" + urlencode(query, quote_via=quote)
        headers = {"Authorization": self.token and f"Bearer {self.token}",
                   "Content-Type": None if body is None else "application/json",
                   "Idempotency-Key": key, "Takoform-Expected-Generation": generation,
                   **(headers or {})}
        return self.send(method, target, body, headers)

    def send(self, method: str, target: str, body: Optional[bytes], headers: Any) -> Response:
        connection = self.connection()
        try:
            connection.request(method, target, body,
                               {n: str(v) for n, v in headers.items() if v is not None})
            answer = connection.getresponse()
            response = Response(answer.status, answer.headers, answer.read())
        except BaseException:
            connection.close()
            raise
        check_response(self.origin, method, target, response)
        return response

    def v2(self, method: str, suffix: str, body: Any = None, **options: Any) -> Response:
        return self.request(method, V2 + suffix, body, **options)

    def ext(self, method: str, suffix: str, body: Any = None, **options: Any) -> Response:
        return self.request(method, EXTENSION + suffix, body, **options)

    # Changes return the Response, whatever it is. `fields` go into the body.

    def envelope(self, form: str, spec: Any, **fields: Any) -> dict[str, Any]:
        return {"form": form, "space": self.space, "name": unique(), "spec": spec, **fields}

    def create(self, form: str, spec: Any, key: Optional[str] = None, **fields: Any) -> Response:
        return self.v2("POST", "/resources", self.envelope(form, spec, **fields),
                       key=key or unique())

    def update(self, uid: str, generation: int, spec: Any, key: Optional[str] = None,
               **fields: Any) -> Response:
        return self.v2("PUT", f"/resources/{uid}", {"spec": spec, **fields}, key=key or unique(),
                       generation=generation)

    def delete(self, uid: str, generation: int, key: Optional[str] = None) -> Response:
        return self.v2("DELETE", f"/resources/{uid}", key=key or unique(), generation=generation)

    def replenish(self, operation: str, inputs: Any) -> Response:
        return self.v2("PUT", f"/operations/{operation}/private-inputs", {"privateInputs": inputs})

    # The rest assert success and return documents.

    def get(self, uid: str) -> Any:
        return self.v2("GET", f"/resources/{uid}").ok()

    def operation(self, id: str) -> Any:
        return self.v2("GET", f"/operations/{id}").ok()

    def pages(self, path: str, **query: Any) -> Iterator[Any]:
        while True:
            page = self.request("GET", path, query=query).ok()
            yield page
            if page["nextCursor"] is None:
                return
            query["cursor"] = page["nextCursor"]

    def items(self, path: str, **query: Any) -> list[Any]:
        return [item for page in self.pages(path, **query) for item in page["items"]]

    def resources(self, **query: Any) -> list[Any]:
        """Every Resource of this client's Space that passes the filters."""
        return self.items(V2 + "/resources", space=self.space, **query)

    def wait(self, accepted: Any, *statuses: str) -> Any:
        """Follows an Operation, or the Response that holds one, to one of `statuses` (by default
        to `succeeded`). Fails at once if it ends in another."""
        op = dict(accepted.ok() if isinstance(accepted, Response) else accepted)
        wanted = statuses or ("succeeded",)

        def arrived() -> bool:
            latest = self.operation(op["id"])
            op.clear()
            op.update(latest)
            return op["status"] in wanted + TERMINAL

        eventually(arrived, (wanted, op))
        assert op["status"] in wanted, op
        return op

    def make(self, form: str, spec: Any, **fields: Any) -> Any:
        """Creates a Resource, waits for success, and reads it."""
        return self.get(self.wait(self.create(form, spec, **fields))["resourceUid"])

    def entry(self, value: str = "welcome", **fields: Any) -> Any:
        return self.make(ENTRY, {"key": unique(), "value": value}, **fields)

    def until(self, uid: str, holds: Callable[[Any], object]) -> Any:
        """The Resource, once `holds` is true of it."""
        def probe() -> Any:
            resource = self.get(uid)
            return holds(resource) and resource

        return eventually(probe, uid)

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Asserts that the block leaves this Space's Resources and Operations as they were."""
        def state() -> Any:
            return self.resources(), self.items(EXTENSION + "/operations", space=self.space)

        before = state()
        yield
        assert state() == before

    # For admins.

    def new_space(self) -> "Api":
        name = unique()
        self.ext("PUT", f"/spaces/{name}", {}).ok()
        return self.but(space=name)

    def set_principal(self, name: str, **body: Any) -> Any:
        return self.ext("PUT", f"/principals/{name}", body).ok()

    def new_token(self, principal: str) -> Any:
        return self.ext("POST", f"/principals/{principal}/tokens", {}).ok()

    def user(self, *permissions: str, **body: Any) -> "Api":
        """A client of a new principal, with `permissions` in this Space or with `body`."""
        name = unique()
        self.set_principal(name, **({"grants": {self.space: permissions}} if permissions else body))
        return self.but(token=self.new_token(name)["token"], principal=name)
