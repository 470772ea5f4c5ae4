"""How the live scheduler is to run: a KubeSchedulerConfiguration, with the command line laid over it."""

from pathlib import Path

from msgspec import Struct, ValidationError, convert, field

from moorage import manifests
from moorage.live.extenders import Extender
from moorage.live.leader import Election
from moorage.model.errors import InputError, Problem
from moorage.model.kinds import CONFIGURATION
from moorage.model.objects import Object, RawObject
from moorage.model.rules import DEFAULT_SCHEDULER
from moorage.model.timestamps import duration
from moorage.model.versions import Features
from moorage.scheduler import Scheduler
from moorage.store import Store, World

OUR_NAME = "moorage"


class Settings(Struct, frozen=True):
    config: RawObject
    election: Election | None = None
    extenders: tuple[Extender, ...] = ()
    shadow: Path | None = None  # where the cases go; None unless it only watches


class _LeaderElection(Struct, rename="camel"):
    leader_elect: bool = True
    resource_namespace: str = ""
    resource_name: str = ""
    lease_duration: str = "15s"
    renew_deadline: str = "10s"
    retry_period: str = "2s"


class _Operation(Struct, rename="camel"):
    """The parts of the configuration that matter only against a real cluster."""

    leader_election: _LeaderElection = field(default_factory=_LeaderElection)
    extenders: list[Extender] = []


def read_settings(
    file: Path | None = None,
    name: str | None = None,
    elect: bool | None = None,
    lease_namespace: str | None = None,
    shadow: Path | None = None,
) -> Settings:
    source = _read(file) if file else None
    config = source.copy() if source else {}
    try:
        operation = convert(config, _Operation)
        names = _name_profiles(config, name, DEFAULT_SCHEDULER if shadow else OUR_NAME)
        election = _election(operation.leader_election, names, lease_namespace)
    except (ValidationError, ValueError) as error:
        problem = Problem.at(source.origin if source else None, CONFIGURATION, str(error), "correct the configuration")
        raise InputError(problem) from None
    _ignore_resources(config, [name for extender in operation.extenders for name in extender.ignored_resources])
    if shadow:
        return Settings(config, shadow=shadow)
    elect = operation.leader_election.leader_elect if elect is None else elect
    return Settings(config, election if elect else None, tuple(operation.extenders))


def check_plugins(settings: Settings, features: Features) -> None:
    """Before the lease is taken. A plan only doubts a plugin that is missing, but real pods must not pass it by."""
    for profile in Scheduler(World(Store(), features), config=settings.config).profiles.values():
        if profile.unknown and not settings.shadow:
            fix = "install its package beside moorage, or take it out of the configuration"
            raise InputError(Problem(subject=f"plugin {profile.unknown[0]}", problem="it is not installed", fix=fix))


def _read(file: Path) -> Object:
    found = [obj for obj in manifests.read([file]) if obj.kind == CONFIGURATION]
    if len(found) != 1:
        fix = f"give --config a file with one {CONFIGURATION} of kubescheduler.config.k8s.io/v1"
        raise InputError(Problem(file=str(file), problem=f"it holds {len(found)} scheduler configurations", fix=fix))
    return found[0]


def _name_profiles(config: RawObject, name: str | None, default: str) -> list[str]:
    profiles = config["profiles"] = convert(config.get("profiles") or [{}], list[RawObject])
    if name and len(profiles) > 1:
        raise ValueError("--scheduler-name cannot name several profiles: set schedulerName in each")
    for profile in profiles:
        profile["schedulerName"] = name or profile.get("schedulerName") or default
    return [profile["schedulerName"] for profile in profiles]


def _election(given: _LeaderElection, names: list[str], namespace: str | None) -> Election:
    lease, renew, retry = map(duration, (given.lease_duration, given.renew_deadline, given.retry_period))
    if not lease > renew > retry > 0:
        raise ValueError("leaderElection needs leaseDuration > renewDeadline > retryPeriod > 0")
    # In kube-scheduler's place we take its lease, so that the two never work at once.
    name = given.resource_name or ("kube-scheduler" if DEFAULT_SCHEDULER in names else names[0])
    return Election(namespace or given.resource_namespace or "kube-system", name, lease, renew, retry)


def _ignore_resources(config: RawObject, resources: list[str]) -> None:
    for profile in config["profiles"] if resources else ():
        entries = {entry.get("name"): entry for entry in profile.get("pluginConfig") or ()}
        fit = entries.setdefault("NodeResourcesFit", {"name": "NodeResourcesFit"})
        fit["args"] = (fit.get("args") or {}) | {"ignoredResources": resources}
        profile["pluginConfig"] = list(entries.values())
