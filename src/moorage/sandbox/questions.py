"""`kubectl auth can-i` and `whoami`. The one user of a sandbox may do everything."""

from moorage.engine.journal import USER
from moorage.sandbox.bodies import body_of
from moorage.sandbox.call import Call
from moorage.sandbox.wire import Reply, reply

_ANSWERS = {
    "SelfSubjectAccessReview": {"allowed": True},
    "SelfSubjectReview": {"userInfo": {"username": USER, "groups": ["system:masters", "system:authenticated"]}},
    "SelfSubjectRulesReview": {
        "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]}],
        "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
        "incomplete": False,
    },
}


def answer(call: Call) -> Reply:
    resource = call.resource
    return reply(body_of(call, resource.api_version, resource.name) | {"status": _ANSWERS[resource.name]}, 201)
