"""What a controller must remember lives in the store, so that it is forked and undone with the rest."""

from typing import Any

from moorage.controllers import Effects
from moorage.model.decoding import memo, memo_key
from moorage.model.effects import Delete, Write
from moorage.model.objects import Key, RawObject
from moorage.store import World


def memo_kind(topic: str) -> str:
    return memo_key(topic, "", "")[0]


def recall(world: World, key: Key) -> RawObject:
    found = world.store.get(key)
    return {} if found is None else found.spec


def remember(world: World, key: Key, **data: Any) -> Effects:
    found = world.store.get(key)
    if found is None or found.spec != data:
        yield Write(memo(key, **data))


def forget(world: World, key: Key) -> Effects:
    if (found := world.store.get(key)) is not None:
        yield Delete(found)
