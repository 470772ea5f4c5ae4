"""Files as people save them give the clean result, or a message that names the place and the fix."""

import json
import random

import pytest
import yaml
from builders import container, deployment, gpu_claimant, gpus, node, pod, workload

import moorage
from moorage import manifests
from moorage.model.quantity import quantity
from moorage.model.selectors import parse_selector

OBJECTS = [node("a"), pod("web", "1", "1Gi")]
YAML = yaml.safe_dump_all(OBJECTS)
LIST = json.dumps({"apiVersion": "v1", "kind": "List", "items": OBJECTS}, indent=4)


def bare(obj):
    return {field: value for field, value in obj.items() if field not in ("apiVersion", "kind")}


def saved(tmp_path, data, name="input.yaml"):
    path = tmp_path / name
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def problems(source):
    with pytest.raises(moorage.InputError) as raised:
        moorage.plan(source)
    return raised.value.problems


FORMS = {
    "yaml": YAML,
    "crlf": YAML.replace("\n", "\r\n"),
    "byte-order mark": YAML.encode("utf-8-sig"),
    "utf-16": YAML.replace("\n", "\r\n").encode("utf-16"),
    "empty documents": f"---\n# Source: a.yaml\n---\n{YAML}---\n...\n",
    "null fields": YAML.replace("spec:\n  containers", "status: null\nspec:\n  affinity:\n  containers"),
    "yaml list": yaml.safe_dump(json.loads(LIST)),
    "json list": LIST,
    "json in utf-16": LIST.encode("utf-16"),
    "json with a mark": LIST.encode("utf-8-sig"),
    "json array": json.dumps(OBJECTS),
    "concatenated json": "\n".join(json.dumps(obj, indent=2) for obj in OBJECTS),
    "json documents": "\n---\n".join(map(json.dumps, OBJECTS)),
    "typed lists": "".join(
        json.dumps({"apiVersion": "v1", "kind": f"{o['kind']}List", "items": [bare(o)]}) for o in OBJECTS
    ),
    "nested lists": json.dumps({"apiVersion": "v1", "kind": "List", "items": [json.loads(LIST)]}),
    "whole numbers with a point": LIST.replace('"containers"', '"priority": 0.0, "containers"'),
    "twice": f"{YAML}---\n{YAML}",
    "unrelated kinds": f"{YAML}---\napiVersion: example.com/v1\nkind: Widget\nmetadata: {{name: w}}\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(tmp_path, form):
    assert moorage.plan(saved(tmp_path, FORMS[form])).to_dict() == moorage.plan(OBJECTS).to_dict()


def test_a_folder_may_hold_other_files(tmp_path):
    (tmp_path / "sub").mkdir()
    saved(tmp_path, json.dumps(OBJECTS[0]), "NODE.JSON")
    saved(tmp_path, yaml.safe_dump(OBJECTS[1]), "sub/pod")
    for name, data in {
        "README.md": "kind: [",
        "values.yaml": "replicas: 3",
        "LICENSE": "a: b: c",
        "logo.png": b"\x89",
    }.items():
        saved(tmp_path, data, name)
    assert moorage.plan(tmp_path).pod("web").node == "a"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("y", True), ("Off", False), ("0644", 420), ("0o644", 420), ("089", 89), ("1_000", 1000), ("1e3", 1000)],
        *[
            ("1.0", 1),
            ("0.5", 0.5),
            ("0x1F", 31),
            ("~", None),
            ("'y'", "y"),
            ("!!str 5", "5"),
            ("{on: 1}", {"true": 1}),
        ],
        *[(word, word) for word in ("12:30", "2026-01-01", "=", "123e4567", "<<", "1.2.3")],
        ("[&a {k: 1}, &b {k: 2, j: 2}, {k: 0, <<: [*a, *b]}]", [{"k": 1}, {"k": 2, "j": 2}, {"k": 1, "j": 2}]),
    ],
)
def test_yaml_values_are_kubectls(text, value):
    assert repr(manifests.documents(f"v: {text}".encode())) == repr([{"v": value}])


FAULTY = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelecter: {a: b}
      tolerations:
      - key: gpu
        value: true
      containers:
      - name: web
        image: web
        resources:
          requests:
            memory: 512MB
---
apiVersion: v1
kind: Pod
metadata: {name: job}
spec:
  containers:
  - name: job
    image: job
    resources:
      limits: {cpu: 1}
      requests: {cpu: 2}
"""


def test_all_faults_come_in_one_run_with_line_field_and_fix(tmp_path):
    found = [(one.line, one.field.rpartition(".")[2], one.fix) for one in problems(saved(tmp_path, FAULTY))]
    assert found == [
        (9, "nodeSelecter", "write nodeSelector"),
        (12, "value", 'put it in quotes: "true"'),
        (18, "requests[memory]", "write 512Mi"),
        (29, "requests", "lower the request to 1, or raise the limit to 2"),
    ]


def test_lines_are_right_deep_in_a_long_json_file_in_any_order(tmp_path):
    text = json.dumps({"kind": "List", "items": [pod(f"p{i}") for i in range(600)]}, indent=4)
    objects = manifests.read(saved(tmp_path, text))
    for index in (599, 0, 300, 299):
        assert objects[index].origin.line("metadata.name") == text[: text.index(f'"p{index}"')].count("\n") + 1


def test_json_has_lines_too(tmp_path):
    text = LIST.replace('"memory": "1Gi"', '"memory": "1GB"')
    assert problems(saved(tmp_path, text))[0].line == text[: text.index("1GB")].count("\n") + 1


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("kind: Pod\nmetadata:\n  name: {{ .Release.Name }}\n", "helm template"),
        ("NAME    READY   STATUS\nweb-1   1/1     Running\n", "-o json"),
        (LIST[:-20], "not valid JSON"),
        ("a: b: c", "not valid YAML"),
        (b"\x1f\x8b\x08\x00\xff\xfe\x80", "not text"),
        ("a:\n\tb: c", "not tabs"),
        (f"```yaml\n{YAML}```", "Markdown fence"),
        ('{"apiVersion": "apps/v1", "kind": " Deployment ", "metadata": {"name": "a"}}', "write Deployment"),
        ('{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"priority": NaN}}', "whole number"),
        ("just words", "not a Kubernetes object"),
        ("kind: Pod\nmetadata: {name: a}", "add apiVersion: v1"),
        ("apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata: {name: a}", "use policy/v1"),
        ("apiVersion: apps/v1\nkind: Deploymnet\nmetadata: {name: a}", "write Deployment"),
        ("apiVersion: scheduling.k8s.io/v1alpha1\nkind: Workload\nmetadata: {name: a}", "1.35 form"),
        (YAML + "---\n" + YAML.replace("1Gi", "2Gi"), "behind -f"),
        (yaml.safe_dump(OBJECTS[1]), "--nodes 3x4cpu,16Gi"),
        pytest.param(BOMB, "aliases repeat", id="aliases"),
        pytest.param("a: " + "[" * 5000 + "]" * 5000, "nested", id="deep yaml"),
        pytest.param('{"a":' * 50000 + "1" + "}" * 50000, "nested", id="deep json"),
    ],
)
def test_what_cannot_be_read_says_what_to_do(tmp_path, data, words):
    assert words in str(problems(saved(tmp_path, data))[0])


@pytest.mark.parametrize(
    ("obj", "field"),
    [
        (pod("Web"), "metadata.name"),
        (pod("p", namespace="Shop"), "metadata.namespace"),
        (deployment("d", 1, namespace="shop."), "metadata.namespace"),
        (pod("p", tolerations=[{"operator": "Gt", "key": "a", "value": "1"}]), "spec.tolerations[0].operator"),
        (pod("p", containers=[container(requests={"nvidia.com/gpu": 1})]), "spec.containers[0].resources.limits"),
        (pod("p", "2", nodeName="a", restartPolicy="never"), "spec.restartPolicy"),
        (deployment("d", 1, fields={"selector": {"matchLabels": {"a": "b"}}}), "spec.template.metadata.labels"),
        (
            deployment("d", 1, fields={"strategy": {"rollingUpdate": {"maxSurge": "2"}}}),
            "spec.strategy.rollingUpdate.maxSurge",
        ),
        (node("b", taints=["a=b:NoSchedul"]), "spec.taints[0].effect"),
    ],
)
def test_what_the_api_server_would_refuse_names_its_field(obj, field):
    assert [one.field for one in problems([node("a"), obj])] == [field]


def test_a_message_does_not_repeat_an_env_value():
    (problem,) = problems([node("a"), pod("p", containers=[container(env=[{"name": "PIN", "value": 4711}])])])
    assert (problem.problem, problem.fix) == ("it must be text, and is a number", "put it in quotes")


@pytest.mark.parametrize(
    ("fields", "field", "fix"),
    [
        ({"profile": []}, "profile", "write profiles"),
        ({"profiles": [{"plugins": {"scores": {}}}]}, "profiles[0].plugins.scores", "write score"),
        (
            {"profiles": [{"plugins": {"score": {"disabled": ["*"]}}}]},
            "profiles[0].plugins.score.disabled[0]",
            "give a map",
        ),
        (
            {"profiles": [{"pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategie": {}}}]}]},
            "profiles[0].pluginConfig[0].args.scoringStrategie",
            "write scoringStrategy",
        ),
    ],
)
def test_a_slip_in_the_schedulers_configuration_is_not_passed_over(fields, field, fix):
    configuration = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"} | fields
    assert [(one.field, one.fix) for one in problems([node("a"), configuration])] == [(field, fix)]


def test_a_damaged_dump_is_reported_too():
    stored = pod("p", "1Kb", nodeName="a")
    stored["metadata"] |= {"uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}
    assert problems([node("a"), stored])[0].field == "spec.containers[0].resources.requests[cpu]"


def stored(obj):
    return obj | {"metadata": obj["metadata"] | {"uid": obj["kind"], "creationTimestamp": "2026-01-01T00:00:00Z"}}


QUESTIONS = {
    "lint": moorage.lint,
    "taints": moorage.taints,
    "drain": lambda sources: moorage.Cluster(sources).drain("a"),
    "apply": lambda sources: moorage.Cluster(sources[:1]).apply(sources[1:]),
}


@pytest.mark.parametrize(
    ("question", "spec", "field"),
    [
        ("lint", {"containers": [container(env=["A"])]}, "spec.containers[0].env[0]"),
        ("taints", {"tolerations": [{"key": {"a": 1}}]}, "spec.tolerations[0].key"),
        ("taints", {"tolerations": [None]}, "spec.tolerations[0]"),
        ("drain", {"terminationGracePeriodSeconds": {}}, "spec.terminationGracePeriodSeconds"),
        ("lint", {"containers": [container(name=True)]}, "spec.containers[0].name"),
        ("apply", {"nodeSelector": True}, "spec.nodeSelector"),
    ],
)
def test_damage_that_only_a_later_question_meets_is_reported(question, spec, field):
    damaged = stored(pod("p", nodeName="a", **spec)) | {"status": {"phase": "Running"}}
    damaged["metadata"]["ownerReferences"] = [
        {"apiVersion": "a.io/v1", "kind": "App", "name": "x", "uid": "x", "controller": True}
    ] * (question == "drain")
    with pytest.raises(moorage.InputError) as caught:
        QUESTIONS[question]([node("a"), damaged])
    assert caught.value.problems[0].field == field


@pytest.mark.parametrize("value", [b"1e999", b'"\\ud800"', b'"\xff"', b"9" * 5000], ids=range(4))
@pytest.mark.parametrize("form", [dict, stored])
def test_a_value_that_cannot_be_decoded_is_refused_wherever_it_stands(tmp_path, form, value):
    text = json.dumps({"kind": "List", "items": [node("a"), form(deployment("d", 1)) | {"unknown": "@"}]})
    assert problems(saved(tmp_path, text.encode().replace(b'"@"', value)))[0].file


@pytest.mark.parametrize("kind", ["Deployment", "ReplicaSet", "Job"])
def test_too_many_pods_are_refused_before_they_are_made(kind, monkeypatch):
    monkeypatch.setattr("moorage.engine.loop.PODS_BETWEEN_CHECKS", 10)
    fields = {"parallelism" if kind == "Job" else "replicas": 2**31 - 1}
    huge = workload(kind, "w", fields=fields, restartPolicy="Never" if kind == "Job" else "Always")
    huge["apiVersion"] = "batch/v1" if kind == "Job" else "apps/v1"
    assert "more than 2,000,000 pods" in problems([node("a"), huge])[0].problem


@pytest.mark.parametrize(
    ("spec", "each"),
    [
        ({"tolerations": [{"operator": "Exists"}]}, None),
        ({"tolerations": [{"operator": "Exists"}], "nodeSelector": {"os": "linux"}}, None),
        ({"tolerations": [{"operator": "Exists"}], "nodeSelector": {"os": "linux", "rack": "r0"}}, 2),
        ({"tolerations": [{"operator": "Exists"}], "nodeName": "n0"}, 1),
        ({}, 5),
    ],
)
def test_too_many_daemons_are_refused_before_they_are_made(spec, each, monkeypatch):
    monkeypatch.setattr("moorage.engine.limits.MOST_PODS", 99)
    monkeypatch.setattr("moorage.engine.loop.PODS_BETWEEN_CHECKS", 10)
    nodes = [node(f"n{i}") for i in range(10)]
    for i, one in enumerate(nodes):
        one["metadata"].setdefault("labels", {}).update(os="linux", rack=f"r{i // 2}")
        one["spec"] = {"taints": [{"key": "special", "effect": "NoSchedule"}] * (i % 2)}
    objects = [nodes, [workload("DaemonSet", f"d{i}", **spec) for i in range(10)]]
    if each is None:
        assert "more than 99 pods" in problems(objects)[0].problem
    else:
        assert len(moorage.plan(objects).played.engine.store.pods()) == 10 * each


def test_a_null_count_in_a_dump_is_zero():
    web, made = stored(deployment("d", 1)), stored(workload("ReplicaSet", "d", fields={"replicas": 1}))
    made["metadata"]["ownerReferences"] = [
        {"apiVersion": "apps/v1", "kind": "Deployment", "name": "d", "uid": "Deployment", "controller": True}
    ]
    null, zero = (moorage.plan([node("a"), web, made | {"status": {"replicas": n}}]).pods for n in (None, 0))
    assert null == zero != []


def test_a_dump_from_the_last_second_of_the_calendar_still_plays():
    late = stored(node("a"))
    late["metadata"]["creationTimestamp"] = "9999-12-31T23:59:59Z"
    assert moorage.Cluster([late, node("b"), deployment("d", 2)]).fail("a").plan().evictions


def test_an_empty_device_selector_is_explained():
    result = moorage.why([node("a"), gpus("a", 1), gpu_claimant("w", 1, count=2, selectors=[{}])])
    assert result.explanations[0].fixes


def test_nodes_from_a_shape():
    result = moorage.plan([], nodes=["4x8cpu,32Gi,2gpu,2zones,pool=ml,gpu=yes:NoSchedule", "500mcpu,1Gi"])
    assert [(use.name, use.zone, use.pool) for use in result.nodes][3:] == [
        ("node-4", "zone-b", "ml"),
        ("node-5", "zone-a", ""),
    ]
    assert (result.nodes[0].allocatable["nvidia.com/gpu"], result.nodes[0].taints) == (2, ("gpu=yes:NoSchedule",))


def mutated(text, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = (
            text[:at]
            + rng.choice([*"-:[]{},&*!'\"\n 0e.", "null", "<<", "- ", "true", ""])
            + text[at + rng.choice([0, 1, 5]) :]
        )
    return text


@pytest.mark.parametrize("seed", range(4))
def test_mangled_text_is_read_or_refused(tmp_path, seed):
    rng, refused = random.Random(seed), 0
    for _ in range(150):
        try:
            moorage.plan(saved(tmp_path, mutated(rng.choice([YAML, LIST, FAULTY]), rng)))
        except moorage.InputError:
            refused += 1
        for parser, sample in ((quantity, "1.5e3"), (quantity, "512Mi"), (parse_selector, "a in (b,c),!d,e!=f")):
            try:
                assert parser(str(parser(mutated(sample, rng)))) is not None
            except ValueError:
                continue
    assert 0 < refused < 150


def paths(value, prefix=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, child in children:
        yield (*prefix, step)
        yield from paths(child, (*prefix, step))


@pytest.mark.parametrize("seed", range(4))
def test_any_value_in_any_field_is_played_or_refused(seed):
    from proof import check

    rng, played = random.Random(seed), 0
    for case in rng.sample(check.read(check.RECORDINGS), 250):
        holder = rng.choice(case["objects"])
        *route, last = rng.choice(list(paths(holder)))
        for step in route:
            holder = holder[step]
        holder[last] = rng.choice([None, None, "", "x", 0, -1, 2**40, True, [], {}, [None], [{}], "1e999"])
        try:
            played += bool(check.plan(case["objects"], case["version"], case["gates"]))
        except moorage.InputError:
            continue
    assert played > 25


@pytest.mark.parametrize(
    ("good", "bad", "text"),
    [
        ("2147483647", "2147483648", '"spec": {"priority": %s}'),
        ("2026-12", "2026-13", '"status": {"conditions": [{"lastProbeTime": "%s-01T00:00:00Z"}]}'),
        ("fieldsV1", "fieldsV2", '"metadata": {"name": "NAME", "managedFields": [{"%s": {}}]}'),
        ("1e100", "1e999", '"spec": {"overhead": {"cpu": %s}}'),
        ('"NAME"', "0", '"spec": {"hostname": %s}'),
    ],
)
def test_a_fault_is_found_after_a_manifest_that_differs_in_a_digit(tmp_path, good, bad, text):
    form = '{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "NAME"}, ' + text + "}"
    (tmp_path / "a.json").write_text((form % good).replace("NAME", "a"))
    (tmp_path / "b.json").write_text((form % bad).replace("NAME", "b"))
    assert len(manifests.read(tmp_path / "a.json")) == 1
    with pytest.raises(moorage.InputError) as caught:
        manifests.read(tmp_path)
    assert any(one.file.endswith("b.json") for one in caught.value.problems)
