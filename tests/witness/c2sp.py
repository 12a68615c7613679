"""Signed notes, cosignatures and RFC 6962 trees, written from their specifications."""

import base64
import hashlib
import struct
import time
from collections.abc import Sequence

from cryptography.hazmat.primitives.asymmetric import ed25519, mldsa

NOTE, COSIGNATURE, ML_DSA = 1, 4, 6


def b64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def split(count: int) -> int:
    """The largest power of two below `count`."""
    return 1 << ((count - 1).bit_length() - 1)


def root(leaves: Sequence[bytes]) -> bytes:
    """RFC 6962, section 2.1."""
    if len(leaves) < 2:
        return sha256(b"".join(b"\0" + leaf for leaf in leaves))
    k = split(len(leaves))
    return sha256(b"\1" + root(leaves[:k]) + root(leaves[k:]))


def consistency(old: int, leaves: Sequence[bytes], known: bool = True) -> list[bytes]:
    """RFC 6962, section 2.1.2."""
    if old in (0, len(leaves)):
        return [] if known else [root(leaves)]
    k = split(len(leaves))
    if old <= k:
        return [*consistency(old, leaves[:k], known), root(leaves[k:])]
    return [*consistency(old - k, leaves[k:], False), root(leaves[:k])]


def checkpoint(origin: str, leaves: Sequence[bytes]) -> str:
    return f"{origin}\n{len(leaves)}\n{b64(root(leaves))}\n"


def request(old: int, proof: Sequence[bytes], note: str) -> str:
    return f"old {old}\n" + "".join(b64(step) + "\n" for step in proof) + "\n" + note


def message(kind: int, name: str, stamp: bytes, text: str) -> bytes:
    """What a key of this kind signs of a note's text."""
    if kind == NOTE:
        return text.encode()
    if kind == COSIGNATURE:
        return f"cosignature/v1\ntime {int.from_bytes(stamp, 'big')}\n{text}".encode()
    origin, size, top = text.split("\n")[:3]
    signer, log = (bytes([len(word.encode())]) + word.encode() for word in (name, origin))
    tree = struct.pack(">QQ", 0, int(size)) + base64.b64decode(top)
    return b"subtree/v1\n\0" + signer + stamp + log + tree


class Key:
    """A new private key."""

    def __init__(self, name: str, kind: int = NOTE) -> None:
        self.name, self.kind = name, kind
        family = mldsa.MLDSA44PrivateKey if kind == ML_DSA else ed25519.Ed25519PrivateKey
        self.private = family.generate()
        public = bytes([kind]) + self.private.public_key().public_bytes_raw()
        self.id = sha256(name.encode() + b"\n" + public)[:4]
        self.verifier = f"{name}+{self.id.hex()}+{b64(public)}"

    def sign(self, text: str) -> str:
        """A signature line."""
        stamp = b"" if self.kind == NOTE else struct.pack(">Q", int(time.time()))
        signature = self.private.sign(message(self.kind, self.name, stamp, text))
        return f"— {self.name} {b64(self.id + stamp + signature)}\n"

    def note(self, text: str) -> str:
        return f"{text}\n{self.sign(text)}"


def verify(verifier: str, note: str) -> int:
    """Raises unless that key signed the note. Returns the signature's time, or 0."""
    name, key_id, encoded = verifier.split("+", 2)
    public = base64.b64decode(encoded, validate=True)
    if sha256(name.encode() + b"\n" + public)[:4].hex() != key_id:
        raise ValueError("the key's id is wrong")
    text, lines = note.rsplit("\n\n", 1)
    ours = [line.split(" ")[2] for line in lines.splitlines() if line.startswith(f"— {name} ")]
    [signed] = [raw[4:] for raw in map(base64.b64decode, ours) if raw[:4].hex() == key_id]
    kind = public[0]
    stamp = b"" if kind == NOTE else signed[:8]
    family = mldsa.MLDSA44PublicKey if kind == ML_DSA else ed25519.Ed25519PublicKey
    key = family.from_public_bytes(public[1:])
    key.verify(signed[len(stamp) :], message(kind, name, stamp, text + "\n"))
    return int.from_bytes(stamp, "big")
