"""A small Sigstore of our own: a CA, a certificate log, a log and a timestamp authority.

OpenSSL signs, and the encodings are written here, so the verifier meets no code of its own.
As a program it signs stdin and prints {policy, root, bundle}, for tests/unit/test_package_trust.c.
"""

import base64
import json
import ssl
import subprocess
import sys
import tempfile
import time
from hashlib import sha256
from pathlib import Path

NOW = 1_700_000_000  # long past, so that every leaf has expired
YEAR = 365 * 86400
REPOSITORY = "https://git.example/publisher/forms"
POLICY = {"apiVersion": "trust.forms.takoform.com/v1alpha1", "kind": "PublisherPolicy",
          "oidcIssuer": "https://issuer.example", "sourceRepository": REPOSITORY,
          "workflow": f"{REPOSITORY}/sign.yml", "ref": "refs/heads/main"}
IDENTITY = f"{POLICY['workflow']}@{POLICY['ref']}"
FIELDS = {8: POLICY["oidcIssuer"], 9: IDENTITY, 12: REPOSITORY, 14: POLICY["ref"],
          13: "a" * 40, 10: "b" * 40, 19: "c" * 40}
CODE_SIGNING, TIME_STAMPING = "1.3.6.1.5.5.7.3.3", "1.3.6.1.5.5.7.3.8"


def openssl(*args, data=b""):
    return subprocess.run(["openssl", *map(str, args)], input=data, stdout=subprocess.PIPE,
                          check=True).stdout


def b64(data):
    return base64.b64encode(data).decode()


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def vector(data, size=2):
    return len(data).to_bytes(size, "big") + data


def der(tag, *parts):
    data = b"".join(parts)
    size = (len(data).bit_length() + 7) // 8
    return bytes([tag, len(data)]) + data if len(data) < 128 \
        else bytes([tag, 128 + size]) + vector(data, size)


def sequence(*parts):
    return der(0x30, *parts)


def number(value):
    return der(2, bytes([value]))


def oid(text):
    first, second, *arcs = map(int, text.split("."))
    return der(6, bytes([first * 40 + second]), *(
        bytes([arc >> shift & 127 | (128 if shift else 0)])
        for arc in arcs for shift in (14, 7, 0) if arc >> shift or not shift))


def moment(seconds, form="%Y-%m-%dT%H:%M:%SZ"):
    return time.strftime(form, time.gmtime(seconds))


def extension(name, value, critical=False):
    return sequence(oid(name), der(1, b"\xff") * critical, der(4, value))


ECDSA, SHA256 = sequence(oid("1.2.840.10045.4.3.2")), sequence(oid("2.16.840.1.101.3.4.2.1"))
AUTHORITY = [extension("2.5.29.19", sequence(der(1, b"\xff")), True)]


class Key:
    def __init__(self, folder, name, curve="P-256"):
        self.path, self.curve = folder / f"{name}.key", curve
        kind = ["ed25519"] if curve == "ed25519" else ["EC", "-pkeyopt", f"group:{curve}"]
        openssl("genpkey", "-algorithm", *kind, "-out", self.path)
        self.info = openssl("pkey", "-in", self.path, "-pubout", "-outform", "DER")
        self.id = sha256(self.info).digest()
        self.name = sequence(der(0x31, sequence(oid("2.5.4.3"), der(12, name.encode()))))
        self.signatures = {}

    def sign(self, data):
        if data not in self.signatures:
            self.path.with_suffix(".in").write_bytes(data)
            self.signatures[data] = openssl("pkeyutl", "-sign", "-rawin", "-inkey", self.path,
                                            "-in", self.path.with_suffix(".in"))
        return self.signatures[data]

    def describe(self, subject, extensions, start=NOW - YEAR, end=NOW + 20 * YEAR):
        """The part of a certificate that this key would sign."""
        validity = (der(0x17, moment(at, "%y%m%d%H%M%SZ").encode()) for at in (start, end))
        return sequence(der(0xa0, number(2)), number(7), ECDSA, self.name, sequence(*validity),
                        subject.name, subject.info, der(0xa3, sequence(*extensions)))

    def issue(self, *description):
        signed = self.describe(*description)
        return sequence(signed, ECDSA, der(3, b"\0", self.sign(signed)))


def tree(leaves, index):
    """The root hash, and the audit path of one leaf."""
    if len(leaves) == 1:
        return sha256(b"\0" + leaves[0]).digest(), []
    half = 1 << (len(leaves) - 1).bit_length() - 1
    (left, below_left), (right, below_right) = tree(leaves[:half], index), \
        tree(leaves[half:], index - half)
    path = below_left + [right] if index < half else below_right + [left]
    return sha256(b"\1" + left + right).digest(), path


class Sigstore:
    def __init__(self, folder):
        self.anchor = Key(folder, "anchor", "P-384")
        self.new_log = Key(folder, "new-log", "ed25519")
        self.ca, self.ct, self.log, self.tsa, self.signer, self.stranger = (
            Key(folder, name) for name in ("ca", "ct", "log", "tsa", "signer", "stranger"))
        self.anchor_certificate = self.anchor.issue(self.anchor, AUTHORITY)
        self.ca_certificate = self.anchor.issue(self.ca, AUTHORITY)
        self.tsa_certificate = self.anchor.issue(
            self.tsa, [extension("2.5.29.37", sequence(oid(TIME_STAMPING)), True)])

    def root(self):
        def log(key):
            return {"logId": {"keyId": b64(key.id)}, "publicKey": {
                "rawBytes": b64(key.info), "validFor": {"start": moment(NOW - YEAR)}}}

        def authority(certificate):
            return {"validFor": {"start": moment(NOW - YEAR)}, "certChain": {"certificates": [
                {"rawBytes": b64(certificate)}, {"rawBytes": b64(self.anchor_certificate)}]}}

        return {"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
                "tlogs": [log(self.log), log(self.new_log)], "ctlogs": [log(self.ct)],
                "certificateAuthorities": [authority(self.ca_certificate)],
                "timestampAuthorities": [authority(self.tsa_certificate)]}

    def leaf(self, fields=(), identity=IDENTITY, purpose=CODE_SIGNING, ca="ca", ct="ct",
             key="signer"):
        extensions = [extension("2.5.29.37", sequence(oid(purpose))),
                      extension("2.5.29.17", sequence(der(0x86, identity.encode())), True)]
        extensions += [extension(f"1.3.6.1.4.1.57264.1.{arc}", der(12, text.encode()))
                       for arc, text in {**FIELDS, **dict(fields)}.items() if text]
        subject, when = getattr(self, key), (NOW * 1000).to_bytes(8, "big")
        if ct:
            logged = b"\0\0" + when + b"\0\1" + self.ca.id + vector(
                self.ca.describe(subject, extensions, NOW, NOW + 600), 3) + b"\0\0"
            sct = b"\0" + self.ct.id + when + b"\0\0\4\3" + vector(getattr(self, ct).sign(logged))
            extensions.append(extension("1.3.6.1.4.1.11129.2.4.2", der(4, vector(vector(sct)))))
        signed = self.ca.describe(subject, extensions, NOW, NOW + 600)
        return sequence(signed, ECDSA, der(3, b"\0", getattr(self, ca).sign(signed)))

    def timestamp(self, signature, at):
        kind = oid("1.2.840.113549.1.9.16.1.4")
        info = sequence(number(1), oid("1.2.3"), sequence(SHA256, der(4, sha256(
            signature).digest())), number(1), der(0x18, moment(at, "%Y%m%d%H%M%SZ").encode()))
        attributes = (sequence(oid("1.2.840.113549.1.9.3"), der(0x31, kind)), sequence(
            oid("1.2.840.113549.1.9.4"), der(0x31, der(4, sha256(info).digest()))))
        signer = sequence(number(1), sequence(self.anchor.name, number(7)), SHA256,
                          der(0xa0, *attributes), ECDSA,
                          der(4, self.tsa.sign(der(0x31, *attributes))))
        signed = sequence(number(3), der(0x31, SHA256), sequence(kind, der(0xa0, der(4, info))),
                          der(0x31, signer))
        return sequence(sequence(number(0)), sequence(oid("1.2.840.113549.1.7.2"),
                                                      der(0xa0, signed)))

    def entry(self, digest, signature, leaf, at=NOW, log="log", place=(5, 7)):
        key, (index, size) = getattr(self, log), place
        if log == "new_log":
            version, spec = "0.0.2", {"hashedRekordV002": {
                "data": {"algorithm": "SHA2_256", "digest": b64(digest)},
                "signature": {"content": b64(signature),
                              "verifier": {"x509Certificate": {"rawBytes": b64(leaf)}}}}}
        else:
            version, spec = "0.0.1", {
                "data": {"hash": {"algorithm": "sha256", "value": digest.hex()}},
                "signature": {"content": b64(signature), "publicKey": {
                    "content": b64(ssl.DER_cert_to_PEM_cert(leaf).encode())}}}
        body = canonical({"apiVersion": version, "kind": "hashedrekord", "spec": spec})
        root, path = tree([body if i == index else bytes([i]) for i in range(size)], index)
        note = f"log.example{'' if log == 'new_log' else ' - 1'}\n{size}\n{b64(root)}\n"
        note += f"\n— log.example {b64(key.id[:4] + key.sign(note.encode()))}\n"
        entry = {"logIndex": "105", "logId": {"keyId": b64(key.id)}, "canonicalizedBody": b64(body),
                 "kindVersion": {"kind": "hashedrekord", "version": version},
                 "inclusionProof": {"logIndex": str(index), "treeSize": str(size),
                                    "rootHash": b64(root), "hashes": list(map(b64, path)),
                                    "checkpoint": {"envelope": note}}}
        if at:
            promise = {"body": b64(body), "integratedTime": at, "logID": key.id.hex(),
                       "logIndex": 105}
            entry.update(integratedTime=str(at), inclusionPromise={
                "signedEntryTimestamp": b64(key.sign(canonical(promise)))})
        return entry

    def bundle(self, subject, leaf=(), logged=(), stamped=NOW, stamp_of=None, **entry):
        """`leaf` and `entry` go to those methods. `logged` replaces parts of the log entry."""
        parts = {"digest": sha256(subject).digest(), "signature": self.signer.sign(subject),
                 "leaf": self.leaf(**dict(leaf))}
        stamps = [self.timestamp(stamp_of or parts["signature"], stamped)] if stamped else []
        return {
            "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
            "messageSignature": {"signature": b64(parts["signature"]), "messageDigest": {
                "algorithm": "SHA2_256", "digest": b64(parts["digest"])}},
            "verificationMaterial": {
                "certificate": {"rawBytes": b64(parts["leaf"])},
                "tlogEntries": [self.entry(**{**parts, **dict(logged)}, **entry)],
                "timestampVerificationData": {"rfc3161Timestamps": [
                    {"signedTimestamp": b64(stamp)} for stamp in stamps]}}}


def test_openssl_accepts_the_chain_that_is_made_here(tmp_path):
    sigstore = Sigstore(tmp_path)
    for name, certificate in (("anchor", sigstore.anchor_certificate),
                              ("ca", sigstore.ca_certificate), ("leaf", sigstore.leaf())):
        (tmp_path / name).write_text(ssl.DER_cert_to_PEM_cert(certificate))
    assert b"OK" in openssl("verify", "-attime", NOW + 1, "-CAfile", tmp_path / "anchor",
                            "-untrusted", tmp_path / "ca", tmp_path / "leaf")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as keys:
        ours = Sigstore(Path(keys))
        json.dump({"policy": POLICY, "root": ours.root(),
                   "bundle": ours.bundle(sys.stdin.buffer.read())}, sys.stdout)
