"""`chillwatch-tools convert`."""

from pathlib import Path

import click

from chillwatch.core.errors import InputError
from chillwatch.shipped import default_bundle


@click.command()
@click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    help="NAME.tflite for the network and its spec, or a folder for a runnable bundle.",
)
@click.option("--passes", default=100, show_default=True, help="Dropout passes a sample (T).")
@click.option(
    "--bundle",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The bundle whose network is replaced.  [default: the shipped one]",
)
@click.option(
    "--dropout-class",
    multiple=True,
    metavar="NAME",
    help="Read this layer class of your own as Dropout.",
)
def convert(
    model: Path, out: Path, passes: int, bundle: Path | None, dropout_class: tuple[str, ...]
) -> None:
    """Convert a Keras network (.keras, .h5) to TFLite with its dropout alive, and verify it."""
    bare = out.suffix.lower() == ".tflite"
    if bare and bundle:
        raise click.UsageError("with --bundle, --out names the new bundle's folder, not a file")

    import msgspec

    from chillwatch.core.diagnosis.model import CLASSES
    from chillwatch.model.bundle import check_shape
    from chillwatch.model.manifest import read_manifest
    from chillwatch_tools.network import convert as converter
    from chillwatch_tools.network.bundle import replace_network
    from chillwatch_tools.network.keras_file import load_keras

    try:
        converted = converter.convert(
            load_keras(model, dropout_class), passes, 1 if bare else converter.BUNDLE_ROWS
        )
    except InputError as error:
        raise InputError(f"{model}: {error}") from None
    click.echo(converted.describe())
    if bare:
        spec = out.with_suffix(".spec.json")
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(converted.flatbuffer)
        spec.write_bytes(msgspec.json.format(msgspec.json.encode(converted.spec)) + b"\n")
        click.echo(f"Wrote {out} ({len(converted.flatbuffer):,} bytes) and {spec}.")
        return

    manifest = read_manifest(bundle or default_bundle())
    try:
        check_shape(converted.spec, manifest)
        classes = [index for index, name in enumerate(manifest.classes) if name in CLASSES]
        if not converted.gives_probabilities(classes):
            raise InputError("a bundle's classes end in a sigmoid; this one gives no probabilities")
    except InputError as error:
        raise InputError(
            f"{model}: {error}. For the network alone, use --out NAME.tflite"
        ) from None
    replace_network(bundle or default_bundle(), converted, out)
    click.echo(f"Wrote the bundle {out}.")
