"""Small raw files in the formats that the TFDS builders read."""

import gzip
import hashlib
import io
import tarfile
import zipfile

import h5py
import numpy as np
import scipy.io
import tensorflow_datasets as tfds
from PIL import Image


def encoded(image, kind):
    file = io.BytesIO()
    Image.fromarray(image).save(file, kind, quality=100, subsampling=0)
    return file.getvalue()


def write_tar(path, members):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def register(monkeypatch, builder, folder, url=None):
    """Make a builder expect the files of a folder, in place of the ones that it registers."""
    kind, infos = tfds.builder_cls(builder), {}
    for known, info in kind.url_infos.items():
        content = (folder / info.filename).read_bytes()
        digest = hashlib.sha256(content).hexdigest()
        infos[url or known] = type(info)(tfds.core.utils.Size(len(content)), digest, info.filename)
    monkeypatch.setattr(kind, "url_infos", infos)


def dsprites(folder, images, shapes):
    with h5py.File(folder / "dsprites_ndarray_co1sh3sc6or40x32y32_64x64.hdf5", "w") as file:
        classes = np.zeros((len(images), 6), int)
        classes[:, 1] = shapes
        file["imgs"], file["latents/classes"] = images, classes
        file["latents/values"] = classes.astype("f")


def mnist(folder, monkeypatch, train, test):
    for prefix, count, (images, labels) in (("train", "TRAIN", train), ("t10k", "TEST", test)):
        target = f"tensorflow_datasets.image_classification.mnist._{count}_EXAMPLES"
        monkeypatch.setattr(target, len(images))
        for name, header, values in (("images-idx3", 16, images), ("labels-idx1", 8, labels)):
            content = gzip.compress(bytes(header) + values.astype("u1").tobytes(), 1)
            (folder / f"{prefix}-{name}-ubyte.gz").write_bytes(content)


def cifar10(folder, train, test):
    def records(images, labels):
        planes = images.transpose(0, 3, 1, 2).reshape(len(images), -1)
        return np.column_stack([labels.astype("u1"), planes])

    parts = np.array_split(records(*train), 5)
    members = {f"data_batch_{i}.bin": part.tobytes() for i, part in enumerate(parts, 1)}
    members["test_batch.bin"] = records(*test).tobytes()
    members["batches.meta.txt"] = "\n".join("abcdefghij").encode()
    write_tar(
        folder / "cifar-10-binary.tar.gz",
        {f"cifar-10-batches-bin/{k}": v for k, v in members.items()},
    )


def flowers102(folder, images, labels, **splits):
    members = {f"jpg/image_{i:05}.jpg": encoded(x, "JPEG") for i, x in enumerate(images, 1)}
    write_tar(folder / "102flowers.tgz", members)
    scipy.io.savemat(folder / "imagelabels.mat", {"labels": [np.asarray(labels, int) + 1]})
    scipy.io.savemat(
        folder / "setid.mat", {name: [np.add(rows, 1)] for name, rows in splits.items()}
    )


def symsol(folder, **splits):
    """Each split maps names such as `tet_0` to images."""
    members = {}
    for split, images in splits.items():
        rotations = io.BytesIO()
        np.savez(rotations, **{name.split("_")[0]: np.zeros((9, 2, 3, 3)) for name in images})
        members[f"{split}/rotations.npz"] = rotations.getvalue()
        members |= {f"{split}/images/{n}.png": encoded(x, "PNG") for n, x in images.items()}
    write_zip(folder / "symsol_dataset.zip", members)


def celeba(folder, images, attributes):
    features = tfds.builder("celeb_a").info.features
    names = [f"{i:06}.jpg" for i in range(len(images))]
    members = {
        f"img_align_celeba/{n}": encoded(x, "JPEG") for n, x in zip(names, images, strict=True)
    }
    write_zip(folder / "img_align_celeba.zip", members)

    def write(file, rows, headings=None):
        top = f"{len(names)}\n{' '.join(headings)}\n" if headings else ""
        lines = (f"{n} {' '.join(map(str, row))}\n" for n, row in zip(names, rows, strict=True))
        (folder / file).write_text(top + "".join(lines))

    headings = sorted(features["attributes"])
    write("list_eval_partition.txt", [[i % 3] for i in range(len(names))])
    write("identity_CelebA.txt", [[1]] * len(names))
    write("list_attr_celeba.txt", np.where(attributes, 1, -1), headings)
    write("list_landmarks_align_celeba.txt", [[1] * 10] * len(names), list(features["landmarks"]))
