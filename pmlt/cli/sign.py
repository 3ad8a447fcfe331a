from pathlib import Path
from typing import Annotated

from pmlt.cli._options import Argument, Json, Model, Option
from pmlt.cli._output import result
from pmlt.errors import BadInput


def command(
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="Where to write the signed model.")
    ],
    key: Annotated[
        Path, Option("--key", metavar="SECRET", help="The secret key from 'pmlt signing-key'.")
    ],
    revision: Annotated[
        int,
        Option("--revision", metavar="N", min=0, help="Higher each time, to shut out old models."),
    ],
    source: Annotated[
        Path | None, Argument(metavar="MODEL", help="The model to sign; else the default.")
    ] = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Sign a model, so that terminals can refuse any other."""
    from pmlt import files, signing
    from pmlt.engine import DEFAULT_MODEL, Engine
    from pmlt.modelfile.container import is_model

    if source and model:
        raise BadInput("name the model once, with or without --model")
    files.check_output(output, [key, DEFAULT_MODEL])
    signed = signing.sign(Engine(source or model).file, key, revision)
    # The output may be the only copy of another model.
    if output.is_file() and output.stat().st_size:
        if not is_model(output):
            raise BadInput(f"{output} is not a model, so it is not overwritten", "exists")
        if not signing.same_model(Engine(output).file, signed):
            raise BadInput(f"{output} holds another model, so it is not overwritten", "exists")
    files.replace(output, signed)
    claim = signing.claimed_signature(signed)
    assert claim is not None
    result(
        as_json,
        {"output": output, **claim._asdict()},
        f"wrote {output}: revision {claim.revision}, signed by key {claim.key_id}",
    )
