"""One connection to the broker, from its opening to the reason that it ended."""

import json
import math
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import MQTT_LOG_ERR, Client, DisconnectFlags, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from drivetone.config import Mqtt
from drivetone.events import HealthEvent, notice
from drivetone.sinks import mqtt_faults
from drivetone.sinks.lines import json_line
from drivetone.sinks.mqtt import make_client
from drivetone.sinks.mqtt_commands import PING, CommandCheck
from drivetone.sinks.mqtt_limits import Limits
from drivetone.sinks.outbox import Outbox, QueuedEvent

STALE_S = 5
_LARGEST_PACKET_BYTES = 4096  # the broker keeps anything larger from us
_HEADER_BYTES = 15  # of a PUBLISH packet, at most, beside its topic and payload

OnCommand = Callable[[str, dict[str, Any]], None]  # takes its name and its other fields


def _properties(packet_type: int, **values: int) -> Properties:
    properties = Properties(packet_type)
    for name, value in values.items():
        setattr(properties, name, value)
    return properties


def _fields(payload: bytes | bytearray) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(payload), dict):
            return fields
    return {}


class Session:
    """Each has a new paho client: an old one would resend its whole queue, however stale."""

    def __init__(self, settings: Mqtt, limits: Limits, on_command: OnCommand, may_ping: bool) -> None:
        self._settings, self.limits, self._on_command = settings, limits, on_command
        self.commands = CommandCheck(may_ping)
        self.was_accepted = False
        self.end_code: ReasonCode | None = None  # the broker's reason for refusing or ending it, or a timeout
        self._socket_error = ""
        self._in_flight: dict[int, tuple[str, QueuedEvent | None]] = {}  # by message id, with the topic's last part
        self._sent_status: dict[str, Any] | None = None
        self._is_subscribed = self._is_status_due = False
        self._repeat_at_s = math.inf
        self._refusals: dict[str, str] = {}  # by the topic's last part
        self._rivals: set[str] = set()  # the runs of other daemons with this prefix

    def open(self, client_id: str, last_will: dict[str, Any] | None) -> None:
        settings = self._settings
        self.client = client = make_client(settings, client_id)
        if last_will is not None:
            client.will_set(self._topic("status"), json_line(last_will), self.limits.qos, self.limits.retain)
        client.on_connect, client.on_disconnect, client.on_log = self._on_connect, self._on_disconnect, self._on_log
        client.on_subscribe, client.on_message, client.on_publish = self._on_suback, self._on_message, self._on_puback
        limits = _properties(PacketTypes.CONNECT, MaximumPacketSize=_LARGEST_PACKET_BYTES)
        client.connect(settings.host, settings.port, settings.keepalive_s, clean_start=True, properties=limits)
        connection: Any = client.socket()
        if connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @property
    def longest_wait_s(self) -> float:
        """paho takes on the broker's keep-alive, which may be shorter than ours, or 0 for none."""
        due_s = min(self._repeat_at_s, self.commands.due_s) - time.monotonic()
        return max(0.05, min((self.client.keepalive or self._settings.keepalive_s) / 4, due_s))

    @property
    def is_idle(self) -> bool:
        return self.client.is_connected() and not self._in_flight and not self.client.want_write()

    @property
    def undelivered(self) -> list[QueuedEvent]:
        return [queued for _, queued in self._in_flight.values() if queued]

    def health(self) -> HealthEvent | None:
        """The worst fault of the open connection. None until the broker has answered the subscription."""
        if not self._is_subscribed:
            return None
        for name, why in self._refusals.items():
            return mqtt_faults.message_refused(self._topic(name), why)
        if self.commands.fault:
            return mqtt_faults.commands_refused(self._settings, self.commands.fault)
        if self._rivals:
            return mqtt_faults.prefix_shared(self._settings)
        return notice("mqtt", "ok", "broker_connected", self.limits.detail())

    def ending(self) -> HealthEvent:
        if self.was_accepted:
            return mqtt_faults.ended(self._settings, self.end_code)
        if self.end_code is None or self.end_code == "Keep alive timeout":
            return mqtt_faults.not_answered(self._settings, self._socket_error)
        return mqtt_faults.turned_away(self._settings, self.end_code)

    def send(self, status: Callable[[], dict[str, Any] | None], outbox: Outbox) -> None:
        """As much as the broker has room for, with the latest status ahead of any event."""
        self._keep_time(time.monotonic())
        client = self.client
        while client.is_connected() and not client.want_write() and len(self._in_flight) < self.limits.in_flight:
            if (latest := status()) and (self._is_status_due or latest != self._sent_status):
                self._publish("status", latest)
                self._sent_status, self._is_status_due = latest, False
                if not self.limits.retain:
                    self._repeat_at_s = time.monotonic() + self._settings.keepalive_s
            elif self.commands.wants_ping and self.limits.qos:  # at QoS 0, a refusal would look like silence
                self.commands.pinged()
                self._publish("command", {"command": PING})
            elif queued := outbox.take():
                self._publish(queued.event["type"], queued.event, queued)
            else:
                break

    def _keep_time(self, now_s: float) -> None:
        if now_s >= self._repeat_at_s:
            self._is_status_due, self._repeat_at_s = True, math.inf
        if self.commands.needs_subscribing(now_s):
            self._subscribe()

    def _topic(self, name: str) -> str:
        return f"{self._settings.topic_prefix}/{name}"

    def _publish(self, name: str, content: dict[str, Any], queued: QueuedEvent | None = None) -> None:
        topic, payload, limits = self._topic(name), json_line(content), self.limits
        if _HEADER_BYTES + len(f"{topic}{payload}".encode()) > limits.packet_bytes:
            self._refusals.setdefault(name, f"over {limits.packet_bytes} bytes")
            return
        lasts = name in ("status", "alert")
        expiry = None if lasts else _properties(PacketTypes.PUBLISH, MessageExpiryInterval=STALE_S)
        sent = self.client.publish(topic, payload, limits.qos, limits.retain and name == "status", expiry)
        if limits.qos:
            self._in_flight[sent.mid] = name, queued
        else:
            self._refusals.pop(name, None)

    def _subscribe(self) -> None:
        # Without retainAsPublished, a retained command sent while we listen would look like any other.
        fresh = SubscribeOptions.RETAIN_DO_NOT_SEND
        commands = SubscribeOptions(self.limits.qos, retainAsPublished=True, retainHandling=fresh)
        others = SubscribeOptions(0, noLocal=True, retainHandling=fresh)
        self.client.subscribe([(self._topic("command"), commands), (self._topic("status"), others)])

    def _on_connect(self, client: Client, _: Any, flags: Any, code: ReasonCode, properties: Any) -> None:
        if code.is_failure:
            self.end_code = code
            return
        self.was_accepted, self.limits = True, self.limits.within(properties)
        self._subscribe()

    def _on_disconnect(self, client: Client, _: Any, flags: DisconnectFlags, code: ReasonCode, properties: Any) -> None:
        if self.end_code is None and (flags.is_disconnect_packet_from_server or code == "Keep alive timeout"):
            self.end_code = code

    def _on_log(self, client: Client, _: Any, level: int, text: str) -> None:
        """paho passes on a socket's error in no other way."""
        if level == MQTT_LOG_ERR:
            self._socket_error = text.partition(": ")[2]

    def _on_suback(self, client: Client, _: Any, mid: int, codes: list[ReasonCode], properties: Any) -> None:
        self._is_subscribed = True
        self.commands.subscribed(str(codes[0]) if codes and codes[0].is_failure else None, time.monotonic())

    def _on_puback(self, client: Client, _: Any, mid: int, code: ReasonCode, properties: Any) -> None:
        if mid not in self._in_flight:  # paho also calls this for QoS 0, which nothing acknowledges
            return
        name, _queued = self._in_flight.pop(mid)
        if name == "command":
            self.commands.acknowledged(not code.is_failure, time.monotonic())
        elif code.is_failure:
            self._refusals.setdefault(name, str(code))
        else:
            self._refusals.pop(name, None)

    def _on_message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        fields = _fields(message.payload)
        if message.topic == self._topic("status"):
            self._on_other_status(str(fields["run"]) if "run" in fields else None, fields.get("state"))
        elif not message.retain:
            self.commands.heard()
            command = str(fields.pop("command", "")) or message.payload.decode(errors="replace").strip()
            if command != PING:
                self._on_command(command, fields)

    def _on_other_status(self, run: str | None, state: str | None) -> None:
        """Say ours again over another's last word, and once to a newcomer, which thereby learns of us."""
        ours = self._sent_status or {}
        if run is None or ours.get("state") == "offline":
            return
        if state == "offline":
            self._rivals.discard(run)
            self._is_status_due = True
        elif run not in self._rivals and run != ours.get("run"):
            self._rivals.add(run)
            self._is_status_due = True
