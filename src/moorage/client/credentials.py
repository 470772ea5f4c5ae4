"""Where the cluster is and who we are there. `kubernetes.config` does the work, and never writes the kubeconfig."""

import os
import ssl
from contextlib import suppress
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

import yaml
from kubernetes import config
from kubernetes.client import Configuration
from kubernetes.config.kube_config import KubeConfigMerger

from moorage.model.errors import InputError, Problem

# The parser's own message would quote the file, tokens and all.
_UNREADABLE = "it cannot be read as a kubeconfig", "check it with `kubectl config view`"


class Credentials:
    """The methods block, as they may run the kubeconfig's exec plugin."""

    def __init__(self, kubeconfig: str | os.PathLike[str] | None = None, context: str | None = None) -> None:
        self._paths = os.fspath(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config")
        files = [path for part in self._paths.split(os.pathsep) if (path := Path(part).expanduser()).is_file()]
        # kubectl passes over empty files, and the library refuses them.
        self._files = os.pathsep.join(str(path) for path in files if path.stat().st_size)
        self._in_cluster = not (files or kubeconfig or context) and "KUBERNETES_SERVICE_HOST" in os.environ
        if not (files or self._in_cluster):
            raise self._refusal("there is no such kubeconfig", "name one with --kubeconfig, or set KUBECONFIG")
        self._impersonation: list[tuple[str, str]] = []
        self.context = self._plugin = self._file_token = ""
        self._token_file: Path | None = None
        try:
            if not self._in_cluster:
                self._choose_context(context)
        except (config.ConfigException, yaml.YAMLError, OSError, ValueError, TypeError, AttributeError, KeyError):
            raise self._refusal(*_UNREADABLE) from None
        self.reload()
        self.server: str = self._settings.host
        if not self.server.startswith(("http://", "https://")):
            raise self._refusal("its server has no scheme", f"write it as https://{self.server}")
        self.server_name: str | None = self._settings.tls_server_name
        self.proxy = self._settings.proxy or _proxy_for(self.server)
        if self.proxy and not self.proxy.startswith(("http://", "https://")):
            fix = "use an HTTP proxy, or point moorage at `kubectl proxy`"
            raise self._refusal(f"{urlsplit(self.proxy).scheme} proxies are not supported", fix)

    def _choose_context(self, wanted: str | None) -> None:
        """Once for all reloads: a later `kubectl config use-context` must not hand us another cluster's token."""
        merger = KubeConfigMerger(self._files)  # type: ignore[no-untyped-call]
        # For kubectl the first file that names a context wins; for the library, the last.
        current = (content.get("current-context") for content in merger.config_files.values())
        self.context = wanted or next(filter(None, current), "")
        contexts, users = (
            {entry["name"]: entry.value.get(part) or {} for entry in merger.config.value[f"{part}s"]}
            for part in ("context", "user")
        )
        if self.context not in contexts:
            problem = f'it has no context "{self.context}"' if self.context else "it has no current context"
            raise self._refusal(problem, f"choose one with --context: {', '.join(contexts) or 'it has none'}")
        user = users.get(name := contexts[self.context].get("user"), {})
        if user.get("tokenFile"):
            home = merger.config["users"].get_with_name(name).path
            self._token_file = Path(home).absolute().parent / user["tokenFile"]
        named = [("User", user.get("as")), ("Uid", user.get("as-uid"))]
        named += [("Group", group) for group in user.get("as-groups") or ()]
        extras = (user.get("as-user-extra") or {}).items()
        named += [(f"Extra-{quote(key, safe='')}", value) for key, values in extras for value in values]
        self._plugin = (user.get("exec") or {}).get("command") or ""
        self._impersonation = [(f"Impersonate-{name}", value) for name, value in named if value]

    def reload(self) -> None:
        """Start afresh, as after a 401: token files are read, and exec plugins run, again."""
        settings: Any = Configuration()
        settings.proxy = None
        try:
            if self._in_cluster:
                config.load_incluster_config(settings)  # type: ignore[no-untyped-call]
            else:
                config.load_kube_config(self._files, self.context, settings, persist_config=False)  # type: ignore[no-untyped-call]
            tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
            tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Go accepts cluster CAs that lack key identifiers
            if not settings.verify_ssl:
                tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
            if settings.cert_file:
                tls.load_cert_chain(settings.cert_file, settings.key_file)
        except yaml.YAMLError:
            raise self._refusal(*_UNREADABLE) from None
        except (config.ConfigException, OSError, ValueError) as error:
            raise self._refusal(str(error), "check that `kubectl get nodes` works with it") from None
        if self._plugin and not (settings.api_key or settings.cert_file):  # the library would go on as anonymous
            raise self._refusal(f"its exec plugin {self._plugin} gave no credentials", "install it, or log in again")
        self._settings, self.tls = settings, tls

    def headers(self) -> list[tuple[str, str]]:
        """With a token that is read again from its file, or renewed if it is about to expire."""
        # The library reads the file once, and only if there is no `token`. For client-go the file's last token wins.
        with suppress(OSError, UnicodeError):
            if self._token_file and (text := self._token_file.read_text().strip()):
                self._file_token = f"Bearer {text}"
        token = self._file_token or self._settings.auth_settings().get("BearerToken", {}).get("value")
        return [("Authorization", token.strip()), *self._impersonation] if token else self._impersonation

    def _refusal(self, problem: str, fix: str) -> InputError:
        return InputError(Problem(problem=problem, fix=fix, file="" if self._in_cluster else self._paths))


def _proxy_for(server: str) -> str | None:
    """The environment's proxy, by Go's rules: never for loopback, and NO_PROXY may hold networks."""
    url, proxies = urlsplit(server), getproxies()
    if url.scheme not in proxies or url.hostname == "localhost" or proxy_bypass(url.netloc):
        return None
    for exempt in ("127.0.0.0/8", "::1", *proxies.get("no", "").split(",")):
        with suppress(ValueError):
            if ip_address(url.hostname or "") in ip_network(exempt.strip(), strict=False):
                return None
    proxy = proxies[url.scheme]
    return proxy if "://" in proxy else f"http://{proxy}"
