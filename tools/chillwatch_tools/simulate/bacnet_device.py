# mypy: disable-error-code="import-untyped"
"""A BACnet device that can be found and read, and refuses everything else."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from bacpypes3.apdu import (
    APDU,
    AbortPDU,
    APCISequence,
    ComplexAckPDU,
    ConfirmedRequestPDU,
    ErrorPDU,
    IAmRequest,
    ReadPropertyMultipleRequest,
    ReadPropertyRequest,
    RejectPDU,
    WhoIsRequest,
)
from bacpypes3.basetypes import ErrorClass, ErrorCode, PropertyIdentifier
from bacpypes3.errors import RejectException
from bacpypes3.ipv4.bvll import LPCI, OriginalUnicastNPDU
from bacpypes3.npdu import NPCI, NPDU
from bacpypes3.pdu import PDU, RemoteStation
from bacpypes3.primitivedata import (
    CharacterString,
    ClosingTag,
    ObjectIdentifier,
    OpeningTag,
    Unsigned,
)

from chillwatch.sources.bacnet.settings import ANY_DEVICE, ObjectId
from chillwatch.sources.bacnet.wire import Key

LONGEST_REPLY = 1476

# A property is an encoded value, an array of them, or a function that gives one.
Properties = dict[str, bytes | list[bytes] | Callable[[], bytes]]


def encoded(value: Any, context: int | None = None) -> bytes:
    """One of bacpypes3's primitive values."""
    (tag,) = value.encode()
    return bytes((tag if context is None else tag.app_to_context(context)).encode().pduData)


@lru_cache(maxsize=16)
def _brackets(number: int) -> tuple[bytes, bytes]:
    return bytes(OpeningTag(number).encode().pduData), bytes(ClosingTag(number).encode().pduData)


def _within(number: int, content: bytes) -> bytes:
    return content.join(_brackets(number))


@lru_cache(maxsize=4096)
def _object_tag(name: ObjectId) -> bytes:
    return encoded(ObjectIdentifier(tuple(name)), 0)


@lru_cache(maxsize=4096)
def _property_tags(name: str, item: int | None, context: int) -> bytes:
    index = b"" if item is None else encoded(Unsigned(item), context + 1)
    return encoded(PropertyIdentifier(name), context) + index


@lru_cache(maxsize=256)
def keys_asked(service: int, data: bytes) -> list[list[Key]]:
    """Those of each object in a read."""
    request = APCISequence.decode(ConfirmedRequestPDU(service, 0, data))
    single = service == ReadPropertyRequest.service_choice
    return [
        [
            Key(
                ObjectId(str(part.objectIdentifier[0]), part.objectIdentifier[1]),
                str(each.propertyIdentifier),
                each.propertyArrayIndex,
            )
            for each in ([part] if single else part.listOfPropertyReferences)
        ]
        for part in ([request] if single else request.listOfReadAccessSpecs)
    ]


def reply_to(datagram: bytes, respond: Callable[[Any, Any], Any]) -> bytes | None:
    """`respond` gets the APDU and any address behind a router, and gives an APDU or None."""
    try:
        pdu = PDU(datagram)
        if LPCI.decode(pdu).bvlciFunction < LPCI.originalUnicastNPDU:
            return None
        network = NPCI.decode(pdu)
        routed = network.npduDADR if isinstance(network.npduDADR, RemoteStation) else None
        apdu = respond(APDU.decode(pdu), routed) if network.npduNetMessage is None else None
    except (ValueError, RuntimeError, AttributeError, RejectException):  # not a request
        return None
    if apdu is None:
        return None
    npdu = NPDU(apdu.encode().pduData)
    npdu.npduSADR = routed
    return bytes(OriginalUnicastNPDU(npdu.encode().pduData).encode().pduData)


class Device:
    def __init__(self, instance: int, name: str, objects: Mapping[ObjectId, Properties]) -> None:
        self.name = ObjectId("device", instance)
        self.longest_reply = LONGEST_REPLY
        listed = [encoded(ObjectIdentifier(tuple(each))) for each in (self.name, *objects)]
        itself: Properties = {
            "object-identifier": listed[0],
            "object-name": encoded(CharacterString(name)),
            "vendor-name": encoded(CharacterString("chillwatch")),
            "model-name": encoded(CharacterString("simulated chiller")),
            "object-list": listed,
        }
        self.objects = {self.name: itself, **objects}

    def respond(self, apdu: Any, routed: Any = None) -> Any:
        if routed:
            return None
        if not isinstance(apdu, ConfirmedRequestPDU):
            return self._i_am() if apdu.apduService == WhoIsRequest.service_choice else None
        service, invoke_id = apdu.apduService, apdu.apduInvokeID
        if service == ReadPropertyRequest.service_choice:
            ((key,),) = keys_asked(service, bytes(apdu.pduData))
            found, value = self._read(key)
            if not found:
                refusal = ErrorPDU(service, invoke_id)
                refusal.put_data(value)
                return refusal
            data = self._named(key) + _property_tags(key.property, key.item, 1) + _within(3, value)
        elif service == ReadPropertyMultipleRequest.service_choice:
            data = b"".join(map(self._results, keys_asked(service, bytes(apdu.pduData))))
        else:
            return RejectPDU(invoke_id, "unrecognized-service")
        if len(data) + 3 > self.longest_reply:
            return AbortPDU(True, invoke_id, "segmentation-not-supported")
        answer = ComplexAckPDU(service, invoke_id)
        answer.apduSeg = answer.apduMor = False
        answer.put_data(data)
        return answer

    def _named(self, key: Key) -> bytes:
        return _object_tag(self.name if key.object == ANY_DEVICE else key.object)

    def _results(self, keys: list[Key]) -> bytes:
        results = b""
        for key in keys:
            found, value = self._read(key)
            results += _property_tags(key.property, key.item, 2) + _within(4 if found else 5, value)
        return self._named(keys[0]) + _within(1, results)

    def _read(self, key: Key) -> tuple[bool, bytes]:
        properties = self.objects.get(self.name if key.object == ANY_DEVICE else key.object)
        if properties is None:
            return False, error("object", "unknown-object")
        value = properties.get(key.property)
        if value is None:
            return False, error("property", "unknown-property")
        if not isinstance(value, list):
            return True, value() if callable(value) else value
        if key.item is None:
            return True, b"".join(value)
        if key.item > len(value):
            return False, error("property", "invalid-array-index")
        return True, value[key.item - 1] if key.item else encoded(Unsigned(len(value)))

    def _i_am(self) -> Any:
        return IAmRequest(
            iAmDeviceIdentifier=tuple(self.name),
            maxAPDULengthAccepted=self.longest_reply,
            segmentationSupported="no-segmentation",
            vendorID=999,  # kept by ASHRAE for examples
        ).encode()


def error(kind: str, code: str) -> bytes:
    return encoded(ErrorClass(kind)) + encoded(ErrorCode(code))
