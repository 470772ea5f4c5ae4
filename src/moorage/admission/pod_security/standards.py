"""The controls of the Pod Security Standards. Each gives its complaint, or nothing."""

from collections.abc import Callable, Collection, Mapping

from moorage.admission.pod_security.survey import Culprits, Survey, counted, quoted, use
from moorage.model.dotted import dig
from moorage.model.objects import RawObject

_CONFINED = ("RuntimeDefault", "Localhost")
_DEFAULT_CAPABILITIES = (
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT"
)
_SAFE_VOLUMES = "configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret"
# By the edition that first allowed them.
_SAFE_SYSCTLS = {
    0: "kernel.shm_rmid_forced ip_local_port_range tcp_syncookies ping_group_range ip_unprivileged_port_start",
    27: "ip_local_reserved_ports",
    29: "tcp_keepalive_time tcp_fin_timeout tcp_keepalive_intvl tcp_keepalive_probes",
    32: "tcp_rmem tcp_wmem",
}
_SAFE_SELINUX_TYPES = {0: "container_t container_init_t container_kvm_t", 31: "container_engine_t"}
_HANDLERS = ("livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop")


def _allowed(table: Mapping[int, str], pod: Survey) -> list[str]:
    return [name for since, names in table.items() if since <= pod.edition for name in names.split()]


def _must_not(title: str, who: Culprits, what: str) -> str:
    return f"{title} ({who} must not set {what})" if who else ""


def _app_armor(pod: Survey) -> str:
    who = pod.where("appArmorProfile.type", lambda kind: kind not in _CONFINED)
    notes = [
        f'{key}="{value}"'
        for key, value in sorted(pod.annotations.items())
        if key.startswith("container.apparmor.security.beta.kubernetes.io/")
        and not (value in ("", "runtime/default") or value.startswith("localhost/"))
    ]
    values = who.settings + notes
    setters = " and ".join(filter(None, (str(who), f"annotation{'s' * (len(notes) > 1)}" * bool(notes))))
    title = f"forbidden AppArmor profile{'s' * (len(values) > 1)}"
    return f"{title} ({setters} must not set AppArmor profile type to {quoted(values)})" if values else ""


def _added(pod: Survey, allowed: Collection[str]) -> str:
    who = pod.having(lambda one: [c for c in dig(one, "securityContext.capabilities.add") or () if c not in allowed])
    return f"{who} must not include {quoted(who.settings)} in securityContext.capabilities.add" if who else ""


def _default_capabilities(pod: Survey) -> str:
    return f"non-default capabilities ({added})" if (added := _added(pod, _DEFAULT_CAPABILITIES.split())) else ""


def _no_capabilities(pod: Survey) -> str:
    keeping = pod.lacking("capabilities.drop", lambda dropped: "ALL" in (dropped or ()))
    kept = f'{keeping} must set securityContext.capabilities.drop=["ALL"]' if keeping else ""
    details = "; ".join(filter(None, (kept, _added(pod, ("NET_BIND_SERVICE",)))))
    return details and f"unrestricted capabilities ({details})"


def _host_namespaces(pod: Survey) -> str:
    shared = ", ".join(f"{field}=true" for field in ("hostNetwork", "hostPID", "hostIPC") if pod.spec.get(field))
    return shared and f"host namespaces ({shared})"


def _host_paths(pod: Survey) -> str:
    names = [volume["name"] for volume in pod.spec.get("volumes") or () if volume.get("hostPath") is not None]
    return f"hostPath volumes ({counted('volume', names)})" if names else ""


def _volume_types(pod: Survey) -> str:
    harmless = ("name", *_SAFE_VOLUMES.split())
    found = [(one["name"], kind) for one in pod.spec.get("volumes") or () for kind in one if kind not in harmless]
    kinds = counted("restricted volume type", sorted({kind for _, kind in found}))
    return f"restricted volume types ({use([name for name, _ in found], 'volume')} {kinds})" if found else ""


def _host_ports(pod: Survey) -> str:
    who = pod.having(lambda one: [str(port["hostPort"]) for port in one.get("ports") or () if port.get("hostPort")])
    ports = counted("hostPort", who.settings).replace('"', "")
    return f"hostPort ({use(list(map(str, who)))} {ports})" if who else ""


def _probed_hosts(pod: Survey) -> str:
    paths = [f"{handler}.{action}.host" for handler in _HANDLERS for action in ("httpGet", "tcpSocket")]
    who, title = pod.having(lambda one: [host for path in paths if (host := dig(one, path))]), "probe or lifecycle host"
    return f"{title} ({use(sorted(map(str, who)))} {counted(title, who.settings)})" if who else ""


def _privileged(pod: Survey) -> str:
    return _must_not("privileged", pod.where("privileged", bool), "securityContext.privileged=true")


def _proc_mount(pod: Survey) -> str:
    who = pod.where("procMount", lambda kind: kind != "Default")
    return _must_not("procMount", who, f"securityContext.procMount to {quoted(who.settings)}")


def _selinux(pod: Survey) -> str:
    safe = (None, "", *_allowed(_SAFE_SELINUX_TYPES, pod))
    who = pod.where("seLinuxOptions", lambda one: one.get("type") not in safe or one.get("user") or one.get("role"))
    kinds = sorted({options["type"] for options in who.values() if options.get("type") not in safe})
    faults = [counted("type", kinds)] * bool(kinds)
    faults += [f"{field} may not be set" for field in ("user", "role") if any(one.get(field) for one in who.values())]
    return f"seLinuxOptions ({who} set forbidden securityContext.seLinuxOptions: {'; '.join(faults)})" if who else ""


def _seccomp_not_off(pod: Survey) -> str:
    who = pod.where("seccompProfile.type", lambda kind: kind not in _CONFINED)
    return _must_not("seccompProfile", who, f"securityContext.seccompProfile.type to {quoted(who.settings)}")


def _seccomp_on(pod: Survey) -> str:
    who, wanted = (
        pod.lacking("seccompProfile"),
        'securityContext.seccompProfile.type to "RuntimeDefault" or "Localhost"',
    )
    return _seccomp_not_off(pod) or (f"seccompProfile (pod or {who} must set {wanted})" if who else "")


def _sysctls(pod: Survey) -> str:
    safe = [name if "." in name else f"net.ipv4.{name}" for name in _allowed(_SAFE_SYSCTLS, pod)]
    names = ", ".join(one["name"] for one in dig(pod.spec, "securityContext.sysctls") or () if one["name"] not in safe)
    return names and f"forbidden sysctls ({names})"


def _host_process(pod: Survey) -> str:
    setting = "windowsOptions.hostProcess"
    return _must_not("hostProcess", pod.where(setting, bool), f"securityContext.{setting}=true")


def _no_escalation(pod: Survey) -> str:
    setting = "allowPrivilegeEscalation"
    who = pod.lacking(setting, lambda allowed: allowed is False)
    return f"{setting} != false ({who} must set securityContext.{setting}=false)" if who else ""


def _non_root(pod: Survey) -> str:
    title, who = "runAsNonRoot != true", pod.lacking("runAsNonRoot")
    refusing = _must_not(title, pod.where("runAsNonRoot", lambda on: not on), "securityContext.runAsNonRoot=false")
    return refusing or (f"{title} (pod or {who} must set securityContext.runAsNonRoot=true)" if who else "")


def _not_user_zero(pod: Survey) -> str:
    return _must_not("runAsUser=0", pod.where("runAsUser", lambda user: user == 0), "runAsUser=0")


def violations(spec: RawObject, annotations: Mapping[str, str], restricted: bool, edition: int) -> list[str]:
    def strict(since: int) -> bool:
        return restricted and edition >= since

    linux = edition < 25 or dig(spec, "os.name") != "windows"
    host_users = edition < 35 or spec.get("hostUsers") is not False
    # In the order of upstream's message, each with whether it applies. A stricter control replaces its milder twin.
    controls: list[tuple[Callable[[Survey], str], bool]] = [
        (_app_armor, True),
        (_default_capabilities, not strict(22)),
        (_host_namespaces, True),
        (_host_paths, not restricted),
        (_host_ports, True),
        (_probed_hosts, edition >= 34),
        (_privileged, True),
        (_proc_mount, host_users and not strict(35)),
        (_selinux, True),
        (_seccomp_not_off, not strict(19)),
        (_sysctls, True),
        (_host_process, True),
        (_no_escalation, strict(8) and linux),
        (_no_capabilities, strict(22) and linux),
        (_proc_mount, strict(35)),
        (_volume_types, restricted),
        (_non_root, restricted and host_users),
        (_not_user_zero, strict(23) and host_users),
        (_seccomp_on, strict(19) and linux),
    ]
    pod = Survey(spec, annotations, edition)
    return [complaint for control, applies in controls if applies and (complaint := control(pod))]
