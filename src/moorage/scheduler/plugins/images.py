"""Prefer nodes that have a pod's images, the more so the more widespread those are."""

import numpy as np

from moorage.model.pod import Pod
from moorage.scheduler.plugin import MAX_SCORE, Plugin, Rule

_NEGLIGIBLE_BYTES = 23 * 2**20
_MOST_BYTES_A_CONTAINER = 1000 * 2**20


def _tagged(image: str) -> str:
    return image if image.rfind(":") > image.rfind("/") else f"{image}:latest"


class ImageLocality(Plugin):
    def prepare(self, pod: Pod) -> Rule | None:
        if not self.table.images:
            return None
        rules = pod.shape.rules
        images = rules.images + (rules.volume_images if self.features["image_volumes_are_scored"] else ())
        present = tuple(image for image in map(_tagged, images) if image in self.table.images)
        containers = len(rules.images)
        return self.table.cached((ImageLocality, present, containers), lambda: self._rule(present, containers))

    def _rule(self, images: tuple[str, ...], containers: int) -> Rule:
        total = np.zeros(len(self.table))
        for size, rows in (self.table.images[image] for image in images):
            total[rows] += int(size * (len(rows) / self.table.count))
        most = _MOST_BYTES_A_CONTAINER * max(containers, 1)
        rule = Rule()
        rule.filters, rule.scores = False, bool(images)
        rule.constant = (
            MAX_SCORE * (total.clip(_NEGLIGIBLE_BYTES, most) - _NEGLIGIBLE_BYTES) // (most - _NEGLIGIBLE_BYTES)
        )
        return rule
