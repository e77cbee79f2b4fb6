"""Trains a model through every stage, and prints the run folder.

The same command on the same --run_dir resumes, and with a larger limit it trains further. These
flags are those of one model: for another's, add its --model or its --task to --help.

  python -m guider.train --dataset=emnlp --max_minutes=30
  python -m guider.train --train_file=my.txt --run_dir=runs/mine
  python -m guider.train --dataset=coco --model=reinforce --reward=examples/reward.py:mentions_dog
  python -m guider.train --dataset=flickr8k --model=gmst
  python -m guider.train --style_files=formal=a.txt,casual=b.txt
"""

import itertools
from collections.abc import Sequence

from guider import api, cli
from guider.jobs.table import job_of
from guider.runs.plugins import take_plugins


def _settings(values: cli.Values) -> cli.Groups:
    named, plugins = take_plugins({"model": values.get("model")})
    return [job_of(values).stored.settings_type_for(named["model"], plugins)]


def _groups(arguments: Sequence[str]) -> cli.Groups:
    """A method of the user's own brings its flags."""
    words = [part for argument in arguments for part in argument.split("=", 1)]
    models = [value for flag, value in itertools.pairwise(words) if flag == "--model"]
    own = _settings({"model": models[-1]}) if models and ":" in models[-1] else []
    return [*own, *api.TRAINING_SETTINGS]


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(
        lambda values: print(api.train(**values)),
        __doc__,
        _groups,
        arguments,
        shown=_settings,
        unused=lambda values: job_of(values).stored.unused_among(values),
    )


if __name__ == "__main__":
    main()
