"""One whole system over some drives. compare.py starts this once for each, so that memory is not shared."""

import json
import re
import sys
import time
from functools import partial
from pathlib import Path


def _peer(vad_name):
    import assembled

    return assembled.AssembledPeer(getattr(assembled, vad_name)()).drive


def _drivetone(bundle_name, live, runtime="onnx"):
    sys.modules["scipy"] = None  # a car has none, and Numba would load the one that the peers need
    from drivetone import Pipeline, load_config
    from drivetone.capture.file import blocks, open_recording
    from drivetone.dsp import STEP_SAMPLES
    from drivetone.inference.bundle import load_bundle
    from drivetone.warm_up import warm_up

    bundle = load_bundle(bundle_name, runtime)
    warm_up(bundle)

    def drive(audio_path, config_path):
        with open_recording(audio_path) as recording:
            pipeline, events = Pipeline(load_config(config_path), recording.samplerate, bundle), []
            for block in blocks(recording):
                length = STEP_SAMPLES if live else len(block)
                for start in range(0, len(block), length):
                    events += pipeline.process(block[start : start + length])
        return sum(event.type == "emotion" and event.final for event in events + pipeline.flush())

    return drive


SYSTEMS = {
    "peer (Silero, GCC-PHAT, openSMILE)": partial(_peer, "StreamingVad"),
    "peer, VAD in 4 s blocks": partial(_peer, "BatchedVad"),
    "drivetone default, replay": partial(_drivetone, "default", live=False),
    "drivetone default, 32 ms blocks": partial(_drivetone, "default", live=True),
    "drivetone default, replay, TFLite": partial(_drivetone, "default", live=False, runtime="tflite"),
    "drivetone lite, replay": partial(_drivetone, "lite", live=False),
    "drivetone lite, 32 ms blocks": partial(_drivetone, "lite", live=True),
}


def main(system):
    """Hears each drive that is named on standard input, and answers with a line of JSON. Decoding is counted."""
    drive = SYSTEMS[system]()
    for line in sys.stdin:
        path, began_s = Path(json.loads(line)), time.process_time()
        utterances = drive(path, path.with_suffix(".yaml"))
        answer = {"cpu_s": time.process_time() - began_s, "utterances": utterances}
        status = Path("/proc/self/status").read_text()
        for name, key in (("peak_memory_mb", "VmHWM"), ("private_memory_mb", "RssAnon")):
            answer[name] = int(re.search(rf"{key}:\s*(\d+)", status)[1]) * 1024 / 1e6
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
