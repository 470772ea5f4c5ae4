"""The sandbox's clock as an object, so that kubectl can read and set it. Its annotations are commands."""

from moorage.model.dotted import dig
from moorage.model.errors import InputError
from moorage.model.kinds import not_found
from moorage.model.objects import RawObject
from moorage.model.timestamps import duration, timestamp
from moorage.sandbox import state
from moorage.sandbox.bodies import decoded
from moorage.sandbox.call import Call
from moorage.sandbox.catalog import CLOCK
from moorage.sandbox.core import FASTEST
from moorage.sandbox.showing import show_raw, show_raw_list
from moorage.sandbox.wire import Reply, bad_request

_NAME = "sandbox"
_LONGEST = 366 * 24 * 3600
_COMMANDS = "annotate the clock with advance=5m, speed=60 or save=now"


def serve(call: Call) -> Reply:
    if not call.target.name:
        return show_raw_list(call, [_clock(call)], {})
    if call.target.name != _NAME:
        raise not_found(CLOCK.kind, call.target.name)
    if call.request.method == "PATCH":
        _obey(call, dig(decoded(call.request), "metadata.annotations"))
    return Reply(show_raw(call, _clock(call)))


def _clock(call: Call) -> RawObject:
    status = {"now": timestamp(call.engine.now), "speed": f"{call.sandbox.speed:g}"}
    return {"apiVersion": CLOCK.api_version, "kind": CLOCK.name, "metadata": {"name": _NAME}, "status": status}


def _obey(call: Call, commands: object) -> None:
    sandbox = call.sandbox
    if not isinstance(commands, dict) or not commands.keys() <= {"advance", "speed", "save"}:
        raise bad_request(_COMMANDS)
    try:
        seconds, speed = duration(str(commands.get("advance", "0"))), float(str(commands.get("speed", sandbox.speed)))
    except ValueError as error:
        raise bad_request(f"{error}: {_COMMANDS}") from None
    if seconds > _LONGEST or not 0 <= speed <= FASTEST:
        raise bad_request(f"the clock advances by up to a year at a time, and its speed is from 0 to {FASTEST}")
    if "save" in commands and sandbox.state_file is None:
        raise bad_request("the sandbox has no file to save to: start it with --save FILE")
    if call.dry_run:
        return
    sandbox.speed = speed
    sandbox.advance(seconds)
    if "save" in commands and sandbox.state_file is not None:
        try:
            state.save(sandbox, sandbox.state_file)
        except InputError as error:
            raise bad_request(str(error)) from None
