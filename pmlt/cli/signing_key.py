from pathlib import Path
from typing import Annotated

from pmlt.cli._options import Argument, Json
from pmlt.cli._output import result


def command(
    name: Annotated[Path, Argument(metavar="NAME", help="Writes NAME.secret and NAME.public.")],
    as_json: Json = False,
) -> None:
    """Make a pair of keys for signing models."""
    from pmlt.signing import make_keys

    secret, public = Path(f"{name}.secret"), Path(f"{name}.public")
    key = make_keys(secret, public)
    result(
        as_json,
        {"secret": secret, "public": public, "public_key": key.hex()},
        f"{secret} signs models. Keep it away from the terminals, and keep a copy.",
        f"{public} checks them. For firmware, it is:",
        "{" + ", ".join(f"0x{byte:02x}" for byte in key) + "}",
    )
