from pathlib import Path
from typing import Annotated

from pmlt.cli._options import Json, Model, Option
from pmlt.cli._output import result
from pmlt.errors import BadInput, BadModel


def command(
    output: Annotated[
        Path, Option("-o", "--output", metavar="MODEL", help="Where to write the signed model.")
    ],
    key: Annotated[
        Path, Option("--key", metavar="SECRET", help="The secret key from 'pmlt signing-key'.")
    ],
    revision: Annotated[
        int,
        Option("--revision", metavar="N", min=0, help="Higher each time, to shut out old models."),
    ],
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Sign a model, so that terminals can refuse any other."""
    from pmlt import files, signing
    from pmlt.engine import Engine

    files.check_output(output, [key])
    if output.is_file() and output.stat().st_size:
        try:
            Engine(output)
        except BadModel as error:
            if error.reason == "not_a_model":
                raise BadInput(f"{output} is not a model, so it is not overwritten") from None
    signed = signing.sign(Engine(model).file, key, revision)
    files.replace(output, signed)
    claim = signing.claimed_signature(signed)
    assert claim is not None
    result(
        as_json,
        {"output": output, **claim._asdict()},
        f"wrote {output}: revision {claim.revision}, signed by key {claim.key_id}",
    )
