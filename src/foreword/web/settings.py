"""The options of the server."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address

from foreword.errors import ForewordError
from foreword.runtime.options import option, settings_class
from foreword.text.settings import SourceSettings


@settings_class
class ServeSettings(SourceSettings):
    host: str = option("127.0.0.1", "The IP address to listen on; 0.0.0.0 admits other machines.", metavar="ADDRESS")
    port: int = option(8000, "The port to listen on; 0 takes a free one.", at_least=0, at_most=65535)
    text: str | None = option(
        None, "Held-out text for the game (default: sampled from the first model).", metavar="FILE"
    )
    blocked: str | None = option(None, "A list of words that are never suggested.", metavar="FILE")
    token: str | None = option(
        None, "The token that each request needs (default: none on loopback, else a random one).", metavar="TEXT"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.token is not None and not re.fullmatch(r"[!-~]([ -~]*[!-~])?", self.token):
            raise ForewordError("--token is empty, or cannot go into a header; use ASCII letters, digits and marks")

    @property
    def address(self) -> IPv4Address | IPv6Address:
        try:
            return ip_address("127.0.0.1" if self.host == "localhost" else self.host)
        except ValueError:
            raise ForewordError(
                f"--host is {self.host!r:.60}; it must be an IP address, such as 127.0.0.1, ::1 or 0.0.0.0"
            ) from None
