import hashlib
import stat
import struct
import zlib

import pytest
from nacl.signing import SigningKey

import pmlt
from pmlt import signing
from pmlt.modelfile.container import pack, unpack

OLD, NEW = (hashlib.sha256(name).digest() for name in (b"old", b"new"))


def public(secret):
    return bytes(SigningKey(secret).verify_key)


def repaired(file):
    """With right checksums, as a forger would make them."""
    file = bytearray(file)
    file[20:24] = struct.pack("<I", zlib.crc32(file[:20]))
    file[-4:] = struct.pack("<I", zlib.crc32(file[:-4]))
    return bytes(file)


def verdict(file, *keys, oldest=0):
    try:
        pmlt.Engine(file, trust=signing.Trust(map(public, keys), oldest))
    except pmlt.BadModel as error:
        return error.reason
    return "ok"


@pytest.fixture(scope="module")
def signed(engine):
    return signing.sign(engine.file, OLD, 7)


def test_the_section_is_as_its_page_says(engine, signed):
    assert struct.unpack("<ii8s", signed[-84:-68]) == (1, 7, public(OLD)[:8])
    SigningKey(OLD).verify_key.verify(signed[:-68], signed[-68:-4])
    assert pmlt.Engine(signed).native.template_hash() == engine.native.template_hash()


def test_only_a_trusted_key_and_a_recent_revision_open(engine, signed):
    assert verdict(signed, OLD, oldest=7) == "ok"
    assert verdict(signed, NEW, OLD) == "ok"
    assert verdict(signed, OLD, oldest=8) == "model_too_old"
    assert verdict(signed, NEW) == verdict(signed) == "bad_signature"
    assert verdict(engine.file, OLD) == "model_unsigned"
    again = signing.sign(signed, NEW, 8)
    assert (verdict(again, NEW, oldest=8), verdict(again, OLD)) == ("ok", "bad_signature")
    assert len(again) == len(signed)


def test_no_byte_can_change(signed):
    table = 24 + 16 * len(unpack(signed))
    places = [*range(20), *range(24, table + 16), *range(table, len(signed) - 4, 9973)]
    for at in [*places, *range(len(signed) - 100, len(signed) - 4)]:
        forged = bytearray(signed)
        forged[at] ^= 1
        assert verdict(repaired(forged), OLD) != "ok", at


def test_nothing_may_follow_the_signature(signed):
    # The key's owner signed this one, but its last bytes could be swapped for any others.
    longer = bytearray(signed + bytes(16))
    longer[12:16] = struct.pack("<I", len(longer))
    longer[-84:-20] = SigningKey(OLD).sign(repaired(longer)[:-84]).signature
    assert verdict(repaired(longer), OLD) == "bad_signature"


def test_a_later_scheme_asks_for_a_later_release(signed):
    assert verdict(pack({**unpack(signed), "SIGN": struct.pack("<i", 2)}), OLD) == "model_too_new"


def test_the_commands_make_keys_and_sign(cli, tmp_path):
    keys = cli("signing-key", tmp_path / "döör.2027", "--json").json
    secret = tmp_path / "döör.2027.secret"
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    before = secret.read_bytes()
    assert cli("signing-key", tmp_path / "döör.2027").status == 2
    assert secret.read_bytes() == before

    model = tmp_path / "door.pmlt"
    claim = cli("sign", "-o", model, "--key", secret, "--revision", 3, "--json").json
    assert (claim["revision"], claim["key_id"]) == (3, keys["public_key"][:16])
    assert cli("info", model, "--trust", keys["public"]).status == 0
    assert cli("info", model, "--trust", keys["public"], "--oldest-revision", 4).status == 2

    mixed_up = cli("sign", "-o", model, "--key", keys["public"], "--revision", 4)
    assert mixed_up.status == 2 and "the secret key is needed" in mixed_up.err
    assert cli("sign", "-o", secret, "--key", secret, "--revision", 4).status == 2
    assert cli("sign", "-o", keys["public"], "--key", secret, "--revision", 4).status == 2
    assert secret.read_bytes() == before
    assert signing.claimed_signature(model.read_bytes()).revision == 3


def test_signing_replaces_no_other_model(cli, thesis_engine, tmp_path):
    signing.make_keys(tmp_path / "secret", tmp_path / "public")
    trained = tmp_path / "trained.pmlt"
    trained.write_bytes(thesis_engine.file)
    options = ["-o", trained, "--key", tmp_path / "secret", "--revision", 1]
    forgot_to_name_it = cli("sign", *options)
    assert forgot_to_name_it.status == 2 and "another model" in forgot_to_name_it.err
    assert trained.read_bytes() == thesis_engine.file
    assert cli("sign", trained, *options).status == cli("sign", "--model", trained, *options).status
    trusted = pmlt.Engine(trained, trust=signing.Trust(tmp_path / "public", 1))
    assert trusted.native.template_hash() == thesis_engine.native.template_hash()


def test_a_key_file_from_a_windows_editor_reads(tmp_path):
    path = tmp_path / "door.public"
    path.write_bytes(f"\ufeffpmlt-public-key {public(OLD).hex().upper()} \r\n\r\n".encode())
    assert signing.Trust(path).keys == [public(OLD)]
    path.write_text(f"pmlt-public-key {public(OLD).hex()[:-1]}")
    with pytest.raises(pmlt.BadInput, match="64 hexadecimal digits"):
        signing.Trust(path)
