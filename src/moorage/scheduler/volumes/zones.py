"""Volumes that name their zone or region in labels, as they did before node affinity."""

from collections.abc import Iterable

from moorage.model.objects import Object
from moorage.model.pod import Pod
from moorage.model.rules import REGION, ZONE
from moorage.model.volumes import OLD_REGION, OLD_ZONE, VOLUME, claim_of, claims_of
from moorage.scheduler.arrays import Mask
from moorage.scheduler.plugin import Detail, Plugin, Refused, Rule, Unschedulable
from moorage.scheduler.view import View
from moorage.scheduler.volumes.mounts import needed_claim

_SUCCESSORS = {OLD_ZONE: ZONE, OLD_REGION: REGION, ZONE: ZONE, REGION: REGION}


class _Zones(Rule):
    def __init__(self, wanted: list[tuple[Object, str]]) -> None:
        self._wanted = wanted

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        label = view.table.label
        labelled = view.table.cached(_Zones, lambda: sum(label(key).codes for key in _SUCCESSORS) > 0)
        for volume, key in self._wanted:
            values = [value.strip() for value in volume.labels[key].split("__")]
            inside = label(key).among(values) | ((label(key).codes == 0) & label(_SUCCESSORS[key]).among(values))
            yield Refused("node(s) had no available volume zone", view.pick(labelled & ~inside), False, (volume, key))

    def explain(self, refused: Refused, row: int) -> Detail:
        volume, key = refused.subject
        return Detail(f"the volume {volume.name} is labelled {key}={volume.labels[key]}", (volume.key,))


class VolumeZone(Plugin):
    per_pod = True

    def prepare(self, pod: Pod) -> Rule | None:
        wanted = []
        for key, ephemeral in claims_of(pod):
            if not ephemeral and (name := needed_claim(self.context, key).view(claim_of).volume):
                if (volume := self.context.store.find(VOLUME, name)) is None:
                    detail = Detail(f"the claim {key[2]} is bound to the volume {name}, which is not there", (key,))
                    raise Unschedulable(f'persistentvolume "{name}" not found', detail)
                wanted += [(volume, label) for label in _SUCCESSORS if volume.labels.get(label)]
        return _Zones(wanted) if wanted else None
