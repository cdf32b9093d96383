"""Finds splits, images and masks in a dataset's folder."""

import re
from pathlib import Path

from landform.errors import InputError

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".jp2"}
SPLIT_NAMES = {
    "train": {"train", "training"},
    "val": {"val", "valid", "validation"},
    "test": {"test", "testing"},
}
_IMAGE_WORDS = {"image", "images", "img", "imgs"}
_MASK_WORDS = {"mask", "masks", "label", "labels", "annotation", "annotations", "gt"}
_ROLE = "|".join(sorted(_IMAGE_WORDS | _MASK_WORDS, key=len, reverse=True))
_ROLE_IN_NAME = re.compile(rf"(?<![a-z])(?:{_ROLE})[_\-. ]|[_\-. ](?:{_ROLE})$|^(?:{_ROLE})(?=\d)")


def natural_order(path: Path) -> list[tuple[int, str]]:
    """Sorts image_2 before image_10."""
    return [(int(digits or -1), text) for digits, text in re.findall(r"(\d{1,18})|(\D+)", path.as_posix())]


def is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name == "__MACOSX"


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_hidden(path))


def image_files(folder: Path) -> list[Path]:
    """The images in `folder` and below it, in natural order."""
    files = [
        path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES and not is_hidden(path)
    ]
    return sorted(
        files + [file for inner in subfolders(folder) for file in image_files(inner)], key=natural_order
    )


def _child(folder: Path, names: set[str]) -> Path | None:
    found = [path for path in subfolders(folder) if path.name.casefold() in names]
    if len(found) > 1:
        raise InputError(f"{folder} holds both {found[0].name} and {found[1].name}; expected one of them.")
    return found[0] if found else None


def split_folders(folder: Path) -> dict[str, Path]:
    """The train, val and test folders that exist."""
    return {split: path for split, names in SPLIT_NAMES.items() if (path := _child(folder, names))}


def _image_and_mask_folders(root: Path) -> dict[str, tuple[Path, Path]]:
    images, masks = _child(root, _IMAGE_WORDS), _child(root, _MASK_WORDS)
    if images and masks:
        mask_splits = split_folders(masks)
        return {
            split: (path, mask_splits.get(split, masks)) for split, path in split_folders(images).items()
        } or {"all": (images, masks)}
    pairs = {
        split: (_child(path, _IMAGE_WORDS), _child(path, _MASK_WORDS))
        for split, path in split_folders(root).items()
    }
    return {split: (images, masks) for split, (images, masks) in pairs.items() if images and masks}


def _by_key(folder: Path) -> dict[str, Path]:
    """Files by the name that an image and its mask share: image_7 and mask_7 are both 7."""
    files: dict[str, Path] = {}
    for file in image_files(folder):
        key = (file.parent.relative_to(folder) / _ROLE_IN_NAME.sub("", file.stem.casefold())).as_posix()
        if files.setdefault(key, file) != file:
            raise InputError(f"{files[key]} and {file} go by the same name; remove or rename one.")
    return files


def _pair_up(image_folder: Path, mask_folder: Path) -> list[tuple[Path, Path]]:
    images, masks = _by_key(image_folder), _by_key(mask_folder)
    if not images:
        raise InputError(
            f"{image_folder} holds no images; expected files that end in {', '.join(sorted(IMAGE_SUFFIXES))}."
        )
    if lonely := [file for key, file in images.items() if key not in masks]:
        raise InputError(
            f"{lonely[0]} has no mask of the same name in {mask_folder} ({len(lonely)} of {len(images)} images lack one)."
        )
    return [(file, masks[key]) for key, file in images.items()]


class MaskFolder:
    """A dataset of images and masks. Its splits are among train, val and test, or it has the one split "all"."""

    def __init__(self, root: Path) -> None:
        self._folders = _image_and_mask_folders(root)
        self.splits = list(self._folders)
        if not self.splits:
            found = ", ".join(path.name for path in subfolders(root)[:6]) or "no folders"
            raise InputError(
                f"{root} holds {found}; expected the folders images and masks, directly or inside train, val and test."
            )

    def pairs(self, split: str) -> list[tuple[Path, Path]]:
        return _pair_up(*self._folders[split])
