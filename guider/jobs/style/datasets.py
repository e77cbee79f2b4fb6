"""The named style data sets: Yelp reviews, as split by Li et al. 2018 and by Shen et al. 2017."""

import dataclasses
from pathlib import Path

from guider.data.download import Remote, fetch

_GITHUB = "https://raw.githubusercontent.com/"
_LI_CHECKSUMS = {
    "sentiment.dev.0": "085ac5d10594f7a433c00c13a8cb10940a43b4a0d777d2d99b265a639fdfcfec",
    "sentiment.dev.1": "b9c49b3b9b761cdd3daa3ca554aaaf97d3f3a46b264894f483704a8d6c143f07",
    "sentiment.test.0": "29f23d6fe163a85ffe0aad31d54435bb8a65c3837767bebcd718f2c47d201cc4",
    "sentiment.test.1": "e42be2064b93be77b223e67d1ae3d297bbc6a38195017f3f195c1e3b58f72077",
}
_SPLITS = {"train": "train", "valid": "dev", "test": "test"}
_STYLES = {"negative": 0, "positive": 1}
_REFERENCES = 4
PUBLISHED_SENTENCES = 444_000

StyleFiles = dict[str, Path]  # by style


@dataclasses.dataclass(frozen=True)
class YelpSet:
    address: str  # pinned to a commit
    checksums: dict[str, str] = dataclasses.field(default_factory=dict)
    reference_address: str | None = None

    def files(self, folder: Path) -> dict[str, StyleFiles]:
        """By split."""
        return {
            split: self._fetch(self.address, f"sentiment.{theirs}", folder)
            for split, theirs in _SPLITS.items()
        }

    def references(self, folder: Path) -> list[StyleFiles]:
        """People's rewritings of the test files, line by line."""
        address = self.reference_address
        count = range(_REFERENCES)
        return [self._fetch(address, f"reference{i}", folder) for i in count] if address else []

    def _fetch(self, address: str, stem: str, folder: Path) -> StyleFiles:
        names = {style: f"{stem}.{number}" for style, number in _STYLES.items()}
        return {
            style: fetch(Remote(address + name, self.checksums.get(name), 10_000), folder)
            for style, name in names.items()
        }


STYLE_SETS = {
    "yelp": YelpSet(
        f"{_GITHUB}lijuncen/Sentiment-and-Style-Transfer/"
        "14a48fa3f49a5d0020083830901037a4640deab4/data/yelp/",
        _LI_CHECKSUMS,
        f"{_GITHUB}luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/",
    ),
    "yelp_shen": YelpSet(
        f"{_GITHUB}shentianxiao/language-style-transfer/"
        "f078a9d342705ea62b04dd3ac5926d3467c2ac63/data/yelp/"
    ),
}
