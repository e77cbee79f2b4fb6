"""Captions pictures with a trained run: one line for each, in order.

With --json, each line is an object with the name, the caption and its log likelihood.

python -m guider.caption --run_dir=runs/flickr8k-gmst photo.jpg other.png
python -m guider.caption --run_dir=runs/flickr8k-gmst photos
python -m guider.caption --run_dir=runs/flickr8k-gmst --features_file=photos.npz --beam_size=3
"""

from collections.abc import Sequence

from guider import api, cli
from guider.data.files import user_path
from guider.errors import UserError
from guider.jobs.caption.run import StoredCaptionRun
from guider.jobs.caption.settings import BeamSettings
from guider.runs.options import Options, option, path_option
from guider.runs.settings import LoadingSettings


class Input(Options):
    features_file: str | None = path_option(
        None, "From guider.features, in place of pictures. Each line then starts with a name."
    )
    with_names: bool = option(False, "Start each line with the picture's name, as for a folder.")


def _caption(values: cli.Values, *pictures: str) -> None:
    options, features_file = cli.take(values, BeamSettings), values.pop("features_file", None)
    as_json, names = values.pop("json", False), values.pop("with_names", False)
    stored = StoredCaptionRun(LoadingSettings.create(values).folder())
    if bool(pictures) == bool(features_file):
        raise UserError("Give either pictures or folders, or else a --features_file.")
    if absent := [name for name in pictures if not user_path(name).exists()]:
        raise UserError(f"{absent[0]} is not a file or a folder.")
    if features_file:
        stored.features_in(user_path(features_file))  # refused before the wait for TensorFlow
    run = api.load(task="caption", **values)
    sources = pictures or [features_file]
    if as_json:
        cli.print_outputs(run.caption_scored(*sources, **options))
    elif names or features_file or any(user_path(name).is_dir() for name in pictures):
        for name, caption, _ in run.caption_scored(*sources, **options):
            print(" ".join(name.split()), caption, sep="\t")
    else:
        print(*run.caption(*pictures, **options), sep="\n")


def main(arguments: Sequence[str] | None = None) -> None:
    groups: cli.Groups = [LoadingSettings, BeamSettings, Input]
    cli.run(_caption, __doc__, groups, arguments, positional=True, prints_json=True)


if __name__ == "__main__":
    main()
