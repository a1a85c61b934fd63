"""Protocol buffers by hand, so that a wrong field number in the product's .proto cannot go unseen.

A field is `number:name:type`. A type is int, sint (signed), bytes, str or a message; `*` repeats it.
"""

from collections import defaultdict
from types import SimpleNamespace

MESSAGES = {
    "Empty": "",
    "Header": "1:cluster_id:int 2:error:HeaderError",
    "HeaderError": "1:type:int 2:message:str",
    "Member": "1:name:str 2:member_id:int 3:peer_urls:str* 4:client_urls:str*",
    "Label": "1:key:str 2:value:str",
    "Store": "1:id:int 2:address:str 3:state:int 4:labels:Label* 5:version:str 6:peer_address:str "
    "7:status_address:str",
    "Region": "1:id:int 2:start_key:bytes 3:end_key:bytes 4:epoch:Epoch 5:peers:Peer*",
    "Epoch": "1:conf_ver:int 2:version:int",
    "Peer": "1:id:int 2:store_id:int 3:role:int",
    "Range": "1:start:bytes 2:end:bytes",
    "Context": "1:region_id:int 2:epoch:Epoch 3:peer:Peer 21:api_version:int",
    "SstMeta": "1:uuid:bytes 2:range:Range 3:crc32:int 4:length:int 5:cf_name:str 6:region_id:int "
    "7:epoch:Epoch 11:api_version:int",
    "RegionError": "1:message:str 2:not_leader:NotLeader 3:region_not_found:Id 4:key_not_in_region:Empty "
    "5:epoch_not_match:EpochNotMatch 6:server_is_busy:Busy 7:stale_command:Empty 8:store_not_match:Empty "
    "9:raft_entry_too_large:Empty 15:disk_full:DiskFull 20:mismatch_peer_id:Empty",
    "NotLeader": "1:region_id:int 2:leader:Peer",
    "EpochNotMatch": "1:current_regions:Region*",
    "Busy": "1:reason:str 2:backoff_ms:int",
    "DiskFull": "1:store_id:int* 2:reason:str",
    "Id": "1:id:sint",
    # PD.
    "HeaderOnly": "1:header:Header",
    "ById": "1:header:Header 2:id:int",
    "MembersReply": "1:header:Header 2:members:Member* 3:leader:Member 4:etcd_leader:Member",
    "Tso": "1:header:Header 2:count:int 3:timestamp:Timestamp",
    "Timestamp": "1:physical:sint 2:logical:sint",
    "StoresRequest": "1:header:Header 2:exclude_tombstones:int",
    "StoresReply": "1:header:Header 2:stores:Store*",
    "ScanRequest": "1:header:Header 2:start_key:bytes 3:limit:sint 4:end_key:bytes",
    "ScanReply": "1:header:Header 2:region_metas:Region* 3:leaders:Peer* 4:regions:Located*",
    "Located": "1:region:Region 2:leader:Peer 4:pending_peers:Peer*",
    "RegionReply": "1:header:Header 2:region:Region 3:leader:Peer 6:pending_peers:Peer*",
    "ScatterRequest": "1:header:Header 2:region_id:int 6:region_ids:int*",
    "ScatterReply": "1:header:Header 2:finished_percentage:int",
    "OperatorReply": "1:header:Header 2:region_id:int 3:desc:bytes 4:status:int",
    "SafePointRequest": "1:header:Header 2:service_id:bytes 3:ttl:sint 4:safe_point:int",
    "SafePointReply": "1:header:Header 2:service_id:bytes 3:ttl:sint 4:min_safe_point:int",
    "KeyspaceRequest": "1:header:Header 2:name:str",
    "KeyspaceReply": "1:header:Header 2:keyspace:Keyspace",
    "Keyspace": "1:id:int 2:name:str",
    # etcd.
    "RangeRequest": "1:key:bytes 2:range_end:bytes 3:limit:sint 8:keys_only:int",
    "RangeReply": "1:header:Empty 2:kvs:KeyValue* 4:count:int",
    "KeyValue": "1:key:bytes 5:value:bytes 6:lease:sint",
    "PutRequest": "1:key:bytes 2:value:bytes 3:lease:sint",
    "GrantRequest": "1:ttl:sint 2:id:sint",
    "LeaseReply": "1:header:Empty 2:id:sint 3:ttl:sint",
    # TiKV.
    "SplitRequest": "1:context:Context 3:keys:bytes* 4:is_raw_kv:int",
    "SplitReply": "1:region_error:RegionError 4:regions:Region*",
    "CoprocessorRequest": "1:context:Context 2:tp:sint 3:data:bytes 4:ranges:Range* 7:start_ts:int",
    "CoprocessorReply": "1:data:bytes 2:region_error:RegionError 4:other_error:str",
    "Checksum": "1:checksum:int 2:total_kvs:int 3:total_bytes:int",
    "SwitchModeRequest": "1:mode:int 2:ranges:Range*",
    "WriteRequest": "1:meta:SstMeta 2:batch:Batch 3:context:Context",
    "Batch": "1:commit_ts:int 2:pairs:Pair*",
    "Pair": "1:key:bytes 2:value:bytes 3:op:int",
    "WriteReply": "1:error:ImportError 2:metas:SstMeta*",
    "ImportError": "1:message:str",
    "IngestRequest": "1:context:Context 2:ssts:SstMeta*",
    "IngestReply": "1:error:RegionError",
    "DuplicatesRequest": "1:context:Context 2:start_key:bytes 3:end_key:bytes 4:key_only:int "
    "5:min_commit_ts:int",
    "DuplicatesReply": "1:region_error:RegionError 2:key_error:ImportError 3:pairs:Version*",
    "Version": "1:key:bytes 2:value:bytes 3:commit_ts:int",
}
ZEROS = {"int": 0, "sint": 0, "bytes": b"", "str": ""}

FIELDS = defaultdict(dict)
for _message, _fields in MESSAGES.items():
    for _number, _name, _kind in (field.split(":") for field in _fields.split()):
        FIELDS[_message][int(_number)] = (_name, _kind.rstrip("*"), _kind.endswith("*"))


def read_varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def varint(value):
    value &= 2**64 - 1
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value])


def decode(message, data):
    """A namespace with every field of `message`. Absent messages are None; unknown fields are skipped."""
    fields = FIELDS[message]
    result = {name: [] if repeated else ZEROS.get(kind) for name, kind, repeated in fields.values()}
    at = 0
    while at < len(data):
        tag, at = read_varint(data, at)
        if tag & 7 == 0:
            raw, at = read_varint(data, at)
        else:
            size, at = read_varint(data, at) if tag & 7 == 2 else ({1: 8, 5: 4}[tag & 7], at)
            raw, at = data[at : at + size], at + size
        if at > len(data):
            raise ValueError(f"{message} is cut short")
        if tag >> 3 in fields:
            name, kind, repeated = fields[tag >> 3]
            if not repeated:
                result[name] = _value(kind, raw)
            elif kind == "int" and tag & 7 == 2:
                result[name] += _unpack(raw)
            else:
                result[name].append(_value(kind, raw))
    return SimpleNamespace(**result)


def _value(kind, raw):
    if isinstance(raw, int) != (kind in ("int", "sint")):
        raise ValueError(f"wrong wire type for a field of type {kind}")
    if kind in ("int", "bytes"):
        return raw
    if kind == "sint":
        return raw - (raw >> 63 << 64)
    return raw.decode() if kind == "str" else decode(kind, raw)


def _unpack(data):
    at = 0
    while at < len(data):
        value, at = read_varint(data, at)
        yield value


def encode(message, source):
    """`source` is a dict, or any object with attributes named as the fields."""
    out = bytearray()
    for number, (name, kind, repeated) in FIELDS[message].items():
        given = source.get(name) if isinstance(source, dict) else getattr(source, name, None)
        if given is None or (not repeated and given == ZEROS.get(kind)):
            continue
        for value in given if repeated else [given]:
            if kind in ("int", "sint"):
                out += varint(number << 3) + varint(value)
            else:
                body = value if kind == "bytes" else value.encode() if kind == "str" else encode(kind, value)
                out += varint(number << 3 | 2) + varint(len(body)) + body
    return bytes(out)
