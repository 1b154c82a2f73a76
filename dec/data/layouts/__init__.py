"""The ways in which tools lay out a folder, and which of them a folder has."""

from collections.abc import Iterator

from fvcore.common.registry import Registry  # Detectron2's own, which loads no PyTorch

from dec.data.layouts.airsim import AirSim
from dec.data.layouts.base import Item, Labels, Layout
from dec.data.layouts.blenderproc import BlenderProcHdf5
from dec.data.layouts.coco import Coco
from dec.data.layouts.label_studio import LabelStudio
from dec.data.layouts.labelme import Labelme, LabelmeFolders
from dec.data.layouts.parallel import Parallel
from dec.data.layouts.replicator import Replicator, SortedReplicator
from dec.data.layouts.roboflow import Roboflow
from dec.data.layouts.supervisely import Supervisely
from dec.data.layouts.tree import Tree
from dec.data.layouts.unity import UnityLegacy, UnitySolo
from dec.data.layouts.voc import Voc
from dec.data.layouts.yolo import Yolo
from dec.errors import DecError

__all__ = ["LAYOUT_REGISTRY", "Item", "Labels", "Layout", "Tree", "find_layouts", "labelled_layout"]

# The last to be registered is asked first: a project's, then those with folders of their own, then
# those that add labels to any folder of images.
LAYOUT_REGISTRY = Registry("LAYOUT")
for _layout in (
    *(Parallel, Labelme, Yolo, Coco, LabelStudio, Roboflow, SortedReplicator, LabelmeFolders),
    *(Supervisely, Voc, BlenderProcHdf5, AirSim, UnityLegacy, UnitySolo, Replicator),
):
    LAYOUT_REGISTRY.register(_layout)


def find_layouts(tree: Tree) -> Iterator[Layout]:
    """Each layout takes the folders that it recognises, and leaves the rest to the others."""
    for _, kind in reversed(list(LAYOUT_REGISTRY)):
        layout = kind(tree)
        if layout.roots:
            yield layout
            if "" in layout.roots:
                return
            tree = tree.without(layout.roots)


def labelled_layout(tree: Tree) -> Layout:
    """The one layout of a source or a validation set."""
    layouts = list(find_layouts(tree))
    labelled = [layout for layout in layouts if layout.has_labels()]
    if len(labelled) > 1 and "" not in labelled[-1].roots:
        found = " and ".join(f"{x.name} in {tree.folder / x.roots[0]}" for x in labelled)
        raise DecError(f"{tree.folder} holds {found}. Give each as a dataset of its own.")
    chosen = labelled[-1] if labelled else layouts[0]
    for other in layouts:
        if other is not chosen and (images := other.images()):
            chosen.left_out.append(
                f"{len(images):,} file(s), such as {images[0].path}: they are not part of the "
                f"layout '{chosen.name}'"
            )
    return chosen
