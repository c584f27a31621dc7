"""Certificates that davit would never make itself: expired ones, and ones for other names."""
from datetime import datetime, timedelta, timezone

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

PEM = serialization.Encoding.PEM


def sign(cluster, subject, public_key, extensions, days, name="ca"):
    path = cluster.pki / f"{name}.crt"
    authority = x509.load_pem_x509_certificate(path.read_bytes())
    authority_key = serialization.load_pem_private_key(path.with_suffix(".key").read_bytes(), None)
    now = datetime.now(timezone.utc)
    builder = x509.CertificateBuilder(
        authority.subject, subject, public_key, x509.random_serial_number()
    ).not_valid_before(now + timedelta(days[0])).not_valid_after(now + timedelta(days[1]))
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(authority_key, hashes.SHA256()).public_bytes(PEM)


def redate(cluster, path, days):
    """Give one of the cluster's certificates other dates."""
    old = x509.load_pem_x509_certificate(path.read_bytes())
    path.write_bytes(sign(cluster, old.subject, old.public_key(),
                          [extension.value for extension in old.extensions], days,
                          "etcd-ca" if path.name.startswith("etcd") else "ca"))


def issue(cluster, name, *, groups=(), hosts=(), days=(-1, 365), common_name=None, authority="ca",
          key=None):
    """Write a certificate from the cluster's CA and its PKCS#8 key as one file, and return it."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    subject = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    subject.append(x509.NameAttribute(NameOID.COMMON_NAME, common_name or name))
    names = [x509.SubjectAlternativeName([x509.DNSName(host) for host in hosts])] if hosts else []
    path = cluster.pki / f"{name}-from-{authority}.pem"
    path.write_bytes(
        sign(cluster, x509.Name(subject), key.public_key(), names, days, authority)
        + key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return path
