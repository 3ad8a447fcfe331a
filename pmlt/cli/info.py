from pathlib import Path
from typing import Annotated, Any

from pmlt import files, native
from pmlt.cli import _options as options
from pmlt.cli._gallery import GalleryModel, Key, advising, summary_rows
from pmlt.cli._output import result, table
from pmlt.engine import Engine
from pmlt.errors import BadInput
from pmlt.gallery import Gallery, is_gallery
from pmlt.modelfile.container import unpack

_DESCRIPTION = ("name", "recipe", "terms", "locator_terms", "training")


@advising()
def command(
    path: Annotated[
        Path | None,
        options.Argument(metavar="FILE", help="A model or a gallery. Default: the default model."),
    ] = None,
    plot: Annotated[
        Path | None,
        options.Option(metavar="PNG", help="Draw where the model lets a face vary and stretch."),
    ] = None,
    key: Key = None,
    model: GalleryModel = None,
    trust: options.TrustedKeys = None,
    oldest_revision: options.OldestRevision = None,
    as_json: options.Json = False,
) -> None:
    """Describe a model or a gallery, and check it for damage."""
    trusted = options.trust_for(trust, oldest_revision)
    fields: dict[str, Any] = {"kind": "model"}
    rows = []
    if path is not None and is_gallery(path):
        with Gallery.open(path, model, key=key, trust=trusted) as gallery:
            engine, summary = gallery.engine, gallery.inspect()
        fields = {"kind": "gallery", **summary._asdict()}
        rows = summary_rows(summary)
    elif path is not None and model is not None:
        raise BadInput(f"{path} is not a gallery, so it takes no --model")
    else:
        engine = Engine(path or model, trust=trusted)

    about = _about(engine, checked=trusted is not None)
    if plot is not None:
        from pmlt.plots.maps import draw

        files.check_result(plot, filter(None, [path, model]))
        draw(engine, plot)
    fields |= {"model": about} if rows else about
    result(as_json, fields, *table([*rows, *_rows(about)]))


def _about(engine: Engine, checked: bool) -> dict[str, Any]:
    from pmlt.signing import claimed_signature

    signature = claimed_signature(engine.file)
    return {
        **{name: engine.info.get(name) for name in _DESCRIPTION},
        "file_bytes": len(engine.file),
        "template_bytes": engine.native.template_bytes(),
        "workspace_bytes": engine.native.workspace_bytes(),
        "template_hash": f"{engine.native.template_hash():016x}",
        "sections": {tag: len(body) for tag, body in unpack(engine.file).items()},
        "signature": signature and signature._asdict() | {"checked": checked},
        "kernels": native.core().KERNELS,
    }


def _rows(about: dict[str, Any]) -> list[tuple[str, object]]:
    signed = "none"
    if signature := about["signature"]:
        state = "trusted" if signature["checked"] else "not checked: give --trust"
        signed = f"revision {signature['revision']}, key {signature['key_id']} ({state})"
    training = about["training"] if isinstance(about["training"], dict) else {}
    return [
        ("model", about["name"] or "unnamed"),
        ("recipe", about["recipe"] or "not stated"),
        ("terms", about["terms"] or "not stated"),
        ("signature", signed),
        ("locator", "yes" if "LOCR" in about["sections"] else "no: supply landmarks"),
        ("locator's terms", about["locator_terms"] or "not stated"),
        ("size", f"{about['file_bytes']:,} bytes"),
        ("template", f"{about['template_bytes']:,} bytes, hash {about['template_hash']}"),
        ("workspace", f"{about['workspace_bytes']:,} bytes"),
        ("kernels here", about["kernels"]),
        *(
            (f"training: {name.replace('_', ' ')}", _text(value))
            for name, value in training.items()
        ),
    ]


def _text(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={setting}" for name, setting in value.items())
    return str(value)
