"""A reader of the served pages, which checks of each that it is safe."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, reply):
        super().__init__()
        self.status, self.tags, self.links, self._pieces = reply.status_code, [], [], []
        assert reply.headers["content-type"] == "text/html; charset=utf-8"
        assert reply.headers["content-security-policy"].startswith("default-src 'none'; style-src 'sha256-")
        assert reply.text.replace("\n", "").isprintable()
        self.feed(reply.text.partition("</style>")[2])
        self.text = " ".join("".join(self._pieces).split())
        self.next = next((each["href"] for _, each in self.tags if each.get("rel") == "next"), None)
        assert not {"script", "img", "iframe"} & {tag for tag, _ in self.tags}
        assert all(link.startswith(("/", "#")) and not link.startswith("//") for link in self.links)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self.links += [value for name, value in attributes if name in ("href", "src", "action")]
        self._pieces.append(" " * (tag in ("td", "dd")))

    def handle_data(self, data):
        self._pieces.append(data)


def visit(api, path, **parameters):
    return Page(api.get(path, params=parameters or None, follow_redirects=True))
