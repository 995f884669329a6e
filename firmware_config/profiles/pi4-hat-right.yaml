# Raspberry Pi 4 with a ReSpeaker 2-Mics HAT, right-hand drive. Never run on hardware.
# It takes the pair to lie across the car's centre line, with the first channel on the left.
# `drivetone calibrate` measures the real direction, which then replaces the one here.

input:
  device: seeed2micvoicec  # Waveshare's HAT: wm8960. A v1 HAT on Seeed's own driver: seeed-2mic-voicecard

microphones:
  spacing_m: 0.058
  driver_azimuth_deg: 30

verdict_threads: 3  # one would be late for long utterances; if `drivetone bench` still is, add `bundle: lite`

mqtt:
  host: 127.0.0.1
  port: 1883
