"""Training data, read and checked once however many stages use it."""

from collections.abc import Callable

from detectron2.config import CfgNode

from dec.data.pool import Pool, source_pool, target_pool
from dec.utils.hashing import digest


class PoolCache:
    def __init__(self) -> None:
        self._pools: dict[str, Pool] = {}

    def sources(self, cfg: CfgNode) -> Pool:
        keys = "TRAIN", "TRAIN_WEIGHTS", "LABELLED", "LABELLED_SHARE", "HELD_OUT"
        return self._pool(cfg, source_pool, cfg.CLASSES, *(cfg.DATASETS[key] for key in keys))

    def target(self, cfg: CfgNode) -> Pool:
        return self._pool(cfg, target_pool, cfg.DATASETS.TARGET)

    def fingerprint(self, cfg: CfgNode, role: str) -> str:
        """`role` is "source" or "target"."""
        return (self.sources if role == "source" else self.target)(cfg).fingerprint

    def _pool(self, cfg: CfgNode, read: Callable[..., Pool], *settings: object) -> Pool:
        key = digest([cfg.DATASETS.FRAME_STRIDE, settings])
        if key not in self._pools:
            self._pools[key] = read(cfg, warn=True)
        return self._pools[key]
