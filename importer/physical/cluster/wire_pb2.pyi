from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RegionEpoch(_message.Message):
    __slots__ = ("conf_ver", "version")
    CONF_VER_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    conf_ver: int
    version: int
    def __init__(self, conf_ver: _Optional[int] = ..., version: _Optional[int] = ...) -> None: ...

class Peer(_message.Message):
    __slots__ = ("id", "store_id")
    ID_FIELD_NUMBER: _ClassVar[int]
    STORE_ID_FIELD_NUMBER: _ClassVar[int]
    id: int
    store_id: int
    def __init__(self, id: _Optional[int] = ..., store_id: _Optional[int] = ...) -> None: ...

class Region(_message.Message):
    __slots__ = ("id", "start_key", "end_key", "region_epoch", "peers")
    ID_FIELD_NUMBER: _ClassVar[int]
    START_KEY_FIELD_NUMBER: _ClassVar[int]
    END_KEY_FIELD_NUMBER: _ClassVar[int]
    REGION_EPOCH_FIELD_NUMBER: _ClassVar[int]
    PEERS_FIELD_NUMBER: _ClassVar[int]
    id: int
    start_key: bytes
    end_key: bytes
    region_epoch: RegionEpoch
    peers: _containers.RepeatedCompositeFieldContainer[Peer]
    def __init__(self, id: _Optional[int] = ..., start_key: _Optional[bytes] = ..., end_key: _Optional[bytes] = ..., region_epoch: _Optional[_Union[RegionEpoch, _Mapping]] = ..., peers: _Optional[_Iterable[_Union[Peer, _Mapping]]] = ...) -> None: ...

class Store(_message.Message):
    __slots__ = ("id", "address", "state", "labels", "version", "peer_address", "status_address")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UP: _ClassVar[Store.State]
        OFFLINE: _ClassVar[Store.State]
        TOMBSTONE: _ClassVar[Store.State]
    UP: Store.State
    OFFLINE: Store.State
    TOMBSTONE: Store.State
    class Label(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PEER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    STATUS_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    id: int
    address: str
    state: Store.State
    labels: _containers.RepeatedCompositeFieldContainer[Store.Label]
    version: str
    peer_address: str
    status_address: str
    def __init__(self, id: _Optional[int] = ..., address: _Optional[str] = ..., state: _Optional[_Union[Store.State, str]] = ..., labels: _Optional[_Iterable[_Union[Store.Label, _Mapping]]] = ..., version: _Optional[str] = ..., peer_address: _Optional[str] = ..., status_address: _Optional[str] = ...) -> None: ...

class PdEnvelope(_message.Message):
    __slots__ = ("header",)
    class Error(_message.Message):
        __slots__ = ("type", "message")
        class Type(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
            __slots__ = ()
            OK: _ClassVar[PdEnvelope.Error.Type]
            UNKNOWN: _ClassVar[PdEnvelope.Error.Type]
            NOT_BOOTSTRAPPED: _ClassVar[PdEnvelope.Error.Type]
            REGION_NOT_FOUND: _ClassVar[PdEnvelope.Error.Type]
        OK: PdEnvelope.Error.Type
        UNKNOWN: PdEnvelope.Error.Type
        NOT_BOOTSTRAPPED: PdEnvelope.Error.Type
        REGION_NOT_FOUND: PdEnvelope.Error.Type
        TYPE_FIELD_NUMBER: _ClassVar[int]
        MESSAGE_FIELD_NUMBER: _ClassVar[int]
        type: PdEnvelope.Error.Type
        message: str
        def __init__(self, type: _Optional[_Union[PdEnvelope.Error.Type, str]] = ..., message: _Optional[str] = ...) -> None: ...
    class Header(_message.Message):
        __slots__ = ("cluster_id", "error")
        CLUSTER_ID_FIELD_NUMBER: _ClassVar[int]
        ERROR_FIELD_NUMBER: _ClassVar[int]
        cluster_id: int
        error: PdEnvelope.Error
        def __init__(self, cluster_id: _Optional[int] = ..., error: _Optional[_Union[PdEnvelope.Error, _Mapping]] = ...) -> None: ...
    HEADER_FIELD_NUMBER: _ClassVar[int]
    header: PdEnvelope.Header
    def __init__(self, header: _Optional[_Union[PdEnvelope.Header, _Mapping]] = ...) -> None: ...

class GetMembersResponse(_message.Message):
    __slots__ = ("members", "leader")
    class Member(_message.Message):
        __slots__ = ("client_urls",)
        CLIENT_URLS_FIELD_NUMBER: _ClassVar[int]
        client_urls: _containers.RepeatedScalarFieldContainer[str]
        def __init__(self, client_urls: _Optional[_Iterable[str]] = ...) -> None: ...
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    LEADER_FIELD_NUMBER: _ClassVar[int]
    members: _containers.RepeatedCompositeFieldContainer[GetMembersResponse.Member]
    leader: GetMembersResponse.Member
    def __init__(self, members: _Optional[_Iterable[_Union[GetMembersResponse.Member, _Mapping]]] = ..., leader: _Optional[_Union[GetMembersResponse.Member, _Mapping]] = ...) -> None: ...

class TsoRequest(_message.Message):
    __slots__ = ("count",)
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class TsoResponse(_message.Message):
    __slots__ = ("timestamp",)
    class Timestamp(_message.Message):
        __slots__ = ("physical", "logical")
        PHYSICAL_FIELD_NUMBER: _ClassVar[int]
        LOGICAL_FIELD_NUMBER: _ClassVar[int]
        physical: int
        logical: int
        def __init__(self, physical: _Optional[int] = ..., logical: _Optional[int] = ...) -> None: ...
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    timestamp: TsoResponse.Timestamp
    def __init__(self, timestamp: _Optional[_Union[TsoResponse.Timestamp, _Mapping]] = ...) -> None: ...

class GetAllStoresRequest(_message.Message):
    __slots__ = ("exclude_tombstone_stores",)
    EXCLUDE_TOMBSTONE_STORES_FIELD_NUMBER: _ClassVar[int]
    exclude_tombstone_stores: bool
    def __init__(self, exclude_tombstone_stores: _Optional[bool] = ...) -> None: ...

class GetAllStoresResponse(_message.Message):
    __slots__ = ("stores",)
    STORES_FIELD_NUMBER: _ClassVar[int]
    stores: _containers.RepeatedCompositeFieldContainer[Store]
    def __init__(self, stores: _Optional[_Iterable[_Union[Store, _Mapping]]] = ...) -> None: ...

class ScanRegionsRequest(_message.Message):
    __slots__ = ("start_key", "limit", "end_key")
    START_KEY_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    END_KEY_FIELD_NUMBER: _ClassVar[int]
    start_key: bytes
    limit: int
    end_key: bytes
    def __init__(self, start_key: _Optional[bytes] = ..., limit: _Optional[int] = ..., end_key: _Optional[bytes] = ...) -> None: ...

class Route(_message.Message):
    __slots__ = ("region", "leader")
    REGION_FIELD_NUMBER: _ClassVar[int]
    LEADER_FIELD_NUMBER: _ClassVar[int]
    region: Region
    leader: Peer
    def __init__(self, region: _Optional[_Union[Region, _Mapping]] = ..., leader: _Optional[_Union[Peer, _Mapping]] = ...) -> None: ...

class ScanRegionsResponse(_message.Message):
    __slots__ = ("regions",)
    REGIONS_FIELD_NUMBER: _ClassVar[int]
    regions: _containers.RepeatedCompositeFieldContainer[Route]
    def __init__(self, regions: _Optional[_Iterable[_Union[Route, _Mapping]]] = ...) -> None: ...

class RegionIdRequest(_message.Message):
    __slots__ = ("region_id",)
    REGION_ID_FIELD_NUMBER: _ClassVar[int]
    region_id: int
    def __init__(self, region_id: _Optional[int] = ...) -> None: ...

class GetRegionResponse(_message.Message):
    __slots__ = ("region", "leader", "pending_peers")
    REGION_FIELD_NUMBER: _ClassVar[int]
    LEADER_FIELD_NUMBER: _ClassVar[int]
    PENDING_PEERS_FIELD_NUMBER: _ClassVar[int]
    region: Region
    leader: Peer
    pending_peers: _containers.RepeatedCompositeFieldContainer[Peer]
    def __init__(self, region: _Optional[_Union[Region, _Mapping]] = ..., leader: _Optional[_Union[Peer, _Mapping]] = ..., pending_peers: _Optional[_Iterable[_Union[Peer, _Mapping]]] = ...) -> None: ...

class ScatterRegionRequest(_message.Message):
    __slots__ = ("regions_id", "skip_store_limit")
    REGIONS_ID_FIELD_NUMBER: _ClassVar[int]
    SKIP_STORE_LIMIT_FIELD_NUMBER: _ClassVar[int]
    regions_id: _containers.RepeatedScalarFieldContainer[int]
    skip_store_limit: bool
    def __init__(self, regions_id: _Optional[_Iterable[int]] = ..., skip_store_limit: _Optional[bool] = ...) -> None: ...

class ScatterRegionResponse(_message.Message):
    __slots__ = ("finished_percentage",)
    FINISHED_PERCENTAGE_FIELD_NUMBER: _ClassVar[int]
    finished_percentage: int
    def __init__(self, finished_percentage: _Optional[int] = ...) -> None: ...

class GetOperatorResponse(_message.Message):
    __slots__ = ("desc", "status")
    class Status(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        SUCCESS: _ClassVar[GetOperatorResponse.Status]
        TIMEOUT: _ClassVar[GetOperatorResponse.Status]
        CANCEL: _ClassVar[GetOperatorResponse.Status]
        REPLACE: _ClassVar[GetOperatorResponse.Status]
        RUNNING: _ClassVar[GetOperatorResponse.Status]
    SUCCESS: GetOperatorResponse.Status
    TIMEOUT: GetOperatorResponse.Status
    CANCEL: GetOperatorResponse.Status
    REPLACE: GetOperatorResponse.Status
    RUNNING: GetOperatorResponse.Status
    DESC_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    desc: bytes
    status: GetOperatorResponse.Status
    def __init__(self, desc: _Optional[bytes] = ..., status: _Optional[_Union[GetOperatorResponse.Status, str]] = ...) -> None: ...

class SafePointRequest(_message.Message):
    __slots__ = ("service_id", "ttl", "safe_point")
    SERVICE_ID_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    SAFE_POINT_FIELD_NUMBER: _ClassVar[int]
    service_id: bytes
    ttl: int
    safe_point: int
    def __init__(self, service_id: _Optional[bytes] = ..., ttl: _Optional[int] = ..., safe_point: _Optional[int] = ...) -> None: ...

class SafePointResponse(_message.Message):
    __slots__ = ("min_safe_point",)
    MIN_SAFE_POINT_FIELD_NUMBER: _ClassVar[int]
    min_safe_point: int
    def __init__(self, min_safe_point: _Optional[int] = ...) -> None: ...

class EtcdRangeRequest(_message.Message):
    __slots__ = ("key", "range_end")
    KEY_FIELD_NUMBER: _ClassVar[int]
    RANGE_END_FIELD_NUMBER: _ClassVar[int]
    key: bytes
    range_end: bytes
    def __init__(self, key: _Optional[bytes] = ..., range_end: _Optional[bytes] = ...) -> None: ...

class EtcdRangeResponse(_message.Message):
    __slots__ = ("kvs",)
    class Entry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: bytes
        value: bytes
        def __init__(self, key: _Optional[bytes] = ..., value: _Optional[bytes] = ...) -> None: ...
    KVS_FIELD_NUMBER: _ClassVar[int]
    kvs: _containers.RepeatedCompositeFieldContainer[EtcdRangeResponse.Entry]
    def __init__(self, kvs: _Optional[_Iterable[_Union[EtcdRangeResponse.Entry, _Mapping]]] = ...) -> None: ...

class EtcdPutRequest(_message.Message):
    __slots__ = ("key", "lease")
    KEY_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    key: bytes
    lease: int
    def __init__(self, key: _Optional[bytes] = ..., lease: _Optional[int] = ...) -> None: ...

class LeaseGrantRequest(_message.Message):
    __slots__ = ("ttl", "id")
    TTL_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    ttl: int
    id: int
    def __init__(self, ttl: _Optional[int] = ..., id: _Optional[int] = ...) -> None: ...

class LeaseIdRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: int
    def __init__(self, id: _Optional[int] = ...) -> None: ...

class LeaseKeepAliveResponse(_message.Message):
    __slots__ = ("ttl",)
    TTL_FIELD_NUMBER: _ClassVar[int]
    ttl: int
    def __init__(self, ttl: _Optional[int] = ...) -> None: ...

class Context(_message.Message):
    __slots__ = ("region_id", "region_epoch", "peer", "request_source", "resource_control_context")
    class ResourceControl(_message.Message):
        __slots__ = ("resource_group_name",)
        RESOURCE_GROUP_NAME_FIELD_NUMBER: _ClassVar[int]
        resource_group_name: str
        def __init__(self, resource_group_name: _Optional[str] = ...) -> None: ...
    REGION_ID_FIELD_NUMBER: _ClassVar[int]
    REGION_EPOCH_FIELD_NUMBER: _ClassVar[int]
    PEER_FIELD_NUMBER: _ClassVar[int]
    REQUEST_SOURCE_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_CONTROL_CONTEXT_FIELD_NUMBER: _ClassVar[int]
    region_id: int
    region_epoch: RegionEpoch
    peer: Peer
    request_source: str
    resource_control_context: Context.ResourceControl
    def __init__(self, region_id: _Optional[int] = ..., region_epoch: _Optional[_Union[RegionEpoch, _Mapping]] = ..., peer: _Optional[_Union[Peer, _Mapping]] = ..., request_source: _Optional[str] = ..., resource_control_context: _Optional[_Union[Context.ResourceControl, _Mapping]] = ...) -> None: ...

class RegionError(_message.Message):
    __slots__ = ("message", "key_not_in_region", "server_is_busy", "disk_full")
    class Present(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    class ServerIsBusy(_message.Message):
        __slots__ = ("reason",)
        REASON_FIELD_NUMBER: _ClassVar[int]
        reason: str
        def __init__(self, reason: _Optional[str] = ...) -> None: ...
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    KEY_NOT_IN_REGION_FIELD_NUMBER: _ClassVar[int]
    SERVER_IS_BUSY_FIELD_NUMBER: _ClassVar[int]
    DISK_FULL_FIELD_NUMBER: _ClassVar[int]
    message: str
    key_not_in_region: RegionError.Present
    server_is_busy: RegionError.ServerIsBusy
    disk_full: RegionError.Present
    def __init__(self, message: _Optional[str] = ..., key_not_in_region: _Optional[_Union[RegionError.Present, _Mapping]] = ..., server_is_busy: _Optional[_Union[RegionError.ServerIsBusy, _Mapping]] = ..., disk_full: _Optional[_Union[RegionError.Present, _Mapping]] = ...) -> None: ...

class SplitRegionRequest(_message.Message):
    __slots__ = ("context", "split_keys")
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    SPLIT_KEYS_FIELD_NUMBER: _ClassVar[int]
    context: Context
    split_keys: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, context: _Optional[_Union[Context, _Mapping]] = ..., split_keys: _Optional[_Iterable[bytes]] = ...) -> None: ...

class SplitRegionResponse(_message.Message):
    __slots__ = ("region_error", "regions")
    REGION_ERROR_FIELD_NUMBER: _ClassVar[int]
    REGIONS_FIELD_NUMBER: _ClassVar[int]
    region_error: RegionError
    regions: _containers.RepeatedCompositeFieldContainer[Region]
    def __init__(self, region_error: _Optional[_Union[RegionError, _Mapping]] = ..., regions: _Optional[_Iterable[_Union[Region, _Mapping]]] = ...) -> None: ...

class SwitchModeRequest(_message.Message):
    __slots__ = ("mode",)
    class Mode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        NORMAL: _ClassVar[SwitchModeRequest.Mode]
        IMPORT: _ClassVar[SwitchModeRequest.Mode]
    NORMAL: SwitchModeRequest.Mode
    IMPORT: SwitchModeRequest.Mode
    MODE_FIELD_NUMBER: _ClassVar[int]
    mode: SwitchModeRequest.Mode
    def __init__(self, mode: _Optional[_Union[SwitchModeRequest.Mode, str]] = ...) -> None: ...

class CompactRequest(_message.Message):
    __slots__ = ("output_level",)
    OUTPUT_LEVEL_FIELD_NUMBER: _ClassVar[int]
    output_level: int
    def __init__(self, output_level: _Optional[int] = ...) -> None: ...

class SstMeta(_message.Message):
    __slots__ = ("uuid", "range", "cf_name", "region_id", "region_epoch")
    class Range(_message.Message):
        __slots__ = ("start", "end")
        START_FIELD_NUMBER: _ClassVar[int]
        END_FIELD_NUMBER: _ClassVar[int]
        start: bytes
        end: bytes
        def __init__(self, start: _Optional[bytes] = ..., end: _Optional[bytes] = ...) -> None: ...
    UUID_FIELD_NUMBER: _ClassVar[int]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    CF_NAME_FIELD_NUMBER: _ClassVar[int]
    REGION_ID_FIELD_NUMBER: _ClassVar[int]
    REGION_EPOCH_FIELD_NUMBER: _ClassVar[int]
    uuid: bytes
    range: SstMeta.Range
    cf_name: str
    region_id: int
    region_epoch: RegionEpoch
    def __init__(self, uuid: _Optional[bytes] = ..., range: _Optional[_Union[SstMeta.Range, _Mapping]] = ..., cf_name: _Optional[str] = ..., region_id: _Optional[int] = ..., region_epoch: _Optional[_Union[RegionEpoch, _Mapping]] = ...) -> None: ...

class Pair(_message.Message):
    __slots__ = ("key", "value")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    key: bytes
    value: bytes
    def __init__(self, key: _Optional[bytes] = ..., value: _Optional[bytes] = ...) -> None: ...

class WriteBatch(_message.Message):
    __slots__ = ("commit_ts", "pairs")
    COMMIT_TS_FIELD_NUMBER: _ClassVar[int]
    PAIRS_FIELD_NUMBER: _ClassVar[int]
    commit_ts: int
    pairs: _containers.RepeatedCompositeFieldContainer[Pair]
    def __init__(self, commit_ts: _Optional[int] = ..., pairs: _Optional[_Iterable[_Union[Pair, _Mapping]]] = ...) -> None: ...

class WriteRequest(_message.Message):
    __slots__ = ("meta", "batch", "context")
    META_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    meta: SstMeta
    batch: WriteBatch
    context: Context
    def __init__(self, meta: _Optional[_Union[SstMeta, _Mapping]] = ..., batch: _Optional[_Union[WriteBatch, _Mapping]] = ..., context: _Optional[_Union[Context, _Mapping]] = ...) -> None: ...

class WriteResponse(_message.Message):
    __slots__ = ("error", "metas")
    class Error(_message.Message):
        __slots__ = ("message",)
        MESSAGE_FIELD_NUMBER: _ClassVar[int]
        message: str
        def __init__(self, message: _Optional[str] = ...) -> None: ...
    ERROR_FIELD_NUMBER: _ClassVar[int]
    METAS_FIELD_NUMBER: _ClassVar[int]
    error: WriteResponse.Error
    metas: _containers.RepeatedCompositeFieldContainer[SstMeta]
    def __init__(self, error: _Optional[_Union[WriteResponse.Error, _Mapping]] = ..., metas: _Optional[_Iterable[_Union[SstMeta, _Mapping]]] = ...) -> None: ...

class MultiIngestRequest(_message.Message):
    __slots__ = ("context", "ssts")
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    SSTS_FIELD_NUMBER: _ClassVar[int]
    context: Context
    ssts: _containers.RepeatedCompositeFieldContainer[SstMeta]
    def __init__(self, context: _Optional[_Union[Context, _Mapping]] = ..., ssts: _Optional[_Iterable[_Union[SstMeta, _Mapping]]] = ...) -> None: ...

class IngestResponse(_message.Message):
    __slots__ = ("error",)
    ERROR_FIELD_NUMBER: _ClassVar[int]
    error: RegionError
    def __init__(self, error: _Optional[_Union[RegionError, _Mapping]] = ...) -> None: ...
