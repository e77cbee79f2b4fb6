"""Caption files, pictures, features, and the two named sets."""

import io
import json
import zipfile

import numpy as np
import pytest
from PIL import Image

from guider import api
from guider.data import pictures
from guider.data.download import Remote
from guider.data.vocabulary import UNKNOWN
from guider.errors import UserError
from guider.jobs.caption import datasets
from guider.jobs.caption.features import read_features, write_features
from guider.jobs.caption.files import read_captions
from guider.jobs.caption.run import load_corpus
from guider.jobs.caption.settings import CaptionDataSettings
from tests.caption import toy


def encoded(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def corpus_of(extract=toy.stripes, **options):
    return load_corpus(CaptionDataSettings.create({"min_count": 1} | options), extract)


@pytest.mark.parametrize(
    "text",
    [
        "my café.jpg#0\tA dog, running\nb.PNG#0\tA cat\nmy café.jpg#1\tTwo\n",
        "\ufeffmy cafe\u0301.jpg\tA dog, running \r\n\r\nb.PNG\tA cat\r\nmy café.jpg  Two",
        'image,caption\nmy café.jpg,"A dog, running"\n"b.PNG",A cat\nmy café.jpg,Two\n,\n',
        "Caption;id;Image\nA dog, running;1;my café.jpg\nA cat;2;b.PNG\nTwo;3;my café.jpg",
        "image_name| comment_number| comment\nmy café.jpg| 0| A dog, running\n"
        "b.PNG| 0| A cat\nmy café.jpg| 1| Two",
    ],
)
def test_flickr_files_as_people_save_them(text, tmp_path):
    (tmp_path / "c.txt").write_bytes(text.encode())
    found = read_captions(tmp_path / "c.txt")
    assert {name: [c.strip('"') for c in image.captions] for name, image in found.items()} == {
        "my café.jpg": ["A dog, running", "Two"],
        "b.PNG": ["A cat"],
    }


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.txt", "a.jpg\tA dog\nA cat\n", "Line 2"),
        ("c.txt", "a.jpg\tA dog\nb.jpg\tA cat\t17\n", "needs a header"),
        ("c.csv", "id,caption\n1,A dog", "needs a column of pictures"),
        ("c.txt", "image,caption\n", "no captions"),
        ("c.json", "{", "not JSON"),
        ("c.json", '[{"image_id": 1}]', "and one of captions"),
        ("c.json", '{"images": [], "annotations": [{"image_id": 1}]}', "not in COCO's format"),
    ],
)
def test_a_bad_caption_file_is_named(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        read_captions(tmp_path / name)


def test_splits_are_by_picture_and_skipped_input_is_counted(tmp_path):
    files = toy.write_data(tmp_path)
    with files["train_file"].open("a") as file:
        file.write("absent.jpg\tA dog\np0.jpg\t...\np1.jpg\tzebra\n")
    with np.load(files["features_file"]) as old:
        names, values = old["names"], old["features"]
    values[120:] = values[:120]  # each picture twice, under two names
    np.savez(files["features_file"], names=np.char.add("folder/", names), features=values)
    corpus = corpus_of(**files, min_count=2)
    parts = [corpus.features, *(gallery.features for gallery in corpus.held_out.values())]
    assert sum(len(np.unique(part, axis=0)) for part in parts) == 120
    assert (corpus.record["train_without_picture"], corpus.record["train_unusable_captions"]) == (
        1,
        1,
    )
    (rare,) = corpus.references.ids[corpus.captions.ids == UNKNOWN]
    assert rare >= len(corpus.vocabulary)


def test_every_kind_of_picture_gives_the_same_pixels():
    plain = toy.picture(1, (64, 48))
    upright, grey = pictures.pixels("", encoded(plain)), plain.convert("L")
    exif = Image.Exif()
    exif[0x0112] = 6  # shown after a quarter turn clockwise
    clear = plain.convert("RGBA")
    clear.putalpha(0)
    cases = [
        (encoded(plain.rotate(90, expand=True), "JPEG", exif=exif, quality=98), upright),
        (encoded(plain.convert("CMYK"), "JPEG", quality=98), upright),
        (encoded(plain.convert("P", palette=Image.Palette.ADAPTIVE), "GIF"), upright),
        (encoded(grey), pictures.pixels("", encoded(grey.convert("RGB")))),
        (encoded(Image.fromarray(np.uint16(grey) * 257)), pictures.pixels("", encoded(grey))),
        (encoded(clear), np.full_like(upright, 255)),
    ]
    for data, expected in cases:
        assert np.abs(pictures.pixels("", data) - expected.astype(int)).mean() < 6


def test_an_unreadable_or_huge_picture_is_named(monkeypatch):
    data = encoded(toy.picture(0), "JPEG")
    for bad in (b"", b"text", data[: len(data) - 200]):
        with pytest.raises(UserError, match=r"a\.jpg is not a readable picture"):
            pictures.pixels("a.jpg", bad)
    for limit in (1000, 100):
        monkeypatch.setattr(pictures, "MAX_PIXELS", limit)
        with pytest.raises(UserError, match=r"a\.jpg has more than"):
            pictures.pixels("a.jpg", data)


def test_extraction_resumes_and_skips_what_it_cannot_read(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("guider.jobs.caption.features.log.propagate", True)
    monkeypatch.setattr("guider.jobs.caption.features.log.handlers", [caplog.handler])
    (tmp_path / "in/sub").mkdir(parents=True)
    for index in range(40):
        toy.picture(index).save(tmp_path / f"in/sub/{index:02}.png")
    (tmp_path / "in/z.jpg").write_text("no picture")
    output, batches = tmp_path / "f.npz", []

    def extract(name, pixels):
        batches.append(len(pixels))
        if len(batches) == 2:
            raise KeyboardInterrupt
        return toy.stripes(name, pixels)

    with pytest.raises(KeyboardInterrupt):
        write_features(pictures.pictures_in(tmp_path / "in"), "resnet50", extract, output)
    assert not output.exists()
    assert write_features(pictures.pictures_in(tmp_path / "in"), "resnet50", extract, output) == 40
    assert batches == [16, 16, 16, 8]
    assert "z.jpg is not a readable picture" in caplog.text
    assert sorted(path.name for path in tmp_path.iterdir()) == ["f.npz", "in"]
    found = read_features(output)
    expected = toy.stripes("resnet50", pictures.pixels("", encoded(toy.picture(7)))[None])
    np.testing.assert_allclose(found.values[[found.rows()["07.png"]]], expected, rtol=1e-3)
    with pytest.raises(UserError, match="holds resnet50 features, not resnet152"):
        read_features(output, "resnet152")


def test_resnet_50_reproduces_the_shared_features(data_dir, tmp_path):
    folder = data_dir / "flickr8k"
    api.extract_features(images=folder / "images", output=tmp_path / "f.npz", extractor="resnet50")
    ours, theirs = read_features(tmp_path / "f.npz"), read_features(folder / "resnet50.npz")
    a = ours.values.astype(float)
    b = theirs.values[list(map(theirs.rows().get, ours.names))].astype(float)
    assert len(a) == 40
    assert min((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)) > 0.99


def test_flickr8k_is_built_from_its_two_archives(tmp_path, monkeypatch):
    folder, names = tmp_path / "flickr8k", [f"p{i}.jpg" for i in range(20)]
    folder.mkdir()
    lists = {"train": names[:14], "dev": names[14:17], "test": names[17:]}
    lines = [f"{n}#0\t{toy.captions_of(i)[1]}" for i, n in enumerate([*names, "gone.jpg.1"])]
    with zipfile.ZipFile(folder / "text.zip", "w") as archive:
        archive.writestr("Flickr8k.token.txt", "\n".join(lines))
        archive.writestr("../escape.txt", "x")
        for split, members in lists.items():
            archive.writestr(f"Flickr_8k.{split}Images.txt", "\n".join(members))
    with zipfile.ZipFile(folder / "pictures.zip", "w") as archive:
        archive.writestr("__MACOSX/Flicker8k_Dataset/._p0.jpg", "x")
        for index, name in enumerate(names):
            archive.writestr(f"Flicker8k_Dataset/{name}", encoded(toy.picture(index), "JPEG"))
    monkeypatch.setattr(datasets, "FLICKR_TEXT", Remote("absent/text.zip"))
    monkeypatch.setattr(datasets, "FLICKR_PICTURES", Remote("absent/pictures.zip"))
    record = corpus_of(dataset="flickr8k", data_dir=tmp_path).record
    assert [record[f"{split}_images"] for split in ("train", "valid", "test")] == [14, 3, 3]
    assert record["extractor"] == "resnet152"
    assert corpus_of(None, dataset="flickr8k", data_dir=tmp_path).record == record
    assert not (tmp_path / "escape.txt").exists()


def test_coco_captions_has_karpathys_split_with_restval_in_training(coco_like):
    corpus = corpus_of(dataset="coco_captions", data_dir=coco_like, extractor="resnet50")
    assert [corpus.record[f"{split}_images"] for split in ("train", "valid", "test")] == [18, 3, 4]
    first = corpus.held_out["test"].images[0]
    assert (first.name, first.id, first.captions[0]) == ("21.jpg", 21, ["a", "blue", "box"])


def test_cocos_own_json_gives_the_same_corpus_as_flickrs_format(tmp_path):
    files = toy.write_data(tmp_path)
    coco = {
        "images": [{"id": f"p{i}.jpg", "file_name": f"p{i}.jpg"} for i in range(240)],
        "annotations": [
            {"image_id": f"p{i}.jpg", "caption": c} for i in range(240) for c in toy.captions_of(i)
        ],
    }
    (tmp_path / "c.json").write_text(json.dumps(coco), encoding="utf-16")
    assert (
        corpus_of(**files | {"train_file": tmp_path / "c.json"}).record == corpus_of(**files).record
    )
