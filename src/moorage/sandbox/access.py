"""Who may come in: a certificate and tokens that are made for one run, and the kubeconfig that holds them."""

import secrets
import ssl
import tempfile
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from msgspec import json

from moorage.manifests import documents
from moorage.manifests.writing import write_private
from moorage.model.dotted import dig
from moorage.model.errors import InputError, Problem

HOST = "127.0.0.1"
_CONTEXT = "moorage-sandbox"


class Access:
    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(32)
        self.view_key = secrets.token_urlsafe(32)  # it stands in a URL, so it opens the HTML view and nothing else
        key = ec.generate_private_key(ec.SECP256R1())
        self.certificate = _self_signed(key).public_bytes(serialization.Encoding.PEM)
        private = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.TemporaryDirectory() as folder:  # ssl takes a key only from a file
            write_private(Path(folder, "pem"), (self.certificate, private))
            self.tls.load_cert_chain(Path(folder, "pem"))

    def write_kubeconfig(self, path: Path, url: str) -> None:
        check_kubeconfig(path)
        cluster = {"server": url, "certificate-authority-data": b64encode(self.certificate).decode()}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": _CONTEXT,
            "clusters": [{"name": _CONTEXT, "cluster": cluster}],
            "users": [{"name": _CONTEXT, "user": {"token": self.token}}],
            "contexts": [{"name": _CONTEXT, "context": {"cluster": _CONTEXT, "user": _CONTEXT}}],
        }
        write_private(path, [json.format(json.encode(config)), b"\n"])

    def remove_kubeconfig(self, path: Path) -> None:
        """Unless another sandbox has taken the file since, or the user has added to it."""
        if _is_replaceable(path) and path.is_file() and self.token.encode() in path.read_bytes():
            path.unlink()


def check_kubeconfig(path: Path) -> None:
    if path.resolve() == Path("~/.kube/config").expanduser().resolve() or not _is_replaceable(path):
        problem = "the sandbox writes a kubeconfig of its own, and will not replace this file"
        fix = "name a new file; to copy a real cluster, use --live and --live-kubeconfig"
        raise InputError(Problem(problem=problem, fix=fix, file=str(path)))


def _is_replaceable(path: Path) -> bool:
    """It is absent, empty, or holds nothing but an earlier sandbox."""
    if not path.is_file():
        return not path.exists()
    try:
        data = path.read_bytes()
        configs = documents(data)
        names = {
            dig(one, "name") for config in configs for part in ("clusters", "users") for one in dig(config, part, ())
        }
    except (OSError, InputError, TypeError):
        return False
    return not data or names == {_CONTEXT}


def _self_signed(key: ec.EllipticCurvePrivateKey) -> x509.Certificate:
    name, now = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, _CONTEXT)]), datetime.now(UTC)
    start, end = now - timedelta(hours=1), now + timedelta(days=365)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), start, end)
    for extension in (
        x509.SubjectAlternativeName([x509.IPAddress(IPv4Address(HOST)), x509.DNSName("localhost")]),
        x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()),
    ):
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(key, hashes.SHA256())
