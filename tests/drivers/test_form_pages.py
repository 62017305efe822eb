"""A Form whose URL is on the Host's origin has its documentation there."""

from html.parser import HTMLParser

from lib.contract import DISCOVERY

MARKDOWN = """# Odd & <b>bold</b>

<script>alert(1)</script>

[a](javascript:alert(1)) [b](JaVaScRiPt:x) [c](java&#115;cript&colon;x) <vbscript:x> [d][far]
![e" onerror="x](data:text/html,x) [f](<https://a.example/" onclick="x>) [g](drivers.md#a:b)

[far]: data:text/html,x

```"><script>
</code></pre><iframe>
```
"""


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


def test_only_a_served_forms_own_url_has_a_page_and_it_holds_no_markup(host, target):
    def form(url, **fields):
        return {"url": url, "kind": "Odd", "schema": {"type": "object"}, **fields}

    path = "/a/b%20c/odd/1.0.0"
    target.describe([form(host.origin + path, documentation=MARKDOWN), form(host.origin + "/bare"),
                     form(host.origin + DISCOVERY, documentation="not discovery"),
                     form("https://a.example/far", documentation="far")])
    api = host.restart().api.but(token=None)
    page = api.request("GET", path)
    assert (page.status, page.headers.get_content_type()) == (200, "text/html")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    body = page.body.decode().partition("</nav>")[2]
    assert "<h1>Odd &amp; &lt;b&gt;bold&lt;/b&gt;</h1>" in body
    tags = Tags(body).found
    assert {tag for tag, _ in tags} == {"h1", "p", "a", "img", "pre", "code"}
    assert {name for _, values in tags for name in values} == {"href", "src", "alt", "class"}
    assert [values.get("href", values.get("src")) for tag, values in tags if tag in ("a", "img")] \
        == [""] * 6 + ["https://a.example/%22%20onclick=%22x", "drivers.md#a:b"]

    assert api.request("HEAD", path).status == 200
    assert api.request("POST", path).headers["Allow"] == "GET, HEAD"
    assert "baseUrl" in api.request("GET", DISCOVERY).ok()
    for other in ("/bare", "/far", path + "/", path[:-1], path.replace("odd", "%6fdd")):
        api.request("GET", other).refused("not_found")
    target.describe([])
    host.restart()
    api.request("GET", path).refused("not_found")
