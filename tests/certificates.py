"""Certificates for the tests' own TLS servers."""

import ssl
import subprocess


def certificate(folder, name, address="127.0.0.1"):
    """Signed by itself, as a camera's is. Gives its file and a server's context. Its key lies beside it, as .key."""
    key, public = folder / f"{name}.key", folder / f"{name}.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=camera -addext"
    command = [*request.split(), f"subjectAltName=IP:{address}", "-keyout", key, "-out", public]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(public, key)
    return public, context
