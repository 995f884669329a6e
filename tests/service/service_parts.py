"""A real mosquitto on loopback, with a subscriber."""

import json
import os
import shutil
import socket
import subprocess

from paho.mqtt.client import CallbackAPIVersion, Client
from virtual_microphone import wait_until


def feed(daemon, data):
    daemon.process.stdin.write(data)
    daemon.process.stdin.flush()


class Subscriber:
    def __init__(self, port, topic):
        self.messages, subscribed = [], []
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.on_connect = lambda client, *_: client.subscribe(topic, 1)
        self.client.on_subscribe = lambda *_: subscribed.append(True)
        self.client.on_message = lambda _client, _data, message: self.messages.append(message)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        wait_until(lambda: subscribed)

    def on(self, name):
        return [json.loads(message.payload) for message in self.messages if message.topic.endswith(f"/{name}")]

    def wait_for_status(self, **fields):
        def matches():
            return [status for status in self.on("status")[-1:] if fields.items() <= status.items()]

        return wait_until(matches, explain=lambda: self.on("status"))[0]

    def command(self, payload, retain=False):
        self.client.publish("drivetone/command", payload, 1, retain).wait_for_publish(60)


class Mosquitto:
    """`port` takes the test's settings; subscribers use an open port beside it."""

    def __init__(self, folder):
        self.folder, self.process, self._subscribers = folder, None, []
        with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
            self.port, self._open_port = first.getsockname()[1], second.getsockname()[1]
        self.settings = {"host": "127.0.0.1", "port": self.port}

    def start(self, rules="allow_anonymous true"):
        path = self.folder / "mosquitto.conf"
        path.write_text(
            f"per_listener_settings true\nlistener {self.port} 127.0.0.1\n{rules}\n"
            f"listener {self._open_port} 127.0.0.1\nallow_anonymous true\n"
        )
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        self.process = subprocess.Popen([program, "-c", path], stderr=subprocess.DEVNULL)
        wait_until(self._answers, 30)
        return self

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._open_port)) == 0

    def subscribe(self, topic="drivetone/#"):
        self._subscribers.append(Subscriber(self._open_port, topic))
        return self._subscribers[-1]

    def close(self):
        while self._subscribers:
            self._subscribers.pop().client.disconnect()
        if self.process:
            self.process.kill()
            self.process.wait()
