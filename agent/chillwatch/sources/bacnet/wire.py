# mypy: disable-error-code="import-untyped"
"""Every frame that chillwatch can send on BACnet, and the reading of those that come back.

bacpypes3 encodes and decodes. Its application stack is left out: that is a whole device, which
can write and be written to, and which broadcasts to find routers.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from bacpypes3.apdu import (
    APDU,
    AbortPDU,
    ComplexAckPDU,
    ConfirmedRequestPDU,
    ErrorPDU,
    IAmRequest,
    ReadPropertyMultipleRequest,
    ReadPropertyRequest,
    RejectPDU,
    UnconfirmedRequestPDU,
    WhoIsRequest,
)
from bacpypes3.basetypes import (
    EngineeringUnits,
    ErrorCode,
    PropertyIdentifier,
    PropertyReference,
    ReadAccessSpecification,
)
from bacpypes3.ipv4.bvll import (
    LPCI,
    DistributeBroadcastToNetwork,
    ForwardedNPDU,
    OriginalBroadcastNPDU,
    OriginalUnicastNPDU,
    RegisterForeignDevice,
)
from bacpypes3.npdu import NPCI, NPDU
from bacpypes3.pdu import PDU, GlobalBroadcast, PDUData, RemoteStation
from bacpypes3.primitivedata import ObjectIdentifier, Tag, TagClass, TagList, TagNumber

from chillwatch.sources.bacnet.settings import ObjectId, Station

READS = (ReadPropertyRequest.service_choice, ReadPropertyMultipleRequest.service_choice)
NO_ROUTE, ROUTER_BUSY, TOO_LONG = "no-route", "router-busy", "message-too-long"
_ACCEPTS_480_BYTES, _ACCEPTS_1476_BYTES = 3, 5
_REJECTIONS = {2: ROUTER_BUSY, 4: TOO_LONG}  # by a router; any other means that it has no route
_CODE_PAGED = b"\x01"  # character set 1
_HOPS = 255
_ERROR_TAG = 5
_REAL = struct.Struct(">f")


class Malformed(Exception):
    """The bytes are not what BACnet allows here."""


class Refusal(NamedTuple):
    """What a device or a router gave in place of a value."""

    code: str  # the standard's name, such as "unknown-object"


class Key(NamedTuple):
    object: ObjectId
    property: str
    item: int | None = None  # in an array


Results = dict[Key, list[Any] | Refusal]


class Question(NamedTuple):
    keys: tuple[Key, ...]
    service: int
    data: bytes


class Reply(NamedTuple):
    station: Station
    invoke_id: int
    service: int | None  # an abort or a reject names none
    content: bytes | Refusal


class IAm(NamedTuple):
    station: Station
    instance: int


class RouterRefusal(NamedTuple):
    router: tuple[str, int]
    networks: tuple[int, ...]  # none for all behind it
    refusal: Refusal


class Registration(NamedTuple):
    bbmd: tuple[str, int]
    accepted: bool


Heard = Reply | IAm | RouterRefusal | Registration | None


def unit_name(number: int) -> str:
    return str(EngineeringUnits(number))


@lru_cache(maxsize=1024)  # chillers of one make are all asked the same
def read_one(key: Key) -> Question:
    request = ReadPropertyRequest(objectIdentifier=key.object, propertyIdentifier=key.property)
    if key.item is not None:
        request.propertyArrayIndex = key.item
    return Question((key,), request.apduService, bytes(request.encode().pduData))


@lru_cache(maxsize=1024)
def read_many(keys: tuple[Key, ...]) -> Question:
    wanted: dict[ObjectId, list[Any]] = {}
    for key in keys:
        reference = PropertyReference(propertyIdentifier=key.property)
        if key.item is not None:
            reference.propertyArrayIndex = key.item
        wanted.setdefault(key.object, []).append(reference)
    request = ReadPropertyMultipleRequest(
        listOfReadAccessSpecs=[
            ReadAccessSpecification(objectIdentifier=name, listOfPropertyReferences=references)
            for name, references in wanted.items()
        ]
    )
    return Question(keys, request.apduService, bytes(request.encode().pduData))


def question_frame(station: Station, question: Question, invoke_id: int) -> bytes:
    """The only confirmed request that is ever framed."""
    if question.service not in READS:
        raise ValueError(f"BACnet service {question.service} is not a read")
    apdu = ConfirmedRequestPDU(question.service, invoke_id, question.data)
    apdu.apduSeg = apdu.apduMor = apdu.apduSA = False
    apdu.apduMaxSegs = 0
    # A router drops a longer reply from MS/TP in silence, while the device would say so.
    apdu.apduMaxResp = _ACCEPTS_480_BYTES if station.network else _ACCEPTS_1476_BYTES
    return _framed(OriginalUnicastNPDU, _remote(station), apdu)


def who_is_frame(station: Station | None, *, through_bbmd: bool = False) -> bytes:
    """To one station, or else to every network."""
    apdu = WhoIsRequest().encode()
    if station:
        return _framed(OriginalUnicastNPDU, _remote(station), apdu)
    envelope = DistributeBroadcastToNetwork if through_bbmd else OriginalBroadcastNPDU
    return _framed(envelope, GlobalBroadcast(), apdu)


def registration_frame(seconds: int) -> bytes:
    return bytes(RegisterForeignDevice(seconds).encode().pduData)


def _remote(station: Station) -> Any:
    return RemoteStation(station.network, station.mac) if station.network else None


def _framed(envelope: Any, remote: Any, apdu: Any) -> bytes:
    npdu = NPDU(apdu.encode().pduData, expectingReply=apdu.apduType == ConfirmedRequestPDU.pduType)
    npdu.npduDADR, npdu.npduHopCount = remote, _HOPS
    return bytes(envelope(npdu.encode().pduData).encode().pduData)


def parse(datagram: bytes, sender: tuple[str, int]) -> Heard:
    """None for all else, and so for every request that is made of us."""
    try:
        return _parse(PDU(datagram), sender)
    except Exception:  # noqa: BLE001  Boundary: bacpypes3 raises anything on bad bytes.
        return None


def _parse(pdu: Any, sender: tuple[str, int]) -> Heard:
    function = LPCI.decode(pdu).bvlciFunction
    if function == LPCI.result:
        return Registration(sender, pdu.get_short() == 0)
    if function == LPCI.forwardedNPDU:
        forwarded = ForwardedNPDU.decode(pdu)
        sender, pdu = forwarded.bvlciAddress.addrTuple, PDU(forwarded.pduData)
    elif function not in (LPCI.originalUnicastNPDU, LPCI.originalBroadcastNPDU):
        return None
    network = NPCI.decode(pdu)
    if network.npduNetMessage == NPCI.rejectMessageToNetwork:
        refusal = Refusal(_REJECTIONS.get(pdu.get(), NO_ROUTE))
        return RouterRefusal(sender, (pdu.get_short(),), refusal)
    if network.npduNetMessage == NPCI.routerBusyToNetwork:
        networks = tuple(pdu.get_short() for _ in range(len(pdu.pduData) // 2))
        return RouterRefusal(sender, networks, Refusal(ROUTER_BUSY))
    if network.npduNetMessage is not None:
        return None
    origin = network.npduSADR
    station = Station(*sender, *((origin.addrNet, bytes(origin.addrAddr)) if origin else ()))
    return _parse_apdu(APDU.decode(pdu), station)


def _parse_apdu(apdu: Any, station: Station) -> Reply | IAm | None:
    content: bytes | Refusal
    if isinstance(apdu, ComplexAckPDU):
        content = Refusal("segmentation-not-supported") if apdu.apduSeg else bytes(apdu.pduData)
    elif isinstance(apdu, ErrorPDU):
        content = _refusal([_value(tag) for tag in TagList.decode(apdu) if _is_value(tag)])
    elif isinstance(apdu, RejectPDU | AbortPDU):
        content = Refusal(str(apdu.apduAbortRejectReason))
    elif isinstance(apdu, UnconfirmedRequestPDU) and apdu.apduService == IAmRequest.service_choice:
        return IAm(station, IAmRequest.decode(apdu).iAmDeviceIdentifier[1])
    else:
        return None
    return Reply(station, apdu.apduInvokeID, getattr(apdu, "apduService", None), content)


def results_of(question: Question, data: bytes) -> Results:
    """Each result is filed under the object and property that the reply itself names.

    This walks the tags, which is far cheaper than having bacpypes3 build its sequences of them.
    """
    try:
        return _walk(TagList.decode(PDUData(data)), single=question.service == READS[0])
    except Exception as error:  # the same boundary as in `parse`
        raise Malformed from error


def _walk(tags: Sequence[Any], *, single: bool) -> Results:
    # A multiple read's properties lie one level down, and their tags are numbered one higher.
    level = 0 if single else 1
    results: Results = {}
    values: list[Any] = []
    depth, name, wanted, item = 0, None, "", None
    opening, closing, context = TagClass.opening, TagClass.closing, TagClass.context
    for tag in tags:
        kind = tag.tag_class
        if kind == opening:
            depth += 1
        elif kind == closing:
            depth -= 1
            if depth == level and name and wanted:
                failed = tag.tag_number == _ERROR_TAG
                results[Key(name, wanted, item)] = _refusal(values) if failed else values
                values, wanted, item = [], "", None
        elif kind != context:
            values.append(_value(tag))
        elif depth == 0 and tag.tag_number == 0:
            name = _decoded(TagNumber.objectIdentifier, bytes(tag.tag_data))
        elif depth == level and tag.tag_number == level + 1:
            wanted = _property_name(int.from_bytes(tag.tag_data))
        elif depth == level:
            item = int.from_bytes(tag.tag_data)
    if depth:
        raise ValueError("cut short")
    return results


def _is_value(tag: Any) -> bool:
    return bool(tag.tag_class == TagClass.application)


def _value(tag: Any) -> Any:
    if tag.tag_number == TagNumber.real:
        return _REAL.unpack(tag.tag_data)[0]
    if tag.tag_number == TagNumber.boolean:
        return tag.tag_lvt
    return _decoded(tag.tag_number, bytes(tag.tag_data))


@lru_cache(maxsize=1024)  # flags, units and identifiers are the same poll after poll
def _decoded(number: int, data: bytes) -> Any:
    if number == TagNumber.characterString and data.startswith(_CODE_PAGED):
        return _code_paged(data[1:])
    try:
        value = Tag(TagClass.application, number, len(data), data).app_to_object()
    except UnicodeError:
        return data[1:].decode("latin-1")  # what older devices send where they promise UTF-8
    return ObjectId(str(value[0]), value[1]) if isinstance(value, ObjectIdentifier) else value


def _code_paged(data: bytes) -> str:
    """IBM's and Microsoft's character sets, whose number comes first. bacpypes3 has none."""
    try:
        return data[2:].decode(f"cp{int.from_bytes(data[:2])}", "replace")
    except LookupError:  # some devices leave the number out
        return (data if data[:2].decode("latin-1").isprintable() else data[2:]).decode("latin-1")


@lru_cache(maxsize=64)
def _property_name(number: int) -> str:
    return str(PropertyIdentifier(number))


def _refusal(class_and_code: Sequence[Any]) -> Refusal:
    return Refusal(str(ErrorCode(int(class_and_code[1]))))
