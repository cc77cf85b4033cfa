"""The monitor's own OPC UA certificate, and those of the servers that it has met."""

import ipaddress
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from offkey.errors import OffkeyError
from offkey.files import replacing, write_private

_DAYS = 20 * 365  # every client and PLC has to trust a new one by hand


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path
    uri: str  # of the application, which must be the one in the certificate

    @classmethod
    def in_folder(cls, folder: Path, host: str = "") -> Self:
        """Made and signed by the monitor itself the first time. `host` is an address that clients know it by."""
        certificate, key = folder / "certificate.der", folder / "key.pem"
        if not (certificate.exists() and key.exists()):
            _create(certificate, key, host)
        try:
            extensions = x509.load_der_x509_certificate(certificate.read_bytes()).extensions
            names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            return cls(certificate, key, names.get_values_for_type(x509.UniformResourceIdentifier)[0])
        except (ValueError, IndexError, x509.ExtensionNotFound):
            raise OffkeyError(f"{certificate} is no OPC UA certificate in DER form, with an application URI") from None


def _create(certificate: Path, key_file: Path, host: str) -> None:
    key, computer = cert_gen.generate_private_key(), socket.gethostname().encode("idna").decode()
    names: list[x509.GeneralName] = [x509.UniformResourceIdentifier(f"urn:{computer}:offkey")]
    for each in dict.fromkeys(filter(None, [computer, "localhost", "127.0.0.1", host])):
        try:
            names.append(x509.IPAddress(ipaddress.ip_address(each)))
        except ValueError:
            names.append(x509.DNSName(each.encode("idna").decode()))
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    signed = cert_gen.generate_self_signed_app_certificate(key, "offkey", {}, names, uses, _DAYS)
    write_private(key_file, cert_gen.dump_private_key_as_pem(key))
    with replacing(certificate) as scratch:
        scratch.write_bytes(signed.public_bytes(Encoding.DER))


def first_seen(folder: Path, server: str, certificate: bytes) -> Path:
    """The file with the certificate that this server showed first, which is `certificate` if it is new."""
    path = folder / "servers" / f"{quote(server, safe='')}.der"
    if not path.exists():
        with replacing(path) as scratch:
            scratch.write_bytes(certificate)
    return path
