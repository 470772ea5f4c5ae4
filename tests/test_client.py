"""The client, against a scripted server on loopback."""

import asyncio
import json
import os
import sys

import pytest
from aiohttp import web

from moorage.client.credentials import Credentials
from moorage.client.discovery import Resource
from moorage.client.listing import list_all, watch
from moorage.client.transport import Client, Unreachable
from moorage.model.errors import InputError, Refusal

PODS = Resource("Pod", "v1", "pods")


def write_kubeconfig(path, port, token, scheme="http://", **user):
    config = {
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": f"{scheme}127.0.0.1:{port}"}}],
        "users": [{"name": "test", "user": {"token": token} | user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    path.write_text(json.dumps(config))


@pytest.fixture
def talk(tmp_path):
    """Runs `work(client)` against these replies. What the server heard is in `talk.heard`."""

    async def run(replies, work, options):
        async def answer(request):
            talk.heard.append((request.method, request.headers["Authorization"], await request.read()))
            write_kubeconfig(tmp_path / "config", runner.addresses[0][1], "renewed")
            status, body, *headers = replies.pop(0)
            return web.Response(
                status=status, text=body if isinstance(body, str) else json.dumps(body), headers=dict(headers)
            )

        runner = web.ServerRunner(web.Server(answer))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        write_kubeconfig(tmp_path / "config", runner.addresses[0][1], "first")
        try:
            async with Client(Credentials(tmp_path / "config"), **options) as client:
                return await work(client)
        finally:
            await runner.cleanup()

    def talk(replies, work, **options):
        return asyncio.run(run(replies, work, options))

    talk.heard = []
    return talk


def get(client):
    return client.call("GET", "/version")


def post(client):
    return client.call("POST", "/api/v1/pods", b"{}")


def test_it_comes_back_when_told_to(talk):
    assert talk([(429, {}, ("Retry-After", "0")), (503, {}, ("Retry-After", "0")), (200, "ok")], get) == b"ok"


def test_a_refused_token_is_read_again_once(talk):
    with pytest.raises(Refusal, match="who are you"):
        talk([(401, {}), (401, {"message": "who are you"})], get)
    assert [token for _, token, _ in talk.heard] == ["Bearer first", "Bearer renewed"]


def test_a_redirect_is_not_followed(talk):
    with pytest.raises(Refusal, match="HTTP 302"):
        talk([(302, "moved", ("Location", "/elsewhere"))], get)


def test_it_only_reads_unless_it_may_write(talk):
    with pytest.raises(Refusal, match="may not write"):
        talk([], post)
    assert talk([(201, "ok")], post, may_write=lambda: True) == b"ok"
    assert [(method, body) for method, _, body in talk.heard] == [("POST", b"{}")]


def test_a_write_is_held_back_if_the_right_ends_while_it_connects(talk):
    with pytest.raises(Unreachable):
        talk([(201, "ok")], post, may_write=iter([True, False]).__next__)
    assert talk.heard == []


def test_a_list_that_expires_between_pages_starts_again(talk):
    def page(item, token=None):
        return 200, {"metadata": {"resourceVersion": "7", "continue": token}, "items": [item]}

    listing = talk([page(1, "a"), (410, {}), page(2, "b"), page(3)], lambda client: list_all(client, PODS, bytes))
    assert (listing.items, listing.version) == ([b"2", b"3"], "7")


def test_a_watch_yields_what_came_before_its_error(talk):
    large = {"type": "ADDED", "object": {"data": "x" * 3_000_000}}
    text, seen = f'{json.dumps(large)}\n{{"type":"ERROR","object":{{"code":410,"message":"too old"}}}}\n', []

    async def follow(client):
        async for events in watch(client, PODS, "1", 10):
            seen.extend(event.type for event in events)

    with pytest.raises(Refusal, match="too old"):
        talk([(200, text)], follow)
    assert seen == ["ADDED"]


def test_a_broken_kubeconfig_is_not_quoted(tmp_path):
    (tmp_path / "config").write_text("users: [token: hunter2")
    with pytest.raises(InputError, match="cannot be read as a kubeconfig") as caught:
        Credentials(tmp_path / "config")
    assert "hunter2" not in str(caught.value)


def plugin(code):
    return {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", code]}


@pytest.mark.parametrize(
    ("fields", "words"), [({"exec": plugin("exit(1)")}, "gave no credentials"), ({"scheme": ""}, "has no scheme")]
)
def test_a_kubeconfig_that_cannot_work_is_refused(tmp_path, fields, words):
    write_kubeconfig(tmp_path / "config", 1, "", **fields)
    with pytest.raises(InputError, match=words):
        Credentials(tmp_path / "config")


@pytest.mark.parametrize("text", ["", "users: [token: hunter2"])
def test_a_failed_renewal_keeps_the_old_identity_and_is_tried_again(talk, tmp_path, text):
    async def work(client):
        reload = client.credentials.reload

        def failing():
            (tmp_path / "config").write_text(text)
            client.credentials.reload = reload
            reload()

        client.credentials.reload = failing
        with pytest.raises(Unreachable, match=r"^cannot renew the credentials(?!(?s:.*)hunter2)"):
            await get(client)
        return await get(client)

    assert talk([(401, {}), (401, {}), (200, "ok")], work) == b"ok"
    assert [token for _, token, _ in talk.heard] == ["Bearer first", "Bearer first", "Bearer renewed"]


def test_an_empty_file_is_passed_over_and_impersonation_is_whole(tmp_path):
    (tmp_path / "empty").touch()
    write_kubeconfig(tmp_path / "config", 1, "t", **{"as": "ann", "as-user-extra": {"example.com/team": ["a"]}})
    headers = Credentials(f"{tmp_path / 'empty'}{os.pathsep}{tmp_path / 'config'}").headers()
    assert headers[1:] == [("Impersonate-User", "ann"), ("Impersonate-Extra-example.com%2Fteam", "a")]


@pytest.mark.parametrize("token", ["written", ""])
def test_a_token_file_wins_and_is_read_again(tmp_path, token):
    write_kubeconfig(tmp_path / "config", 1, token, tokenFile="token")
    file, credentials, sent = tmp_path / "token", Credentials(tmp_path / "config"), []
    for text in (None, "first\n", "rotated", "", None):
        file.unlink(missing_ok=True) if text is None else file.write_text(text)
        sent.append(dict(credentials.headers()).get("Authorization", "").removeprefix("Bearer "))
    assert sent == [token, "first", "rotated", "rotated", "rotated"]
