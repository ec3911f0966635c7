"""A paho client that can log in to the broker. Its owner connects it and runs its loop."""

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion

from chillwatch.publish.settings import Access

CONNECT_SECONDS = 10.0


def new_client(
    access: Access, client_id: str, *, lasting: bool = False, reconnecting: bool = False
) -> Client:
    """With `lasting`, an MQTT 3.1.1 broker keeps the session; MQTT 5 asks on connecting."""
    settings = access.settings
    version_5 = settings.protocol == "5"
    client = Client(
        CallbackAPIVersion.VERSION2,
        client_id,
        clean_session=None if version_5 else not lasting,
        protocol=MQTTv5 if version_5 else MQTTv311,
        reconnect_on_failure=reconnecting,
    )
    client.connect_timeout = CONNECT_SECONDS
    if settings.username:
        client.username_pw_set(settings.username, access.password)
    if access.tls:
        client.tls_set_context(access.tls)
    return client
