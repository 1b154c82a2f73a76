"""Discover: split the target into latent domains by style."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from detectron2.config import CfgNode
from torch import Tensor

from dec import DecError
from dec.data import get_datasets
from dec.data.media.drawing import contact_sheet
from dec.data.media.provenance import write_image
from dec.data.pool import Pool, target_pool
from dec.device import choose_device, predicting
from dec.geometry import Resize, resize
from dec.modeling.backbones import load_pretrained
from dec.pipeline import FILES_FOLDER, STAGE_REGISTRY, StageKind
from dec.pipeline.folders import read_record, write_record
from dec.utils.console import say, track
from dec.utils.threads import threaded_map

from .vgg import VGG16

DOMAINS_FILE = "domains.json"
_IMAGENET_MEAN_AND_STD = [[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]]
_SILHOUETTE_SAMPLE = 5000  # its cost is quadratic
_SHEET_COLUMNS, _SHEET_ROWS, _SHEET_WIDTH = 6, 4, 240


def style_code(maps: Tensor) -> Tensor:
    """Each channel's mean, then each one's deviation: N x 2C, of N x C x h x w maps."""
    deviations, means = torch.std_mean(maps.float(), dim=(2, 3), correction=0)
    return torch.cat([means, deviations], dim=1)


def cluster(codes: np.ndarray, counts: Sequence[int], seed: int) -> tuple[np.ndarray, dict]:
    """The domain of each of N x D codes, largest domain first, and each K's silhouette score."""
    from sklearn.cluster import KMeans  # slow to import
    from sklearn.metrics import silhouette_score

    if list(counts) == [1]:
        return np.zeros(len(codes), int), {}
    seed %= 2**32
    found = {k: KMeans(k, n_init=10, random_state=seed).fit_predict(codes) for k in counts}
    scores = {
        k: float(silhouette_score(codes, x, sample_size=_SILHOUETTE_SAMPLE, random_state=seed))
        for k, x in found.items()
    }
    best = found[max(scores, key=scores.__getitem__)]
    return np.argsort(np.argsort(-np.bincount(best), kind="stable"))[best], scores


def read_domains(stage: str | Path) -> list[np.ndarray]:
    """For each latent domain, the indices of its images in the target's pool."""
    path = Path(stage, FILES_FOLDER, DOMAINS_FILE)
    if not (record := read_record(path)):
        raise DecError(f"{path} is missing. Run `dec run` again.")
    domains = np.array([image["domain"] for image in record["pictures"]])
    return [np.flatnonzero(domains == domain) for domain in range(domains.max() + 1)]


def latent_datasets(stage: str | Path) -> list[str]:
    """Register a finished stage's domains in Detectron2's catalogs, and return their names."""
    folders = (Path(stage, FILES_FOLDER, f"domain-{i}") for i in range(len(read_domains(stage))))
    return [get_datasets(folder)[0].catalog_name for folder in folders]


@STAGE_REGISTRY.register()
class Discover(StageKind):
    """Writes each domain as a dataset of links and as a sheet, and the table of them all."""

    reads_sources, reads_target = False, True
    is_distributed = False

    def __init__(self, cfg: CfgNode) -> None:
        super().__init__(cfg)
        self.settings, self.files = cfg.DHA.DISCOVER, self.folder / FILES_FOLDER

    def check(self) -> None:
        self._network()

    def disk(self, images: int) -> tuple[int, int]:
        return 0, 0

    def is_whole(self) -> bool:
        return (self.files / DOMAINS_FILE).exists()

    def run(self, title: str) -> None:
        target = target_pool(self.cfg)
        codes = self._codes(target, title)
        if (distinct := len(np.unique(codes, axis=0))) <= (most := max(self.settings.DOMAINS)):
            raise DecError(
                f"The target has {distinct} distinct image(s), too few for {most} domains. Lower "
                "DHA.DISCOVER.DOMAINS."
            )
        domains, silhouettes = cluster(codes, self.settings.DOMAINS, self.cfg.SEED)
        shutil.rmtree(self.files, ignore_errors=True)  # of an interrupted run
        centres = []
        for domain in range(domains.max() + 1):
            members = np.flatnonzero(domains == domain)
            centres.append(codes[members].mean(axis=0).tolist())
            self._write_domain(target, members, self.files / f"domain-{domain}")
        images = [
            {"name": target.records[index]["image_id"], "domain": domain}
            for index, domain in enumerate(domains.tolist())
        ]
        record = {"silhouettes": silhouettes, "centres": centres, "pictures": images}
        write_record(self.files / DOMAINS_FILE, record)
        say(f"{title}: domains of {', '.join(map(str, np.bincount(domains)))} images")

    def _network(self) -> VGG16:
        torch.manual_seed(self.cfg.SEED)
        network = VGG16()
        if weights := self.cfg.MODEL.BACKBONE.WEIGHTS:
            load_pretrained(network, weights)
        return network

    def _codes(self, target: Pool, title: str) -> np.ndarray:
        device, fit = choose_device(self.cfg.MODEL.DEVICE), Resize((self.settings.LONG_SIDE,) * 2)
        network = self._network().to(device)
        mean, std = torch.tensor(_IMAGENET_MEAN_AND_STD, device=device)
        images = threaded_map(lambda index: _fitted(target, index, fit), range(len(target)))
        codes = np.empty((len(target), 128), np.float32)
        with predicting(device):
            for index, rgb in enumerate(track(images, title, len(target))):
                image = (torch.from_numpy(rgb).to(device) - mean) / std
                maps = network.relu1_2(image[None].permute(0, 3, 1, 2))
                codes[index] = style_code(maps)[0].cpu().numpy()
        return codes

    def _write_domain(self, target: Pool, members: np.ndarray, folder: Path) -> None:
        folder.mkdir(parents=True)
        for index in members:
            image = Path(target.records[index]["file_name"]).absolute()
            (folder / f"{index:06d}{image.suffix}").symlink_to(image)
        count = min(len(members), _SHEET_COLUMNS * _SHEET_ROWS)
        spread = members[np.arange(count) * len(members) // count]
        shown = [_fitted(target, index, Resize((_SHEET_WIDTH,) * 2)) for index in spread]
        write_image(folder.with_suffix(".png"), contact_sheet(shown, _SHEET_COLUMNS, _SHEET_WIDTH))


def _fitted(pool: Pool, index: int, fit: Resize) -> np.ndarray:
    image = pool.read_image(index)
    return resize(image, fit(image.shape[:2]))
