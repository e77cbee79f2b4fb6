"""Captions pictures with a trained run: one line for each, in order.

python -m guider.caption --run_dir=runs/flickr8k-gmst photo.jpg other.png
python -m guider.caption --run_dir=runs/flickr8k-gmst --features_file=photos.npz --beam_size=3
"""

from collections.abc import Sequence

from guider import api, cli
from guider.data.files import user_path
from guider.errors import UserError
from guider.jobs.caption.run import StoredCaptionRun
from guider.jobs.caption.settings import BeamSettings
from guider.runs.options import Options, path_option
from guider.runs.settings import LoadingSettings


class Input(Options):
    features_file: str | None = path_option(
        None, "From guider.features, in place of pictures. Each line then starts with a name."
    )


def _caption(values: cli.Values, *pictures: str) -> None:
    options, features_file = cli.take(values, BeamSettings), values.pop("features_file", None)
    StoredCaptionRun(LoadingSettings.create(values).folder())
    if bool(pictures) == bool(features_file):
        raise UserError("Give either picture files or a --features_file.")
    if absent := [name for name in pictures if not user_path(name).is_file()]:
        raise UserError(f"{absent[0]} is not a file.")
    run = api.load(task="caption", **values)
    if features_file:
        for name, caption in run.caption_features(features_file, **options).items():
            print(" ".join(name.split()), caption, sep="\t")
    else:
        print(*run.caption(*pictures, **options), sep="\n")


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(_caption, __doc__, [LoadingSettings, BeamSettings, Input], arguments, positional=True)


if __name__ == "__main__":
    main()
