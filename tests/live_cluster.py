"""A real control plane with `moorage scheduler` processes on it, each under exactly the role that deploy/ gives it."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml
from builders import gpus, manifest, node, pod

from proof.controlplane import wait_for

ROOT = Path(__file__).parent.parent
DRA = "resource.k8s.io/v1"
QUICK_LEASE = {"leaseDuration": "5s", "renewDeadline": "3s", "retryPeriod": "250ms"}


def ours(name, cpu="1", **spec):
    return pod(name, cpu, **{"schedulerName": "moorage"} | spec)


def with_gpu(name):
    wish = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}}
    return manifest(DRA, "ResourceClaim", name, spec=wish), ours(
        name, resourceClaims=[{"name": "gpu", "resourceClaimName": name}]
    )


def configuration(**fields):
    return {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"} | fields


def enabling(name, point="multiPoint", **args):
    """A profile."""
    return {
        "plugins": {point: {"enabled": [{"name": name, "weight": 10}]}},
        "pluginConfig": [{"name": name, "args": args}],
    }


def shipped(name):
    return list(yaml.safe_load_all((ROOT / "deploy" / name).read_text()))


class Process:
    def __init__(self, arguments, log):
        self._log = log
        env = os.environ | {"PYTHONPATH": os.pathsep.join([str(log.parent), str(ROOT / "tests"), str(ROOT / "src")])}
        with log.open("wb") as output:
            self.popen = subprocess.Popen(
                [Path(sys.executable).with_name("moorage"), *arguments], stderr=output, env=env
            )

    @property
    def text(self):
        return self._log.read_text()

    def said(self, message):
        lines = [json.loads(line) for line in self.text.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if line["msg"] == message]

    def until(self, message, times=1):
        wait_for(lambda: len(self.said(message)) >= times or self.popen.poll() is not None, f'"{message}"', 60)
        assert len(self.said(message)) >= times, self.text
        return self.said(message)[times - 1]

    def get(self, path):
        address = self.until("serving health and metrics")["address"]
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}{path}") as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def stop(self):
        self.popen.terminate()
        return self.popen.wait(30)


class LiveCluster:
    def __init__(self, plane):
        self.plane, self.processes = plane, []
        for obj in shipped("scheduler.yaml"):
            plane.create(obj)
        plane.create(manifest(DRA, "DeviceClass", "gpu", spec={}))
        self.kubeconfig = self.account("scheduler")

    def account(self, name):
        """A kubeconfig for a service account."""
        request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}}
        token = self.plane.call("POST", f"/api/v1/namespaces/moorage/serviceaccounts/{name}/token", request)
        config, path = json.loads(self.plane.kubeconfig.read_text()), self.plane.dir / f"{name}.kubeconfig"
        config["users"][0]["user"] = {"token": token["status"]["token"]}
        path.write_text(json.dumps(config))
        return path

    def start(self, *flags, kubeconfig=None, **config):
        """With the Deployment's own arguments, but on loopback."""
        deployment = next(obj for obj in shipped("scheduler.yaml") if obj["kind"] == "Deployment")
        arguments = [a for a in deployment["spec"]["template"]["spec"]["containers"][0]["args"] if "health" not in a]
        file = self.plane.dir / f"moorage-{len(self.processes)}.json"
        file.write_text(json.dumps(configuration(leaderElection=QUICK_LEASE) | config))
        arguments += [
            f"--kubeconfig={kubeconfig or self.kubeconfig}",
            f"--config={file}",
            "--health-address=127.0.0.1:0",
        ]
        self.processes.append(Process([*arguments, *flags], file.with_suffix(".log")))
        return self.processes[-1]

    def leader(self, *flags, **config):
        process = self.start(*flags, **config)
        process.until("read the cluster")
        return process

    def close(self):
        for process in self.processes:
            process.popen.kill()
            process.popen.wait()
            print(process.text[-3000:])

    def add(self, *objects):
        with ThreadPoolExecutor(4 if len(objects) > 20 else 1) as pool:
            list(pool.map(self.plane.create, objects))

    def add_nodes(self, count, cpu, devices=0):
        names = [f"node-{i}" for i in range(count)]
        self.add(*(node(name, str(cpu)) for name in names), *(gpus(name, devices) for name in names if devices))

    def remove(self, name):
        self.plane.call("DELETE", f"/api/v1/namespaces/default/pods/{name}", {"gracePeriodSeconds": 0})

    def pods(self):
        return {obj["metadata"]["name"]: obj for obj in self.plane.call("GET", "/api/v1/pods")["items"]}

    def homes(self):
        return {name: obj["spec"]["nodeName"] for name, obj in self.pods().items() if "nodeName" in obj["spec"]}

    def loads(self):
        return Counter(self.homes().values())

    def home_of(self, name):
        return wait_for(lambda: self.homes().get(name), f"a node for {name}", 40)

    def condition(self, name, kind="PodScheduled"):
        def found():
            return next((c for c in self.pods()[name]["status"].get("conditions", ()) if c["type"] == kind), None)

        return wait_for(found, f"{kind} on {name}", 40)

    def events(self, name, reason):
        path = f"/api/v1/namespaces/default/events?fieldSelector=involvedObject.name={name},reason={reason}"
        return wait_for(lambda: self.plane.call("GET", path)["items"], f"a {reason} event for {name}", 40)
