import random

from importer.physical.cluster.keys import encode_key, first_raw_key_from


def random_key(chance):
    return bytes(chance.choices([0, 0, 1, 0x74, 0xF7, 0xFE, 0xFF], k=chance.randrange(20)))


def test_keys_are_encoded_as_regions_are_bounded():
    raw = bytes.fromhex("74800000000000003F5F728000000000000001")
    assert encode_key(raw).hex() == "7480000000000000ff3f5f728000000000ff0000010000000000fa"
    assert encode_key(b"12345678") == b"12345678\xff" + bytes(8) + b"\xf7"


def test_a_well_formed_boundary_is_decoded():
    chance = random.Random(1)
    for key in (random_key(chance) for _ in range(300)):
        assert first_raw_key_from(encode_key(key)) == key


def test_a_boundary_cut_at_any_bytes_parts_the_raw_keys_where_it_parts_the_encoded():
    chance = random.Random(2)
    for _ in range(200):
        near = random_key(chance)
        boundary = encode_key(near)[: chance.randrange(1, 30)] + random_key(chance)[: chance.randrange(9)]
        first = first_raw_key_from(boundary)
        for key in (
            near,
            near + b"\0",
            first,
            first[:-1],
            *(near[:n] + random_key(chance) for n in range(20)),
        ):
            assert (key >= first) == (encode_key(key) >= boundary)
