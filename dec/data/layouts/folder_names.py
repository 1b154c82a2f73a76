"""The ordinary names for folders and files of images, of labels and of other render passes."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dec.data.layouts.pairing import pair
from dec.data.layouts.tree import Tree, folder_of, last_part, split_suffix, upwards
from dec.data.media.listing import NamedFile
from dec.errors import DecError

_SPLIT = r"(?:(train|val|valid|test)[_ -]?)?"
_IMAGES = re.compile(
    rf"(?i){_SPLIT}((original_)?(images?|imgs?)(_png)?|img_dir|(camera_?)?rgb(_images)?|jpegimages|"
    r"(?P<vague>colou?r|photos|))"
)
_LABEL_WORDS = (
    r"labels?|masks?|seg|segs|segmaps?|(semantic[_ ]?)?segmentations?|semantics?|semseg|gts?"
)
_LABELS = re.compile(
    rf"(?i){_SPLIT}((camera_?)?({_LABEL_WORDS})(_images)?(_png|_semantic)?|anns?|annot|"
    r"annotations?|ann_dir|ground[_ ]?truth)"
)
_PASS_WORDS = r"(depth|disparity|normal|instance|flow)s?"
_RENDER_PASS = re.compile(
    rf"(?i)(\b|_)({_PASS_WORDS}|(mask|seg(mentation(object)?)?|semantic|ann|gt|visualization)s?)"
    r"(\b|_)"
)
_SIDECAR = re.compile(rf"(?i)(.+?)[_.-](?:(?P<label>{_LABEL_WORDS}|train_id)|{_PASS_WORDS})")
_IMAGE_ENDINGS = ("", "_rgb", "_img", "_image", "_color", "_sat")


@dataclass
class Part:
    """A folder of images, and those beside it that may hold their labels."""

    root: str
    images: str | None  # "" if the images lie loose; None if they lie outside the tree
    labels: list[str]
    prefix: str = ""  # of the images' names

    @property
    def folders(self) -> list[str]:
        """All that is spoken for. Below the top, what lies beside a pair is a render pass."""
        if self.root and self.root == self.prefix:  # not so for train_images, beside test_images
            return [self.root]
        return [x for x in (self.images, *self.labels) if x]


def is_render_pass(folder: str) -> bool:
    return bool(_RENDER_PASS.search(folder))


def find_parts(tree: Tree) -> list[Part]:
    """The last part is the top folder's own. It also gets the files that are in no other."""
    if given := _given_part(tree):
        return [given]
    parts: dict[tuple[str, str], Part] = {}
    matches = {x: match for x in tree.folders if x and (match := _IMAGES.fullmatch(last_part(x)))}
    vague = {x for x, match in matches.items() if match["vague"] is not None}
    passes = defaultdict(list)
    for folder in tree.folders:
        if is_render_pass(last_part(folder)):
            passes[folder_of(folder)].append(folder)
    for folder in sorted(
        matches, key=lambda x: (x.count("/"), x in vague, last_part(x).lower() != "images")
    ):
        root, split = folder_of(folder), (matches[folder][1] or "").lower()
        above = [x for x in upwards(root) if x != root]
        if (root, split) in parts or any((x, "") in parts for x in above):
            continue
        labels = _label_folders(tree, root, split)
        if folder in vague:  # any folder of photos may have this name
            labels = [x for x in labels if not tree.named(x) or _pairs_up(tree, folder, x)]
        others = [] if split else passes[root]
        if labels or folder.lower() == "images/" or any(_pairs_up(tree, folder, x) for x in others):
            parts[root, split] = Part(root, folder, labels, root + (split and f"{split}/"))
    top = parts.pop(("", ""), None) or Part("", "", [] if parts else _loose_labels(tree))
    return [*(parts[key] for key in sorted(parts)), top]


def split_beside(files: list[NamedFile]) -> tuple[list[NamedFile], list[NamedFile]]:
    """Images, and labels such as `a_mask` by the name of their image. `a_depth` is neither."""
    names, images, labels = {name for name, _ in files}, [], []
    for name, path in files:
        match = _SIDECAR.fullmatch(name)
        owners = [match[1] + x for x in _IMAGE_ENDINGS if match[1] + x in names] if match else []
        if not match or not owners:
            images.append((name, path))
        elif match["label"]:
            labels.append((owners[0], path))
    if len(labels) > len(images) / 2:  # then such a name is a label even without its image
        strays = {x for x in images if (match := _SIDECAR.fullmatch(x[0])) and match["label"]}
        return [x for x in images if x not in strays], labels + sorted(strays)
    paths = {path for _, path in labels if _is_jpeg(path)}  # photos, such as of a face with a mask
    images += [file for file in files if file[1] in paths]
    return sorted(images), [file for file in labels if file[1] not in paths]


def image_place(label: str) -> tuple[str, str] | None:
    """Where the image of a file in a folder of labels would lie, without a suffix, and its name."""
    parts = split_suffix(label)[0].split("/")
    if (at := next((i for i, x in enumerate(parts[:-1]) if _LABELS.fullmatch(x)), None)) is None:
        return None
    name = "/".join(parts[at + 1 :])
    name = match[1] if (match := _SIDECAR.fullmatch(name)) and match["label"] else name
    return "/".join([*parts[:at], "images", name]), name


def _is_jpeg(path: str) -> bool:
    return split_suffix(path)[1] in (".jpg", ".jpeg")


def _label_folders(tree: Tree, root: str, split: str) -> list[str]:
    """Read from the disk, since a target's tree leaves labels/ out."""
    given = tree.description.text("labels").strip("/")
    with os.scandir(tree.folder / root) as entries:
        names = sorted(entry.name for entry in entries if entry.is_dir())
    if given in names:
        return [f"{root}{given}/"]
    names = [x for x in names if (m := _LABELS.fullmatch(x)) and (m[1] or "").lower() == split]
    plain = [name for name in names if name.lower() == "labels"][-1:]
    has_masks = not tree.labelled or (plain and tree.named(f"{root}{plain[0]}/"))
    return [f"{root}{name}/" for name in (plain if plain and has_masks else names)]


def _loose_labels(tree: Tree) -> list[str]:
    """Beside loose images, a folder named mask may hold photos of masks, unless its files pair."""
    if not tree.folder.is_dir():
        return []
    folders = _label_folders(tree, "", "")
    return [
        x
        for x in folders
        if (x.lower() == "labels/" and not any(map(_is_jpeg, tree.below(x))))
        or _pairs_up(tree, "", x, without=folders)
    ]


def _pairs_up(tree: Tree, images: str, labels: str, without: Sequence[str] = ()) -> bool:
    """Whether most files in the second folder are named after one in the first."""
    names = {name for name, _ in (tree.without(without) if without else tree).named(images)}
    files = dict(tree.named(labels))
    return 2 * len(pair(list(names), list(files.items())).keys() & names) > len(files)


def _given_part(tree: Tree) -> Part | None:
    images, labels = (tree.description.text(key) for key in ("images", "labels"))
    if not images:
        return None
    folder = posixpath.normpath(images) + "/"
    if not labels or split_suffix(labels)[1] == ".json":
        return Part("", folder if tree.below(folder) else None, _label_folders(tree, "", ""))
    if tree.labelled and not tree.below(posixpath.normpath(labels) + "/"):
        raise DecError(f"{tree.description.file}: {tree.folder} has no labels in '{labels}'.")
    return Part("", folder if tree.below(folder) else None, [posixpath.normpath(labels) + "/"])
