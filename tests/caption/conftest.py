import json

import pytest

from tests.caption import toy


@pytest.fixture(scope="session")
def coco_like(tmp_path_factory):
    """A data folder whose coco_captions tensorflow-datasets built from 25 pictures of ours."""
    import tensorflow_datasets as tfds

    source, data_dir = tmp_path_factory.mktemp("coco"), tmp_path_factory.mktemp("data")
    splits = ["train"] * 12 + ["restval"] * 6 + ["val"] * 3 + ["test"] * 4
    (source / "annotations").mkdir()
    for part, indices in (("train2014", range(12)), ("val2014", range(12, 25))):
        (source / part).mkdir()
        for index in indices:
            toy.picture(index).save(source / f"{part}/{index}.jpg")
        images = [{"id": i, "file_name": f"{i}.jpg", "height": 30, "width": 40} for i in indices]
        kinds = [{"id": i, "name": str(i)} for i in range(80)]
        (source / f"annotations/instances_{part}.json").write_text(
            json.dumps({"images": images, "annotations": [], "categories": kinds})
        )
    karpathy = [
        {
            "filename": f"{index}.jpg",
            "split": split,
            "sentences": [{"sentid": 0, "raw": text} for text in toy.captions_of(index)],
        }
        for index, split in enumerate(splits)
    ]
    (source / "dataset_coco.json").write_text(json.dumps({"images": karpathy}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            tfds.download.DownloadManager,
            "download_and_extract",
            lambda _, urls: dict.fromkeys(urls, str(source)),
        )
        tfds.builder("coco_captions", data_dir=data_dir / "coco_captions").download_and_prepare()
    return data_dir
