import random

import pytest
from builders import deployment, pod
from sandbox_api import CONFIG_MAPS, DEPLOYMENTS, NODES, PODS, TABLE, config_map, definition, path_of

from moorage.sandbox import history


def told(events):
    return [(event["type"], event["object"]["metadata"].get("name")) for event in events]


def test_nothing_is_lost_between_a_list_and_its_watch(api):
    version = api.get(CONFIG_MAPS)["metadata"]["resourceVersion"]
    api.create(config_map("a"))
    api.annotate(f"{CONFIG_MAPS}/a", seen="yes")
    api.call("DELETE", f"{CONFIG_MAPS}/a")
    news = api.watch(f"{CONFIG_MAPS}?resourceVersion={version}")
    assert told(news()) == [("ADDED", "a"), ("MODIFIED", "a"), ("DELETED", "a")]
    assert news() == []


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("resourceVersion=0", [("ADDED", "a")]),
        ("sendInitialEvents=false&resourceVersionMatch=NotOlderThan", []),
        ("sendInitialEvents=true&allowWatchBookmarks=true&resourceVersion=1", [("ADDED", "a"), ("BOOKMARK", None)]),
    ],
)
def test_how_a_watch_starts(api, query, expected):
    api.create(config_map("a"))
    assert told(api.watch(f"{CONFIG_MAPS}?{query}")()) == expected


def test_a_quiet_watch_gets_bookmarks_if_it_asks(api):
    asking, other = api.watch(f"{PODS}?allowWatchBookmarks=true"), api.watch(PODS)
    assert asking() == other() == []
    version = api.create(config_map("a"))["metadata"]["resourceVersion"]
    api.seconds += 60
    assert [(e["type"], e["object"]["metadata"]) for e in asking()] == [("BOOKMARK", {"resourceVersion": version})]
    assert other() == []


def test_events_and_tables_are_watched_too(api):
    events, pods = api.watch("/api/v1/events?fieldSelector=reason=Scheduled"), api.watch(PODS, TABLE)
    assert events() == pods() == []
    api.create(pod("a"))
    assert [event["object"]["involvedObject"]["name"] for event in events()] == ["a"]
    assert [event["object"]["rows"][0]["cells"][2] for event in pods()] == ["Pending", "Pending", "Running"]


def test_a_watch_ends_with_its_definition(api):
    crd = api.create(definition("Queue", {"type": "object"}))
    chunks = api.send("GET", "/apis/example.com/v1/queues?watch=1").body.chunks
    assert next(chunks) == b""
    api.call("DELETE", path_of(crd))
    assert list(chunks) == []


@pytest.mark.parametrize(("writes", "is_expired"), [(40, False), (200, True)])
def test_a_slow_watch_is_waited_for_but_not_for_ever(api, monkeypatch, writes, is_expired):
    monkeypatch.setattr(history, "KEPT", 5)
    monkeypatch.setattr(history, "MOST", 50)
    news = api.watch(CONFIG_MAPS)
    assert news() == []
    for number in range(writes):
        api.create(config_map(f"c{number}"))
    heard = [event["object"].get("code", event["type"]) for event in news()]
    assert heard == ([410] if is_expired else ["ADDED"] * writes)


def test_a_version_from_before_the_history_is_gone(api):
    (event,) = api.watch(f"{NODES}?resourceVersion=1")()
    assert (event["type"], event["object"]["code"], event["object"]["reason"]) == ("ERROR", 410, "Expired")


@pytest.mark.parametrize("seed", range(10))
def test_a_cache_fed_by_broken_watches_equals_a_list(api, seed):
    rng, url = random.Random(seed), f"{PODS}?fieldSelector=spec.nodeName=kind-worker"
    api.create(deployment("web", 0))
    cache, version = {}, api.get(url)["metadata"]["resourceVersion"]

    def hear(most):
        nonlocal version
        for event in api.watch(f"{url}&resourceVersion={version}")()[:most]:
            metadata = event["object"]["metadata"]
            assert int(metadata["resourceVersion"]) > int(version)
            assert (metadata["name"] in cache) == (event["type"] != "ADDED")
            cache[metadata["name"]], version = event["object"], metadata["resourceVersion"]
            if event["type"] == "DELETED":
                del cache[metadata["name"]]

    for turn in range(15):
        template = {"template": {"metadata": {"annotations": {"turn": str(turn)}}}}
        api.call(
            "PATCH", f"{DEPLOYMENTS}/web", {"spec": rng.choice([{"replicas": rng.randrange(9)}, template])}, "merge"
        )
        if rng.random() < 0.3:
            api.call("DELETE", f"{PODS}?gracePeriodSeconds={rng.choice([0, 30])}")
        hear(rng.randrange(30))
    hear(None)
    assert cache == {item["metadata"]["name"]: item for item in api.get(url)["items"]}
